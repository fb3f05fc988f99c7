name: order_entry
version: "1.0.0"
profile: order_entry

flags:
  send_anonymous_usage_stats: false

models:
  order_entry:
    +materialized: view
    marts:
      +materialized: table
