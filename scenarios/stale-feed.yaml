title: The delivery feed stalls
story: >-
  No delivery has been loaded for days, and every job is green.
symptom:
  words: Shipping cost has stopped coming in.
  asset: fct_deliveries
  column: shipping_cost
changes:
  - kind: stale_feed
    table: raw_deliveries
    days: 4
expected:
  verdict: cause_found
  table: raw_deliveries
