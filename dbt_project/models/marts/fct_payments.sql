with refunds as (
    select
        payment_id,
        sum(amount) as refunded_amount
    from {{ ref('stg_refunds') }}
    group by payment_id
)

select
    payments.payment_id,
    payments.order_id,
    payments.provider,
    payments.currency,
    payments.amount,
    payments.amount_usd,
    coalesce(refunds.refunded_amount, 0) as refunded_amount,
    payments.paid_at
from {{ ref('int_payments_usd') }} as payments
left join refunds
    on payments.payment_id = refunds.payment_id
