title: A carrier raises its prices
story: >-
  The largest carrier charges 30% more for each delivery.
symptom:
  words: Shipping cost is up.
  asset: fct_deliveries
  column: shipping_cost
changes:
  - kind: price_rise
    table: raw_deliveries
    column: shipping_cost
    cohort: {column: carrier, value: parcelpost}
    days: 5
    factor: 1.3
expected:
  verdict: no_fault_found
