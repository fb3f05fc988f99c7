"""Installed outside the checkout, with plain pip and no lock file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """Runs a program of a new, empty environment. Both ways of installing share it, and so their dependencies."""
    folder = tmp_path_factory.mktemp("elsewhere")
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "VIRTUAL"))
    }
    others = [part for part in os.environ["PATH"].split(os.pathsep) if not Path(part).is_relative_to(ROOT)]
    environment["PATH"] = os.pathsep.join(others)

    def run(program, *arguments):
        command = [folder / "env" / "bin" / program, *arguments]
        done = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
        return done.stdout

    run.folder = folder
    return run


def installed_files(run):
    listing = run("pip", "show", "--files", "upstream").partition("Files:")[2].split()
    return {name for name in listing if name.startswith("upstream/") and "__pycache__" not in name}


def test_the_demo_runs_from_the_wheel_and_a_git_url_installs_the_same(elsewhere):
    elsewhere("pip", "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
    elsewhere("pip", "install", "--no-compile", *(elsewhere.folder / "dist").glob("upstream-*.whl"))
    from_wheel = installed_files(elsewhere)
    assert not any(name.endswith(".duckdb") or "/target/" in name for name in from_wheel)
    story = json.loads(elsewhere("upstream", "demo", "--format", "json"))
    assert story["finished"]
    assert story["score_before"] < story["score_projected"] == story["score_measured"]

    elsewhere("pip", "uninstall", "--yes", "upstream")
    elsewhere("pip", "install", f"git+{ROOT.as_uri()}")
    assert installed_files(elsewhere) == from_wheel, "Are all files committed?"
    assert json.loads(elsewhere("upstream", "reset", "--format", "json"))["status"] == "reset"
