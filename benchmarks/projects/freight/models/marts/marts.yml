version: 2

models:
  - name: shipment_ledger
    description: One row for each confirmed shipment, with what it earned and cost.
    columns:
      - name: shipment_id
        data_tests: [not_null]
  - name: daily_margin
    description: Earnings and costs of the carrier's own shipments, by day.
    columns:
      - name: booked_on
        data_tests: [unique, not_null]
  - name: depot_throughput
    description: Own and partner freight through each depot, by day.
  - name: account_value
    description: What each account has earned the carrier.
  - name: weekly_claims
    description: Claims by the week in which they were filed.
  - name: monthly_billing
    description: Billing by month and segment.
