import sqlglot
from sqlglot.dialects.duckdb import DuckDB

from upstream.adapters.dbt.sqlglot_speed import parse_duckdb_templates_once


def test_generators_share_their_templates_and_nothing_else():
    parse_duckdb_templates_once()
    assert DuckDB().generator().ZIPF_TEMPLATE is DuckDB().generator().ZIPF_TEMPLATE
    query = sqlglot.parse_one("select a from t", "duckdb")
    assert query is not sqlglot.parse_one("select a from t", "duckdb")
    assert query.sql("duckdb", identify=True) == 'SELECT "a" FROM "t"'
    assert query.sql("duckdb") == "SELECT a FROM t"
