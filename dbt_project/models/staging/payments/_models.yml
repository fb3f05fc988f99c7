models:
  - name: stg_payments
    columns:
      - name: payment_id
        data_tests: [not_null]
      - name: order_id
        data_tests:
          - relationships:
              arguments:
                to: ref('stg_orders')
                field: order_id
      - name: amount
        data_tests: [not_null]

  - name: stg_fx_rates
    columns:
      - name: usd_rate
        data_tests: [not_null]
