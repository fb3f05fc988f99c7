"""The warehouses that Upstream can query."""

from typing import TYPE_CHECKING

from upstream.adapters.dbt.profile import local_file
from upstream.adapters.warehouse.duckdb_warehouse import DuckDBWarehouse, Limits
from upstream.errors import BadInput
from upstream.ports.warehouse import Warehouse

if TYPE_CHECKING:
    from upstream.adapters.dbt import DbtProject

__all__ = ["DuckDBWarehouse", "Limits", "open_warehouse", "why_no_warehouse"]


def open_warehouse(dbt: "DbtProject") -> Warehouse | None:
    """The warehouse of the project's target. Where there is none, `why_no_warehouse` has the reason."""
    if why_no_warehouse(dbt) or (file := dbt.duckdb_file) is None:
        return None
    attached = {}
    for entry in dbt.target.get("attach") or []:
        other = local_file(str(entry.get("path", "")), dbt.root)
        if other and entry.get("type", "duckdb") == "duckdb":
            attached[entry.get("alias") or other.stem] = other
    return DuckDBWarehouse(file, attached=attached)


def why_no_warehouse(dbt: "DbtProject") -> str | None:
    try:
        if dbt.target.type != "duckdb":
            return f"Upstream cannot query a {dbt.target.type} warehouse."
        if dbt.duckdb_file is None:
            return "Upstream can query DuckDB only in a local file."
    except BadInput as error:
        return str(error)
    return None
