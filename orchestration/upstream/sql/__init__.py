"""What a dbt project's SQL means: column lineage, a normal form, and models composed into one query.

Nothing here touches a warehouse or a file. Column names are in lower case throughout.

    from upstream.sql.compose import compose
    from upstream.sql.facts import ROWS, Column
    from upstream.sql.lineage import Lineage
    from upstream.sql.parsing import normalized

    lineage = Lineage(graph, warehouse.columns([node.relation for node in graph.nodes.values()]))
    lineage = Lineage(graph)                    # with no warehouse, columns are inferred

    total = Column("model.shop.revenue", "total")
    lineage.upstream(total)                     # {Column: hops}, with join and filter columns and ROWS
    lineage.upstream(total, values_only=True)   # only the columns that its value is made from
    lineage.origins(total)                      # those of them that are in sources and seeds
    lineage.downstream([Column("source.shop.raw.orders", "amount")])
    lineage.source_joins("model.shop.revenue")  # its join pairs, traced down to source columns

    model = lineage.model("model.shop.revenue") # a `facts.ModelLineage`
    model.columns["total"].kind                 # "copy", "aggregate", "expression" or "constant"
    model.columns["total"].aggregate            # "sum"
    model.row_inputs, model.grain, model.joins, model.comparisons
    model.opaque                                # why it is taken to depend on everything, or None

    normalized(old_sql, "duckdb") == normalized(new_sql, "duckdb")

    # What would the total be if the source held other rows? A replacement may read the table it replaces.
    fixed = 'select * replace (amount / 100 as amount) from "shop"."raw"."orders"'
    rebuilt = compose(graph, "model.shop.revenue", {"source.shop.raw.orders": fixed})
    warehouse.query(f"select sum(total) from ({rebuilt}) as rebuilt")
"""
