with earned as (
    select
        account_ref,
        count(distinct shipment_id) as shipments,
        sum(billed - rebate) as net_billed,
        min(booked_on) as first_booked_on
    from {{ ref('shipment_ledger') }}
    group by account_ref
)

select
    accounts.account_ref,
    accounts.country,
    earned.first_booked_on,
    coalesce(earned.shipments, 0) as shipments,
    coalesce(earned.net_billed, 0) as net_billed,
    rank() over (order by earned.net_billed desc, accounts.account_ref) as value_rank
from {{ ref('stg_accounts') }} as accounts
left join earned on accounts.account_ref = earned.account_ref
