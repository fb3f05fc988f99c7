with daily as (
    select
        moved_on,
        depot_code,
        count(*) as movements,
        sum(weight_kg) / 1000 as tonnes,
        sum(partner_fee) as partner_fees
    from {{ ref('int_movements') }}
    group by moved_on, depot_code
)

select
    daily.*,
    depots.region,
    avg(tonnes) over (
        partition by daily.depot_code order by moved_on rows between 6 preceding and current row
    ) as rolling_tonnes
from daily
inner join {{ ref('depots') }} as depots on daily.depot_code = depots.depot_code
