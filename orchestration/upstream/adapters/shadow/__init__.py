"""Shadow builds: see `upstream.ports.shadow`.

A copy alone is not isolated, since hooks, external models and absolute paths can write to live data from it.
So dbt gets a generated profile, hooks are removed, external models become tables, Python models are refused,
and DuckDB itself is sealed: it can open no file outside the shadow's folder, and no network address.
"""

from upstream.adapters.shadow.duckdb_shadow import open_shadow, why_no_shadow_build

__all__ = ["open_shadow", "why_no_shadow_build"]
