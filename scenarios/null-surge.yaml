title: Order lines lose their prices
story: >-
  Six in ten new order lines have no unit price.
symptom:
  words: Net revenue has more than halved.
  asset: fct_orders
  column: net_revenue
changes:
  - kind: null_surge
    table: raw_order_items
    column: unit_price
    days: 3
    share: 0.6
expected:
  verdict: cause_found
  table: raw_order_items
  column: unit_price
