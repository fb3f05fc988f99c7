title: Nothing is wrong
story: >-
  The feeds are as they should be.
symptom:
  words: Does revenue look right?
  asset: fct_daily_revenue
  column: revenue
changes:
  - kind: untouched
    table: raw_payments
expected:
  verdict: no_incident
