select
    shipment_id,
    sum(case when charge_type = 'carriage' then amount else 0 end) as carriage,
    sum(case when charge_type in ('customs', 'insurance') then amount else 0 end) as extras
from {{ ref('stg_charges') }}
group by shipment_id
