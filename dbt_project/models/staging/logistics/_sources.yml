sources:
  - name: carriers
    description: The parcel carriers.
    schema: raw
    tables:
      - name: raw_deliveries
        description: Completed deliveries from all carriers, one row each.
        config:
          loaded_at_field: loaded_at
          meta:
            datahub:
              domain: logistics
        columns:
          - name: delivery_id
            description: Identifies the delivery.
          - name: order_id
            description: The order that was delivered.
          - name: carrier
            description: The carrier that delivered the parcel.
          - name: shipping_cost
            description: What the carrier charged, in US dollars.
            config:
              meta:
                unit: dollars
          - name: delivered_at
            description: When the parcel was handed over, in UTC.
          - name: loaded_at
            description: When the row arrived in the warehouse, in UTC.
