title: A new market opens
story: >-
  A wholesale storefront starts to sell, and brings orders of its own.
symptom:
  words: Net revenue has jumped.
  asset: fct_orders
  column: net_revenue
changes:
  - kind: new_market
    table: raw_orders
    column: storefront
    like: shopfront
    value: wholesale
    days: 4
expected:
  verdict: no_fault_found
