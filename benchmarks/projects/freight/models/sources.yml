version: 2

sources:
  - name: landing
    schema: landing
    tables:
      - name: accounts
      - name: shipments
      - name: shipment_charges
      - name: partner_loads
      - name: claims
      - name: fuel_prices
