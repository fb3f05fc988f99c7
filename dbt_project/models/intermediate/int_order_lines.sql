select
    items.order_item_id,
    items.order_id,
    items.sku,
    products.category,
    items.quantity,
    items.quantity * products.list_price as list_value,
    items.added_at
from {{ ref('stg_order_items') }} as items
inner join {{ ref('stg_products') }} as products
    on items.sku = products.sku
