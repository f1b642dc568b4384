with source as (select * from {{ source('shop', 'orders') }})
select id as order_id, "Buyer" as buyer, country, price, placed_at from source where not is_test
