select
    payment_id,
    order_id,
    provider,
    status,
    amount,
    currency,
    paid_at
from {{ source('billing', 'raw_payments') }}
