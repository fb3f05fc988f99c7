select
    sku,
    product_name,
    category,
    list_price
from {{ ref('stg_products') }}
