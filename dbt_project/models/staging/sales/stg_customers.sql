select
    customer_id,
    email,
    country,
    signed_up_at
from {{ source('shop', 'raw_customers') }}
