-- A rate holds until the next one, so a late feed leaves no payment without a rate.
select
    currency,
    usd_rate,
    rate_date,
    lead(rate_date, 1, date '9999-12-31') over (partition by currency order by rate_date) as replaced_on
from {{ ref('stg_fx_rates') }}
