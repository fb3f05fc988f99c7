select
    shipment_id,
    account_ref,
    booked_at,
    cast(booked_at as date) as booked_on,
    depot_code,
    service_level,
    channel,
    try_cast(weight_kg as double) as weight_kg
from {{ source('landing', 'shipments') }}
where status = 'confirmed'
