select
    cast(paid_at as date) as revenue_date,
    count(*) as payment_count,
    cast(sum(amount_usd) as numeric(18, 2)) as revenue
from {{ ref('fct_payments') }}
group by cast(paid_at as date)
