select
    currency,
    usd_rate,
    rate_date
from {{ source('billing', 'raw_fx_rates') }}
