select buyer, price from {{ ref('stg_orders') }}
