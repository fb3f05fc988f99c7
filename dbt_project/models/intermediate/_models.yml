models:
  - name: int_payments_usd
    description: Captured payments, converted at the rate of their day.
    config:
      group: finance
    columns:
      - name: amount_usd
        description: Amount charged, in US dollars.
        data_tests: [not_null]

  - name: int_fx_periods
    config:
      group: finance

  - name: int_order_totals
    config:
      group: sales

  - name: int_order_lines
    config:
      group: sales
