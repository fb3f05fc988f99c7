select booked_on as moved_on, depot_code, 'own' as carrier, weight_kg, 0 as partner_fee
from {{ ref('stg_shipments') }}

union all

select handed_over_on, depot_code, partner, weight_kg, fee
from {{ ref('stg_partner_loads') }}
