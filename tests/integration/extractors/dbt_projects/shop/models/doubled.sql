{{ config(materialized='ephemeral') }}
select order_id, country, price * 2 as doubled from {{ ref('stg_orders') }}
