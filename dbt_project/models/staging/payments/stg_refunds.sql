select
    refund_id,
    payment_id,
    reason,
    amount,
    refunded_at
from {{ source('billing', 'raw_refunds') }}
