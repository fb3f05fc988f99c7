title: A vendor renames the discount column
story: >-
  The main storefront sends its discount under a new name. The staging cast turns the missing field into NULL,
  about 85% of new net revenue goes with it, and no job fails.
symptom:
  words: Most of net revenue is suddenly NULL.
  asset: fct_orders
  column: net_revenue
changes:
  - kind: rename
    table: raw_orders
    column: discount_amount
    to: discount_total
    cohort: {column: storefront, value: shopfront}
    days: 5
expected:
  verdict: cause_found
  table: raw_orders
  column: discount_amount
