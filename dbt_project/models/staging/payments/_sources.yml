sources:
  - name: billing
    description: The payment providers and the exchange rate service.
    schema: raw
    tables:
      - name: raw_payments
        description: Payment attempts from all providers, one row each.
        config:
          loaded_at_field: loaded_at
          meta:
            datahub:
              owners: ["urn:li:corpGroup:finance-analytics"]
              domain: payments
              structured_properties: {order_entry.retention_days: 2555}
        columns:
          - name: payment_id
            description: Identifies the payment attempt.
            data_tests: [not_null]
          - name: order_id
            description: The order that was paid for.
          - name: provider
            description: The payment provider that reported it.
          - name: status
            description: Whether the payment was captured or declined.
          - name: amount
            description: Amount charged, in dollars of the payment's currency.
            config:
              meta:
                unit: dollars
          - name: currency
            description: ISO 4217 code of the dollar in which the customer pays.
          - name: paid_at
            description: When the provider took the payment, in UTC.
          - name: loaded_at
            description: When the row arrived in the warehouse, in UTC.

      - name: raw_refunds
        description: Refunds of captured payments, one row each.
        config:
          loaded_at_field: loaded_at
          meta:
            datahub:
              domain: payments
              structured_properties: {order_entry.retention_days: 2555}
        columns:
          - name: refund_id
            description: Identifies the refund.
          - name: payment_id
            description: The payment that was refunded.
          - name: reason
            description: Why the customer asked for the refund.
          - name: amount
            description: Amount returned, in dollars of the payment's currency.
            config:
              meta:
                unit: dollars
          - name: refunded_at
            description: When the refund was paid out, in UTC.
          - name: loaded_at
            description: When the row arrived in the warehouse, in UTC.

      - name: raw_fx_rates
        description: Exchange rates, one row for each currency and day, published at midnight UTC.
        config:
          loaded_at_field: loaded_at
          meta:
            datahub:
              owners: ["urn:li:corpGroup:finance-analytics"]
              domain: payments
              structured_properties: {order_entry.retention_days: 3650}
        columns:
          - name: currency
            description: ISO 4217 code of the currency.
          - name: usd_rate
            description: US dollars for one unit of the currency.
          - name: rate_date
            description: The day from which the rate holds.
          - name: loaded_at
            description: When the row arrived in the warehouse, in UTC.
