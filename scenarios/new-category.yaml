title: A new payment status is filtered out
story: >-
  Cardline reports `settled` where it used to say `captured`, and the filter knows only the old word.
symptom:
  words: Revenue has collapsed.
  asset: fct_daily_revenue
  column: revenue
changes:
  - kind: new_category
    table: raw_payments
    column: status
    cohort: {column: provider, value: cardline}
    days: 3
    was: captured
    now: settled
expected:
  verdict: cause_found
  table: raw_payments
  column: status
