select
    sku,
    product_name,
    category,
    list_price
from {{ source('shop', 'raw_products') }}
