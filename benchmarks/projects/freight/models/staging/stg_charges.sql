select
    charge_id,
    shipment_id,
    charge_type,
    try_cast(amount as decimal(18, 2)) as amount
from {{ source('landing', 'shipment_charges') }}
