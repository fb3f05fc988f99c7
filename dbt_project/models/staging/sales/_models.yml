models:
  - name: stg_orders
    description: Orders from all storefronts, with the discount as a number.
    config:
      meta:
        datahub:
          owners: ["urn:li:corpGroup:sales-analytics"]
          domain: sales
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: customer_id
        data_tests:
          - relationships:
              arguments:
                to: ref('stg_customers')
                field: customer_id
      - name: status
        data_tests:
          - accepted_values:
              arguments:
                values: [completed, cancelled]

  - name: stg_customers
    columns:
      - name: customer_id
        data_tests: [unique, not_null]
      - name: email
        config:
          tags: [pii]
