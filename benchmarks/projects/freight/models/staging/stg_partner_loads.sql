select
    load_ref,
    handed_over_on,
    partner,
    depot_code,
    gross_kg as weight_kg,
    try_cast(fee_cents as bigint) / 100 as fee
from {{ source('landing', 'partner_loads') }}
