{{ config(materialized='incremental', unique_key='delivery_id', incremental_strategy='delete+insert') }}

select
    delivery_id,
    order_id,
    carrier,
    shipping_cost,
    delivered_at
from {{ ref('stg_deliveries') }}
{% if is_incremental() %}
-- Carriers correct their last few days.
where delivered_at >= (select max(delivered_at) - interval '3 days' from {{ this }})
{% endif %}
