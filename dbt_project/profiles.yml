order_entry:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: order_entry.duckdb
      schema: analytics
      threads: 2
