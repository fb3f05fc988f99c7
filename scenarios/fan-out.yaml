title: Products get a second row
story: >-
  Revised cookware prices are added beside the old ones, so each sale of one is counted twice.
symptom:
  words: Units sold are too high.
  asset: fct_product_sales
  column: units_sold
changes:
  - kind: fan_out
    table: raw_products
    cohort: {column: category, value: cookware}
    revised: list_price
expected:
  verdict: cause_found
  table: raw_products
