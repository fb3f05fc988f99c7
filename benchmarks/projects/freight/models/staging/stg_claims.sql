select
    claim_id,
    shipment_id,
    filed_at,
    reason,
    try_cast(claimed_amount as double) as claimed_amount
from {{ source('landing', 'claims') }}
