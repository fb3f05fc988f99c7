"""The whole way with dbt: repair, approve, merge, verify, and what the next fault meets."""

import pytest

from tests.repair.bakery import approve_and_apply, dbt, outcomes, sql
from tests.shadow.projects import git
from tests.support.cli import run, run_json
from upstream.workspace import Workspace

pytestmark = pytest.mark.slow

CLOSING = ("resolve_incident", "add_tag", "write_document")


def test_a_repair_is_merged_verified_guarded_and_remembered(root):
    found = run_json(root, "repair", "latest")
    assert found["proof"]["guard"]["without_repair"] == "fail"
    assert "--select ledger+" in found["backfill"][0]
    applied = approve_and_apply(root, plan := found["plan"])
    assert {applied[kind] for kind in ("commit_to_branch", "add_assertion", "add_contract")} == {"written"}
    assert {applied[kind] for kind in CLOSING} == {"waiting"}

    git(root, "merge", "--ff-only", found["branch"])
    assert outcomes(root, plan)["resolve_incident"] == "waiting"
    dbt(root, "build", "--full-refresh")
    assert sql(root, "from stg_sales order by 1") == sql(root, "from truth order by 1")
    closed = outcomes(root, plan)
    assert {closed[kind] for kind in CLOSING} == {"written"}
    with Workspace(root / "upstream.yaml") as workspace:
        [(_, incident)] = workspace.catalog.scan("incident", ["incidentInfo"])
        [(_, document)] = workspace.catalog.scan("document", ["documentInfo"])
    assert incident["incidentInfo"]["status"]["stage"] == "FIXED"
    text = document["documentInfo"]["contents"]["text"]
    assert "is within its baseline" in text
    assert "${" not in text

    def assertions():
        checks = run_json(root, "monitor", "--accept", expect=0)["checks"]
        return {c["table"]: c["status"] for c in checks if c["monitor"] == "assertion"}

    assert assertions() == {"sales": "passed", "stg_sales": "passed"}
    sql(
        root,
        "update till.sales set price = price * 100 where shop = 'harbour' and sold_at::date = '2021-03-30'",
    )
    assert assertions() == {"sales": "failed", "stg_sales": "failed"}
    with pytest.raises(AssertionError, match="upstream_stg_sales_price_unit_change"):
        dbt(root, "test")

    source = next(c["urn"] for c in run_json(root, "show", plan)["changes"] if c["kind"] == "add_tag")
    assert "named in 1 post-mortem" in run(root, "explain", source).stdout

    import great_expectations as gx

    for asset in ("stg_sales", "till.sales"):
        name = next(c["urn"] for c in run_json(root, "show", plan)["changes"] if f"{asset},PROD" in c["urn"])
        assert len(gx.ExpectationSuite(**run_json(root, "suite", name)).expectations) == 1


def test_conformance_fixes_come_as_a_yaml_patch_that_dbt_builds(root):
    assert "upstream plan --source" in run(root, "plan").stdout
    plan = run_json(root, "plan", "--source")
    assert run_json(root, "plan", "--source")["id"] == plan["id"]
    assert approve_and_apply(root, plan["id"]) == {"commit_to_branch": "written"}
    git(root, "merge", "--ff-only", plan["changes"][0]["slot"]["target"])
    assert {line.split()[1] for line in git(root, "diff", "--numstat", "HEAD^").splitlines()} == {"0"}
    assert "enforced: true" in (root / "models/takings.yml").read_text()
    dbt(root, "build")
    assert "lack nothing" in run(root, "plan", "--source", expect=2).stderr
