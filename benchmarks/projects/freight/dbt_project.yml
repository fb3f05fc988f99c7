name: freight
profile: freight

models:
  freight:
    staging: {+materialized: view}
    intermediate: {+materialized: ephemeral}
    marts: {+materialized: table}
