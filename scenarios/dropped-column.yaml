title: Carriers stop sending their costs
story: >-
  The loader keeps the column, and it is empty from then on.
symptom:
  words: Shipping cost has gone to nothing.
  asset: fct_deliveries
  column: shipping_cost
changes:
  - kind: drop
    table: raw_deliveries
    column: shipping_cost
    days: 4
expected:
  verdict: cause_found
  table: raw_deliveries
  column: shipping_cost
