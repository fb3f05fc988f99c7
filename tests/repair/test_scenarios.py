"""The demo's faults, repaired from end to end."""

import shutil

import pytest

from tests.repair.bakery import approve_and_apply, dbt, outcomes
from tests.shadow.projects import git
from tests.support.cli import run_json
from tests.support.demo import demo  # noqa: F401

pytestmark = pytest.mark.slow

REVENUE = ("investigate", "--asset", "fct_daily_revenue", "--column", "revenue")


def test_a_repeat_fails_the_guard_and_takes_fewer_queries_with_only_the_catalog_to_remember(demo, tmp_path):  # noqa: F811
    def keep_catalog(name):
        (home := tmp_path / name).mkdir()
        for file in (demo / ".upstream").glob("catalog.db*"):
            shutil.copy(file, home)
        return home

    without_post_mortem = keep_catalog("before")
    assert run_json(demo, "scenario", "inject", "cents")["failed_tests"] == []
    first = run_json(demo, *REVENUE)
    found = run_json(demo, "repair", "latest")
    approve_and_apply(demo, found["plan"])
    git(demo, "merge", "--ff-only", found["branch"])
    dbt(demo, "run", "--select", "stg_payments+")
    assert outcomes(demo, found["plan"])["write_document"] == "written"

    repeat = run_json(demo, "scenario", "inject", "cents", "--days", 12)
    assert repeat["failed_tests"] == ["upstream_stg_payments_amount_unit_change"]
    # The guard stopped the build. Without tests, the fault reaches the figure.
    dbt(demo, "run", "--select", "stg_payments+")
    remembering = run_json(demo, *REVENUE, "--home", keep_catalog("after"))
    forgetting = run_json(demo, *REVENUE, "--home", without_post_mortem)
    for again in (remembering, forgetting):
        assert (again["cause"]["name"], again["cause"]["kind"]) == ("raw_payments", "unit_change")
        assert again["cause"]["since"] == repeat["since"] != first["cause"]["since"]
    assert remembering["queries"] < min(first["queries"], forgetting["queries"])
