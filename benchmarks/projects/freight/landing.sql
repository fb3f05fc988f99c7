create schema if not exists landing;

-- Randomness is a hash of the row, so it does not depend on the order of evaluation.
create temp macro uniform(what, n) as (md5_number_lower(concat_ws('/', getvariable('seed'), what, n)) % 1000000 + 0.5) / 1000000;
create temp macro normal(what, n) as sqrt(-2 * ln(uniform(what, n))) * cos(2 * pi() * uniform(what || '.angle', n));
create temp macro pick(what, n, choices) as choices[1 + floor(uniform(what, n) * len(choices))::int];

create temp table calendar as
select
    day,
    age,
    case isodow(day) when 6 then 0.3 when 7 then 0.12 when 1 then 1.15 else 1 end
    * case when last_day(day) - day < 2 then 1.6 else 1 end
    * (1 - age * 0.0012)
    * exp(0.05 * normal('day', day)) as activity
from (select getvariable('last_day') - range::int as day, range as age from range(getvariable('days')));

create or replace table landing.accounts as
select
    format('AC-{:04d}', range) as account_ref,
    pick('segment', range, ['retail', 'retail', 'industry', 'industry', 'public']) as segment,
    pick('country', range, ['NL', 'NL', 'DE', 'DE', 'PL', 'IT', 'ES']) as country,
    round(0.02 + 0.2 * uniform('rebate', range), 3)::double as rebate_rate
from range(1, 241);

create or replace table landing.shipments as
with bookings as (
    select day, age, concat(day, '.', unnest(range(round(130 * activity)::int))) as n from calendar
)
select
    (100000 + row_number() over (order by booked_at, n))::bigint as shipment_id,
    * exclude (n)
from (
    select
        n,
        format('AC-{:04d}', 1 + floor(240 * uniform('account', n) ** 1.4)::int) as account_ref,
        day + to_seconds((3600 * (6 + 7 * (uniform('hour', n) + uniform('minute', n))))::int) as booked_at,
        pick('depot', n, ['RTM', 'RTM', 'RTM', 'HAM', 'HAM', 'ANR', 'GDN', 'MXP', 'VLC']) as depot_code,
        pick('service', n, ['economy', 'standard', 'standard', 'standard', 'express']) as service_level,
        pick('channel', n, ['portal', 'portal', 'edi', 'edi', 'phone']) as channel,
        case when uniform('status', n) < 0.05 then 'cancelled' else 'confirmed' end as status,
        round(exp(4.2 + 0.6 * normal('weight', n)), 1)::double as weight_kg,
        case when uniform('note', n) < 0.3 then pick('text', n, ['fragile', 'call ahead']) end as note
    from bookings
)
order by shipment_id;

-- A child table: its rows have no time of their own.
create or replace table landing.shipment_charges as
select
    row_number() over (order by shipment_id, charge_type)::bigint as charge_id,
    shipment_id,
    charge_type,
    round(
        case charge_type
            when 'carriage' then (18 + weight_kg * 0.55) * case service_level when 'express' then 1.7 else 1 end
            when 'customs' then 38
            else 12
        end * exp(0.15 * normal(charge_type, shipment_id)),
        2
    )::decimal(14, 2) as amount
from landing.shipments, (values ('carriage', 1), ('customs', 0.3), ('insurance', 0.45)) as kinds (charge_type, odds)
where uniform('has ' || charge_type, shipment_id) < odds
order by charge_id;

-- Partners hand over on working days only.
create or replace table landing.partner_loads as
select
    'PL' || upper(md5(n)[:10]) as load_ref,
    day as handed_over_on,
    pick('partner', n, ['baltic_line', 'baltic_line', 'alpen_cargo', 'iberia_trans']) as partner,
    pick('partner depot', n, ['RTM', 'HAM', 'GDN', 'MXP', 'VLC']) as depot_code,
    round(exp(5.3 + 0.4 * normal('load', n)))::integer as gross_kg,
    round(exp(9.7 + 0.35 * normal('fee', n)))::bigint as fee_cents
from (
    select day, concat(day, '.', unnest(range(round(28 * activity)::int))) as n
    from calendar
    where isodow(day) < 6
)
order by day, load_ref;

-- Sparse: a few rows a day.
create or replace table landing.claims as
select row_number() over (order by filed_at, shipment_id)::integer as claim_id, *
from (
    select
        shipment_id,
        booked_at + to_hours((30 + 140 * uniform('delay', shipment_id))::int) as filed_at,
        pick('reason', shipment_id, ['damage', 'damage', 'late', 'loss']) as reason,
        round(exp(5 + 0.5 * normal('claim', shipment_id)), 2)::decimal(12, 2) as claimed_amount
    from landing.shipments
    where uniform('claimed', shipment_id) < 0.04
)
where filed_at::date <= getvariable('last_day')
order by claim_id;

create or replace table landing.fuel_prices as
select
    day as price_date,
    region,
    round(base * (1 + 0.03 * sin(age / 11) + 0.006 * normal(region, day)), 3)::double as price_per_litre
from calendar, (values ('west', 1.78), ('north', 1.61), ('south', 1.69)) as regions (region, base)
order by day, region;
