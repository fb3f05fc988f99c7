select
    payments.payment_id,
    payments.order_id,
    payments.provider,
    payments.currency,
    payments.amount,
    round(payments.amount * fx.usd_rate, 2) as amount_usd,
    payments.paid_at
from {{ ref('stg_payments') }} as payments
left join {{ ref('int_fx_periods') }} as fx
    on payments.currency = fx.currency
    and payments.paid_at >= fx.rate_date
    and payments.paid_at < fx.replaced_on
where payments.status = 'captured'
