"""The demo estate, built and synced once for a whole test run.

from tests.support.demo import demo  # noqa: F401

def test_something(demo):  # A folder of its own, free to change.
"""

import os
import shutil

import pytest
from filelock import FileLock

from upstream import demo as estate


def built_once(tmp_path_factory, name, build):
    """The folder that `build(folder)` filled, shared by all xdist workers. Do not change it."""
    run = tmp_path_factory.getbasetemp()
    shared = run.parent if "PYTEST_XDIST_WORKER" in os.environ else run
    folder, finished = shared / name, shared / f"{name}.finished"
    with FileLock(shared / f"{name}.lock"):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            finished.touch()
    return folder


def copy_of_demo(tmp_path_factory):
    """For a fixture of wider scope than `demo`."""
    seeded = built_once(tmp_path_factory, "seeded-demo", lambda folder: estate.seed(estate.create(folder)))
    return shutil.copytree(seeded, tmp_path_factory.mktemp("demo") / "estate")


@pytest.fixture
def demo(tmp_path_factory):
    return copy_of_demo(tmp_path_factory)
