groups:
  - name: finance
    owner:
      name: finance-analytics
      email: finance-analytics@example.com

  - name: sales
    owner:
      name: sales-analytics
      email: sales-analytics@example.com

  - name: logistics
    owner:
      name: logistics-analytics
      email: logistics-analytics@example.com
