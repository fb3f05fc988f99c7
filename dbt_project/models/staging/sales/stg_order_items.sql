select
    order_item_id,
    order_id,
    sku,
    quantity,
    unit_price,
    added_at
from {{ source('shop', 'raw_order_items') }}
