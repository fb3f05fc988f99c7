select
    orders.order_id,
    orders.customer_id,
    orders.storefront,
    orders.currency,
    totals.units,
    totals.gross_amount,
    orders.discount_amount,
    round((totals.gross_amount - orders.discount_amount) * fx.usd_rate, 2) as net_revenue,
    orders.ordered_at
from {{ ref('stg_orders') }} as orders
left join {{ ref('int_order_totals') }} as totals
    on orders.order_id = totals.order_id
left join {{ ref('int_fx_periods') }} as fx
    on orders.currency = fx.currency
    and orders.ordered_at >= fx.rate_date
    and orders.ordered_at < fx.replaced_on
where orders.status = 'completed'
