title: A payment provider starts sending cents
story: >-
  Cardline sends amounts in cents while the contract says dollars. The exchange rate feed stalls at about the same
  time, and has nothing to do with it.
symptom:
  words: Revenue just jumped roughly 100x. Is this real?
  asset: fct_daily_revenue
  column: revenue
changes:
  - kind: scale
    table: raw_payments
    column: amount
    cohort: {column: provider, value: cardline}
    days: 3
    factor: 100
  - kind: stale_feed
    table: raw_fx_rates
    days: 4
expected:
  verdict: cause_found
  table: raw_payments
  column: amount
