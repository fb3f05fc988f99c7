"""DataHub's own command line against `catalog serve`."""

import json

import pytest

from tests.support.cli import run, run_json
from tests.support.server import stock_datahub

pytestmark = pytest.mark.slow


def ingest(served, folder, path):
    recipe = {
        "source": {"type": "file", "config": {"path": str(path)}},
        "sink": {"type": "datahub-rest", "config": {"server": served.url}},
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    stock_datahub(served.url, folder, "ingest", "-c", "recipe.yaml")


def contents(catalog):
    return {(each["entityUrn"], each["aspectName"]): each["aspect"]["json"] for each in catalog.records()}


def test_ingest_loads_the_showcase_and_get_and_timeline_read_it(served, embedded, tmp_path, shared_data):
    files = sorted(shared_data.glob("showcase-ecommerce/0*.json"))
    for path in files:
        ingest(served, tmp_path, path)
    run(tmp_path, "catalog", "import", *files)
    imported, ingested = contents(embedded), contents(served.store)
    # The values differ a little, because the stock client drops the fields that it does not know.
    assert imported.keys() <= ingested.keys()
    score = "score", "--spec", shared_data / "specs" / "showcase.yaml", "--home", ".upstream"
    over_http = run_json(tmp_path, *score, "--catalog", served.url)
    assert (over_http["assets"], over_http["passed"], over_http["checks"]) == (54, 63, 153)
    assert over_http["violations"] == run_json(tmp_path, *score)["violations"]

    urn = next(urn for urn, aspect in imported if aspect == "schemaMetadata")
    schema = ingested[urn, "schemaMetadata"]
    for selection in ([], ["--aspect", "schemaMetadata"]):
        assert (
            json.loads(stock_datahub(served.url, tmp_path, "get", "--urn", urn, *selection))["schemaMetadata"]
            == schema
        )
    timeline = stock_datahub(served.url, tmp_path, "timeline", "--urn", urn, "-c", "technical_schema")
    assert timeline.count("ADD TECHNICAL_SCHEMA") == len(schema["fields"])


@pytest.mark.parametrize("name", ["bootstrap_mce", "dbt_test_target_platform_primary_siblings_golden"])
def test_ingest_loads_snapshots_and_patches(served, embedded, tmp_path, shared_data, name):
    path = shared_data / "datahub-files" / f"{name}.json"
    ingest(served, tmp_path, path)
    run(tmp_path, "catalog", "import", path)
    assert contents(embedded).keys() <= contents(served.store).keys()
