import pytest

from tests.support.console import console_on


@pytest.fixture
def children(box):
    """Three tables whose owner follows from lineage."""
    box.demand(require_owner=True)
    return box.unowned_children(3)


@pytest.fixture
def plan(box, children):
    return box.plan()


@pytest.fixture
def console(box, plan):
    with console_on(box.folder) as served:
        yield served
