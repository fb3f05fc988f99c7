select
    booked_on,
    count(*) as shipments,
    sum(billed) as billed,
    sum(rebate) as rebates,
    sum(fuel_cost) as fuel_cost,
    sum(billed - rebate - handling_cost - fuel_cost) as margin
from {{ ref('shipment_ledger') }}
group by booked_on
