select
    cast(date_trunc('month', booked_on) as date) as billing_month,
    segment,
    sum(billed) - sum(rebate) as invoiced
from {{ ref('shipment_ledger') }}
where segment in ('retail', 'industry', 'public')
group by 1, 2
