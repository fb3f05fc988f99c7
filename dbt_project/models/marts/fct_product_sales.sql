with lines as (
    select
        cast(added_at as date) as sales_date,
        sku,
        case
            when category in ('cookware', 'tableware') then 'kitchen'
            when category in ('lighting', 'textiles', 'storage') then 'home'
            when category = 'garden' then 'outdoor'
        end as department,
        quantity,
        list_value
    from {{ ref('int_order_lines') }}
)

select
    sales_date,
    sku,
    department,
    cast(sum(quantity) as integer) as units_sold,
    sum(list_value) as list_sales
from lines
group by sales_date, sku, department
