{{ config(materialized='incremental', unique_key='shipment_id') }}

select
    shipments.shipment_id,
    shipments.account_ref,
    shipments.booked_on,
    accounts.segment,
    depots.region,
    shipments.service_level,
    charges.carriage + charges.extras as billed,
    charges.carriage * accounts.rebate_rate as rebate,
    depots.handling_fee as handling_cost,
    shipments.weight_kg / 1000 * levels.litres_per_tonne * fuel.price_per_litre as fuel_cost
from {{ ref('stg_shipments') }} as shipments
inner join {{ ref('depots') }} as depots on shipments.depot_code = depots.depot_code
left join {{ ref('stg_accounts') }} as accounts on shipments.account_ref = accounts.account_ref
left join {{ ref('int_charges_by_shipment') }} as charges on shipments.shipment_id = charges.shipment_id
left join {{ ref('service_levels') }} as levels on shipments.service_level = levels.service_level
left join {{ source('landing', 'fuel_prices') }} as fuel
    on shipments.booked_on = fuel.price_date and depots.region = fuel.region
{% if is_incremental() %}
where shipments.booked_on >= (select max(booked_on) - 21 from {{ this }})
{% endif %}
