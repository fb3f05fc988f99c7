title: An edit divides by the exchange rate
story: >-
  A model divides by the rate where it should multiply, for all of history.
symptom:
  words: Revenue is higher on every day than it was.
  asset: fct_daily_revenue
  column: revenue
changes:
  - kind: sql_change
    table: int_payments_usd
    old: payments.amount * fx.usd_rate
    new: payments.amount / fx.usd_rate
expected:
  verdict: cause_found
  table: int_payments_usd
