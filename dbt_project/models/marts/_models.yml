models:
  - name: fct_daily_revenue
    description: Revenue for each day, as reported to the board.
    config:
      group: finance
      contract:
        enforced: true
      meta:
        datahub:
          owners: ["urn:li:corpGroup:finance-analytics"]
          domain: payments
          terms: [Revenue]
    columns:
      - name: revenue_date
        description: The day on which the payments were captured, in UTC.
        data_type: date
        data_tests: [unique, not_null]
      - name: payment_count
        description: Captured payments on that day.
        data_type: bigint
      - name: revenue
        description: Captured payments before refunds, in US dollars.
        data_type: numeric(18, 2)
        data_tests: [not_null]

  - name: fct_payments
    config:
      group: finance
      meta:
        datahub:
          terms: [Revenue, Refund]
    columns:
      - name: payment_id
        data_tests: [not_null]
      - name: refunded_amount
        description: Refunded so far, in dollars of the payment's currency.

  - name: fct_orders
    description: Completed orders with their value, one row each.
    config:
      group: sales
      meta:
        datahub:
          owners: ["urn:li:corpGroup:sales-analytics"]
          domain: sales
          terms: [Order, NetRevenue]
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: units
        description: Units in the order.
      - name: gross_amount
        description: Value before the discount, in dollars of the order's currency.
      - name: net_revenue
        description: Value after the discount, in US dollars.

  - name: fct_product_sales
    description: Units ordered and their list value, for each product and day.
    config:
      group: sales
      meta:
        datahub:
          terms: [Order]
    columns:
      - name: sales_date
        description: The day of the orders, in UTC.
      - name: department
        description: The department that sells the category.
      - name: units_sold
        description: Units ordered, cancelled orders included.
      - name: list_sales
        description: Those units at list price, in US dollars.

  - name: fct_deliveries
    config:
      group: logistics

  - name: dim_customers
    config:
      group: sales
      meta:
        datahub:
          domain: sales
          terms: [Customer]
    columns:
      - name: customer_id
        data_tests: [unique, not_null]
      - name: email
        config:
          tags: [pii]

  - name: dim_products
    config:
      group: sales
    columns:
      - name: sku
        data_tests: [not_null]

  - name: ml_customer_features
    description: What the churn model knows of each customer.
    config:
      meta:
        datahub:
          owners: ["urn:li:corpGroup:data-science"]
          domain: sales
          terms: [Customer]
    columns:
      - name: customer_id
        data_tests: [unique, not_null]
      - name: order_count
        description: Completed orders of the customer.
      - name: lifetime_value
        description: Value of those orders after discounts, in US dollars.
      - name: last_ordered_at
        description: When the latest of them was placed, in UTC.
