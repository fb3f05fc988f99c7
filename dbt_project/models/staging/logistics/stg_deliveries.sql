select
    delivery_id,
    order_id,
    carrier,
    shipping_cost,
    delivered_at
from {{ source('carriers', 'raw_deliveries') }}
