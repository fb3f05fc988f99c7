import pytest

from tests.incidents.clinic import Clinic


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)
