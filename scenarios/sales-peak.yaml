title: A real sales peak
story: >-
  Orders nearly triple, each with its own lines, payment and delivery.
symptom:
  words: Revenue has nearly tripled. Is this real?
  asset: fct_daily_revenue
  column: revenue
changes:
  - kind: peak
    table: raw_orders
    days: 3
    factor: 2.8
expected:
  verdict: no_fault_found
