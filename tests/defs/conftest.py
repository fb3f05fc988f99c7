import pytest

from tests.support.dagster import deployed


@pytest.fixture
def estate(box):
    """A catalog with no dbt project, in which two tables lack an owner that lineage gives."""
    box.demand(require_owner=True)
    box.children = box.unowned_children(2)
    return box


@pytest.fixture
def dagster(estate):
    with deployed(estate.folder) as deployment:
        yield deployment
