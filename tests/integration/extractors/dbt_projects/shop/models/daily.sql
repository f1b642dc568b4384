{{ config(materialized='incremental', alias='daily_orders') }}
select placed_at::date as day, count(order_id) as orders from {{ ref('stg_orders') }}
{% if is_incremental() %} where placed_at > (select max(day) from {{ this }}) {% endif %}
group by 1
