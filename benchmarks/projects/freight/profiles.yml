freight:
  target: local
  outputs:
    local:
      type: duckdb
      path: freight.duckdb
      schema: analytics
