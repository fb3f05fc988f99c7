import pytest

from tests.support.estates import Sandbox


@pytest.fixture(autouse=True)
def keys(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("keys")
    monkeypatch.setenv("UPSTREAM_KEYS", str(folder))
    return folder


@pytest.fixture
def box(tmp_path):
    sandbox = Sandbox(tmp_path)
    sandbox.demand(require_owner=True)
    yield sandbox
    sandbox.close()
