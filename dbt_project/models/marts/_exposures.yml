exposures:
  - name: executive_revenue
    label: Executive revenue
    type: dashboard
    maturity: high
    description: Daily revenue and the share of each payment provider.
    url: https://bi.example.com/executive-revenue
    owner:
      name: finance-analytics
    depends_on:
      - ref('fct_daily_revenue')
      - ref('fct_payments')

  - name: sales_performance
    label: Sales performance
    type: dashboard
    maturity: high
    description: Orders, discounts and best sellers by region.
    url: https://bi.example.com/sales-performance
    owner:
      name: sales-analytics
    depends_on:
      - ref('fct_orders')
      - ref('fct_product_sales')
      - ref('dim_products')
      - ref('dim_customers')

  - name: delivery_costs
    label: Delivery costs
    type: dashboard
    maturity: high
    description: Parcels and their cost by carrier.
    url: https://bi.example.com/delivery-costs
    owner:
      name: logistics-analytics
    depends_on:
      - ref('fct_deliveries')
