select
    customers.customer_id,
    customers.region,
    count(orders.order_id) as order_count,
    coalesce(sum(orders.net_revenue), 0) as lifetime_value,
    max(orders.ordered_at) as last_ordered_at
from {{ ref('dim_customers') }} as customers
left join {{ ref('fct_orders') }} as orders
    on customers.customer_id = orders.customer_id
group by customers.customer_id, customers.region
