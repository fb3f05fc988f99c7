select daily.total
from (select sum(revenue) as total from {{ ref('fct_daily_revenue') }}) as daily
cross join (select sum(amount_usd) as total from {{ ref('fct_payments') }}) as payments
where abs(daily.total - payments.total) > 0.01
