"""Upstream drafts its own SQL in DuckDB's dialect. These give it to a warehouse in that warehouse's."""

from collections.abc import Callable
from functools import partial

from upstream.ports.warehouse import QueryFailed, Warehouse
from upstream.sql.parsing import UnreadableSql
from upstream.sql.postgres import table_to_postgres, to_postgres, value_to_postgres, verbatim


def emit(draft: str, warehouse: Warehouse, *, pretty: bool = False) -> str:
    """`pretty` is for SQL that people will review."""
    return _written(partial(to_postgres, pretty=pretty), draft, warehouse)


def emit_table(draft: str, warehouse: Warehouse) -> str:
    """A query that a user's models will read in the place of a table."""
    return _written(table_to_postgres, draft, warehouse)


def emit_value(value: str, table: str, warehouse: Warehouse) -> str:
    """An expression of a table's columns."""
    return _written(partial(value_to_postgres, table=table), value, warehouse)


def embedded(sql: str, warehouse: Warehouse) -> str:
    """A query or condition that is in the warehouse's dialect already, in parentheses, as part of a draft."""
    return verbatim(sql) if warehouse.dialect == "postgres" else f"({sql})"


def _written(for_postgres: Callable[..., str], draft: str, warehouse: Warehouse) -> str:
    if warehouse.dialect != "postgres":
        return draft
    try:
        return for_postgres(draft, lookup=warehouse.columns)
    except UnreadableSql as error:
        raise QueryFailed(f"A query cannot be written for PostgreSQL: {error}.") from error
