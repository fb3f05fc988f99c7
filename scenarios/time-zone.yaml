title: Payments arrive in Hawaiian time
story: >-
  Times are sent ten hours behind UTC, which moves payments into the day before.
symptom:
  words: Daily revenue has shifted between days.
  asset: fct_daily_revenue
  column: revenue
changes:
  - kind: time_shift
    table: raw_payments
    column: paid_at
    days: 2
    hours: -10
expected:
  verdict: cause_found
  table: raw_payments
  column: paid_at
