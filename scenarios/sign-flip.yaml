title: Canadian payments turn negative
story: >-
  Payments in one currency arrive with the sign of a debit.
symptom:
  words: Revenue has dropped by a quarter.
  asset: fct_daily_revenue
  column: revenue
changes:
  - kind: sign_flip
    table: raw_payments
    column: amount
    cohort: {column: currency, value: CAD}
    days: 4
expected:
  verdict: cause_found
  table: raw_payments
  column: amount
