from datetime import UTC, datetime

import duckdb
import pytest

from upstream.adapters.warehouse import DuckDBWarehouse
from upstream.adapters.warehouse.measure import measure
from upstream.ports.dbt import Node
from upstream.ports.warehouse import Relation

TABLES = """
    create table due as select date '2020-01-02' as ordered_on, date '2999-01-01' as due_on;
    create table synced as select timestamp '2020-03-01' as changed_at, timestamp '2020-02-01' as _synced;
    create table people as select date '1990-01-01' as born, 7 as "odd ""name", '2020-05-01' as seen;
    create table nothing (id int, seen_at timestamp);
"""


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    path = tmp_path_factory.mktemp("measure") / "shop.duckdb"
    with duckdb.connect(path) as database:
        database.execute(TABLES)
    warehouse = DuckDBWarehouse(path)

    def of(table, personal=(), **facts):
        relation = Relation("shop", "main", table)
        node = Node(table, "source", table, "", relation, "source", "", **facts)
        return measure(warehouse, node, warehouse.columns([relation])[relation], personal)

    yield of
    warehouse.close()


def test_a_date_in_the_future_is_no_sign_of_freshness(measured):
    assert measured("due").newest_row == datetime(2020, 1, 2, tzinfo=UTC)


def test_a_loaders_column_comes_before_other_times(measured):
    assert measured("synced").basis == "_synced"


def test_a_declared_expression_comes_first(measured):
    found = measured("people", loaded_at_field="cast(seen as timestamp) -- sent as text")
    assert found.newest_row == datetime(2020, 5, 1, tzinfo=UTC)


def test_personal_columns_give_counts_and_no_values(measured):
    found = measured("people", personal={"born"})
    assert "1990" not in repr(found)
    assert [field.get("max") for field in found.profile["fieldProfiles"]] == [None, "7", None]


def test_an_empty_table_has_no_freshness(measured):
    found = measured("nothing")
    assert (found.profile["rowCount"], found.newest_row) == (0, None)
