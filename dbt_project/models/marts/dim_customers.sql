select
    customers.customer_id,
    customers.email,
    customers.country,
    markets.country_name,
    markets.region,
    customers.signed_up_at
from {{ ref('stg_customers') }} as customers
left join {{ ref('stg_markets') }} as markets
    on customers.country = markets.country
