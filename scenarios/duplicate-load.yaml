title: Payments are loaded twice
story: >-
  A retry loads the last days of payments again.
symptom:
  words: Revenue has doubled.
  asset: fct_daily_revenue
  column: revenue
changes:
  - kind: duplicate_load
    table: raw_payments
    days: 3
expected:
  verdict: cause_found
  table: raw_payments
