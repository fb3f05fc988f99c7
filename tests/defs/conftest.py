import pytest

from tests.support.dagster import deployed
from tests.support.estates import Sandbox


@pytest.fixture
def estate(tmp_path):
    """A catalog with no dbt project, in which two tables lack an owner that lineage gives."""
    sandbox = Sandbox(tmp_path)
    sandbox.demand(require_owner=True)
    sandbox.children = sandbox.unowned_children(2)
    yield sandbox
    sandbox.close()


@pytest.fixture
def dagster(estate):
    with deployed(estate.folder) as deployment:
        yield deployment
