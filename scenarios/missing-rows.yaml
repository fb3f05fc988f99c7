title: Two days of payments never arrive
story: >-
  The feed skips two days and then carries on.
symptom:
  words: Revenue has a hole in it.
  asset: fct_daily_revenue
  column: revenue
changes:
  - kind: missing_rows
    table: raw_payments
    days: 3
    lasting: 2
expected:
  verdict: cause_found
  table: raw_payments
