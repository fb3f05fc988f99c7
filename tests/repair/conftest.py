import pytest

from tests.repair import bakery
from tests.support.demo import built_once


@pytest.fixture
def root(tmp_path_factory, tmp_path):
    """The bakery's dbt project, with a proven unit change."""
    return bakery.copy(built_once(tmp_path_factory, "bakery", bakery.build_broken), tmp_path / "repository")
