select
    order_id,
    customer_id,
    storefront,
    status,
    currency,
    -- Storefronts send the discount as text.
    cast(discount_amount as numeric(18, 2)) as discount_amount,
    ordered_at
from {{ source('shop', 'raw_orders') }}
