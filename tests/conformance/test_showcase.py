"""DataHub's own sample estate, and the output of its ingestion sources."""

import shutil

import pytest

from tests.support.cli import run, run_json

FILES = (
    "bootstrap_mce",
    "dbt_test_target_platform_primary_siblings_golden",
    "mlflow_mcps_golden",
    "snowflake_golden",
)
EVERYTHING = """
tiers:
  - name: all
    match: [{entity_types: [dataset, dashboard, chart, dataJob, mlModel, container]}]
    requirements: {require_owner: true, require_description: true, require_glossary_term: true, require_domain: true,
      required_properties: [x], min_column_description_pct: 50, min_assertions: 1, require_schema_contract: true,
      required_assertion_scopes: [DATASET_COLUMN], freshness_sla_hours: 24, max_open_incident_hours: 4}
"""


def carry_out(folder, plan):
    run(folder, "approve", plan["id"], "--fingerprint", plan["fingerprint"], "--by", "steward")
    return run_json(folder, "apply", plan["id"])


@pytest.fixture
def showcase(tmp_path, shared_data):
    run(tmp_path, "catalog", "import", *sorted((shared_data / "showcase-ecommerce").glob("0*.json")))
    return tmp_path


def test_the_showcase_scores_improves_as_projected_and_comes_back(showcase, shared_data):
    shutil.copyfile(shared_data / "specs" / "showcase.yaml", showcase / "upstream.yaml")
    before = run_json(showcase, "score")
    assert (before["assets"], before["passed"], before["checks"]) == (54, 63, 153)
    assert [(t["name"], t["passed"], t["checks"]) for t in before["tiers"]] == [
        ("tier-1", 58, 60),
        ("reporting", 5, 45),
        ("raw", 0, 48),
    ]

    plan = run_json(showcase, "plan")
    applied = carry_out(showcase, plan)
    assert (
        before["score"]
        < plan["score_projected"]
        == applied["score_measured"]
        == run_json(showcase, "score")["score"]
    )
    assert applied["differences"] == []

    carry_out(showcase, run_json(showcase, "undo", plan["id"]))
    assert run_json(showcase, "score")["violations"] == before["violations"]


@pytest.mark.parametrize("name", FILES)
def test_each_sources_output_imports_scores_and_plans(tmp_path, shared_data, name):
    (tmp_path / "upstream.yaml").write_text(EVERYTHING)
    run(tmp_path, "catalog", "import", shared_data / "datahub-files" / f"{name}.json")
    assert 0 < run_json(tmp_path, "score")["score"] < 1
    plan = run_json(tmp_path, "plan")
    if plan["changes"]:
        assert carry_out(tmp_path, plan)["score_measured"] == plan["score_projected"]


def test_init_fits_a_spec_to_the_catalog_and_never_overwrites(showcase):
    assert run_json(showcase, "init")["tiers"] == ["critical", "modelled", "raw"]
    report = run_json(showcase, "score")
    assert (report["assets"], report["untiered"]) == (54, 0)
    assert all(tier["assets"] for tier in report["tiers"])
    assert "already" in run(showcase, "init", expect=2).stderr


def test_init_with_nothing_to_go_on_says_what_to_do(tmp_path):
    assert "catalog import" in run(tmp_path, "init", expect=2).stderr
    assert not (tmp_path / "upstream.yaml").exists()
