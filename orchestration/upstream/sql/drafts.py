"""Upstream drafts its own SQL in DuckDB's dialect. These give it to a warehouse in that warehouse's."""

from upstream.ports.warehouse import QueryFailed, Warehouse
from upstream.sql.parsing import UnreadableSql
from upstream.sql.postgres import to_postgres, value_to_postgres, verbatim


def emit(draft: str, warehouse: Warehouse, *, pretty: bool = False) -> str:
    """`pretty` is for SQL that people will review."""
    if warehouse.dialect != "postgres":
        return draft
    try:
        return to_postgres(draft, warehouse.columns, pretty=pretty)
    except UnreadableSql as error:
        raise QueryFailed(f"A query cannot be written for PostgreSQL: {error}.") from error


def emit_value(value: str, table: str, warehouse: Warehouse) -> str:
    """An expression of a table's columns."""
    return value_to_postgres(value, table, warehouse.columns) if warehouse.dialect == "postgres" else value


def embedded(sql: str, warehouse: Warehouse) -> str:
    """A query or condition that is in the warehouse's dialect already, in parentheses, as part of a draft."""
    return verbatim(sql) if warehouse.dialect == "postgres" else f"({sql})"
