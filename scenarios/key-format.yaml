title: SKUs arrive in lower case
story: >-
  New order lines no longer match the product list, and an inner join drops them.
symptom:
  words: Product sales have stopped.
  asset: fct_product_sales
  column: list_sales
changes:
  - kind: key_format
    table: raw_order_items
    column: sku
    days: 3
    to: lower
expected:
  verdict: cause_found
  table: raw_order_items
  column: sku
