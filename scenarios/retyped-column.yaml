title: Shipping costs lose their cents
story: >-
  The column is reloaded as whole numbers, history included.
symptom:
  words: Shipping cost is lower than the invoices.
  asset: fct_deliveries
  column: shipping_cost
changes:
  - kind: retype
    table: raw_deliveries
    column: shipping_cost
    to: integer
expected:
  verdict: cause_found
  table: raw_deliveries
  column: shipping_cost
