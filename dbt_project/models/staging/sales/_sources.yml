sources:
  - name: shop
    description: The storefronts and the lists that they share.
    schema: raw
    tables:
      - name: raw_markets
        description: The countries that the shop sells to, one row each.
        config:
          meta:
            datahub:
              domain: sales
        columns:
          - name: country
            description: ISO 3166 code of the country.
          - name: country_name
            description: English name of the country.
          - name: region
            description: Sales region that the country belongs to.
          - name: currency
            description: ISO 4217 code of the dollar in which the customer pays.

      - name: raw_products
        description: The product range, one row for each SKU.
        config:
          meta:
            datahub:
              domain: sales
              structured_properties: {order_entry.retention_days: 3650}
        columns:
          - name: sku
            description: Stock keeping unit, such as SKU-0012.
          - name: product_name
            description: Name shown in the storefronts.
          - name: category
            description: Merchandising category of the product.
          - name: list_price
            description: Price before discounts, in US dollars.
            config:
              meta:
                unit: dollars

      - name: raw_customers
        description: Customer accounts, one row for each sign-up.
        config:
          loaded_at_field: loaded_at
          meta:
            datahub:
              owners: ["urn:li:corpGroup:sales-analytics"]
              domain: sales
              structured_properties: {order_entry.retention_days: 730}
        columns:
          - name: customer_id
            description: Identifies the customer account.
          - name: email
            description: Address that the customer signs in with.
            config:
              tags: [pii]
          - name: country
            description: ISO 3166 code of the billing country.
          - name: signed_up_at
            description: When the account was opened, in UTC.
          - name: loaded_at
            description: When the row arrived in the warehouse, in UTC.

      - name: raw_orders
        description: Orders from all storefronts, one row each. Fields land as they are sent, and one that is missing is NULL.
        config:
          loaded_at_field: loaded_at
          meta:
            datahub:
              owners: ["urn:li:corpGroup:sales-analytics"]
              domain: sales
              structured_properties: {order_entry.retention_days: 2555}
        columns:
          - name: order_id
            description: Identifies the order across all storefronts.
            data_tests: [not_null]
          - name: customer_id
            description: The account that placed the order.
          - name: storefront
            description: The vendor whose storefront took the order.
          - name: status
            description: Whether the order was completed or cancelled.
          - name: currency
            description: ISO 4217 code of the dollar in which the customer pays.
          - name: discount_amount
            description: Discount on the whole order, in dollars of the order's currency.
            config:
              meta:
                unit: dollars
          - name: ordered_at
            description: When the order was placed, in UTC.
          - name: loaded_at
            description: When the row arrived in the warehouse, in UTC.

      - name: raw_order_items
        description: Order lines, one row for each product put in an order.
        config:
          loaded_at_field: loaded_at
          meta:
            datahub:
              owners: ["urn:li:corpGroup:sales-analytics"]
              domain: sales
              structured_properties: {order_entry.retention_days: 2555}
        columns:
          - name: order_item_id
            description: Identifies the order line.
          - name: order_id
            description: The order that the line belongs to.
          - name: sku
            description: The product that was ordered.
          - name: quantity
            description: Units ordered.
          - name: unit_price
            description: Price of one unit, in dollars of the order's currency.
            config:
              meta:
                unit: dollars
          - name: added_at
            description: When the line was confirmed, in UTC.
          - name: loaded_at
            description: When the row arrived in the warehouse, in UTC.
