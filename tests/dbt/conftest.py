"""A small project with one of each awkward thing, after a plain `dbt build`."""

import shutil
import subprocess

import duckdb
import pytest

from tests.shadow.projects import write
from tests.support.demo import built_once
from upstream.workspace import Workspace

FILES = {
    "upstream.yaml": """
connections: {dbt_project: .}
tiers:
  - {name: all, match: [{platforms: [dbt]}], requirements: {require_schema_contract: true}}
""",
    "dbt_project.yml": "{name: shop, profile: shop}",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: Shop.duckdb}}}",
    "dbt_packages/extras/dbt_project.yml": "{name: extras}",
    "dbt_packages/extras/models/calendar.sql": "select 1 as day_number",
    "seeds/regions.csv": "region\nnorth\n",
    "models/paid.sql": "{{ config(materialized='ephemeral') }} select * from {{ source('pos', 'sales') }}",
    "models/totals_v1.sql": "select sum(amount) as total from {{ ref('paid') }}",
    "models/totals_v2.sql": "select count(*) as sales from {{ ref('paid') }}",
    "models/ages.sql": "select id, born as since from {{ source('pos', 'sales') }}",
    "models/retired.sql": "{{ config(enabled=false) }} select 1 as id",
    "models/after_north.sql": "select * from {{ ref('regions') }}",
    "models/signed.sql": "select 1 as id",
    "models/schema.yml": """
groups: [{name: money, owner: {name: Finance, email: finance@example.com}}]
sources:
  - name: pos
    schema: main
    tables:
      - name: sales
        identifier: SALES_2020
        columns:
          - {name: born, config: {tags: [pii]}}
          - {name: id, data_tests: [unique]}
models:
  - {name: totals, latest_version: 2, versions: [{v: 1}, {v: 2}]}
  - name: ages
    config: {group: money, meta: {owner: finance}}
    columns:
      - {name: id, data_tests: [{accepted_values: {arguments: {values: [0]}, config: {severity: warn}}}]}
  - {name: after_north, columns: [{name: region, data_tests: [not_null]}]}
  - {name: signed, config: {contract: {enforced: true}}, columns: [{name: id, data_type: int}]}
exposures:
  - {name: board, type: dashboard, owner: {name: Finance}, depends_on: ["ref('totals')"]}
""",
    "tests/no_north.sql": "select * from {{ ref('regions') }} where region = 'north'",
    "tests/cannot_run.sql": "select no_such_column from {{ ref('ages') }}",
}
SALES = """create table SALES_2020 as
    select 1 as id, 9.50 as amount, date '1987-06-05' as born, timestamp '2020-01-02 03:00' as sold_at"""


def _build(folder):
    write(folder, FILES)
    with duckdb.connect(folder / "Shop.duckdb") as database:
        database.execute(SALES)
    built = subprocess.run(["dbt", "build"], cwd=folder, capture_output=True, text=True)
    assert (folder / "target" / "run_results.json").exists(), built.stdout


@pytest.fixture(scope="session")
def built_shop(tmp_path_factory):
    def build(folder):
        _build(folder)
        with Workspace(folder / "upstream.yaml") as workspace:
            workspace.dbt.graph()  # The build skipped a model, so this compiles: once, for every test.

    return built_once(tmp_path_factory, "awkward-shop", build)


@pytest.fixture
def shop(built_shop, tmp_path):
    return shutil.copytree(built_shop, tmp_path / "shop")
