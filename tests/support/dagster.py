"""An estate's Dagster definitions on a real instance: in this process, or behind `upstream ui`."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qs, urlsplit

import dagster as dg
import yaml

from upstream.defs import build_definitions
from upstream.defs.instance import open_instance, sole_use


class Deployment:
    def __init__(self, definitions, instance):
        self.definitions = definitions
        self.instance = instance

    def run(self, job, config=None, tags=None, **options):
        return self.definitions.resolve_job_def(job).execute_in_process(
            config, instance=self.instance, raise_on_error=False, tags=tags, **options
        )

    def tick(self, sensor="upstream_approvals"):
        with dg.build_sensor_context(self.instance, definitions=self.definitions) as context:
            return self.definitions.resolve_sensor_def(sensor).evaluate_tick(context)

    def launch(self, request, job="upstream_apply"):
        return self.run(job, dict(request.run_config), dict(request.tags))


@cache
def _blank_state():
    """Copying an instance's databases is much quicker than making them."""
    folder = TemporaryDirectory()
    with sole_use(Path(folder.name)) as home, open_instance(home) as instance:
        instance.get_runs()
        instance.all_asset_keys()
    return folder


@contextmanager
def deployed(folder, definitions=None, **options):
    shutil.copytree(_blank_state().name, folder / ".upstream", dirs_exist_ok=True)
    with sole_use(folder / ".upstream") as home, open_instance(home) as instance:
        yield Deployment(definitions or build_definitions(folder / "upstream.yaml", **options), instance)


def failure(result):
    """What the run's page says went wrong."""
    [event] = result.get_step_failure_events()
    return event.step_failure_data.user_failure_data.description


def metadata(result, asset):
    [event] = [e for e in result.get_asset_materialization_events() if e.asset_key.to_user_string() == asset]
    return {name: entry.value for name, entry in event.materialization.metadata.items()}


def prefilled(link):
    return yaml.safe_load(parse_qs(urlsplit(link).query)["config"][0])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def ui(folder, *arguments):
    """Runs `upstream ui` in `folder`, and yields its process and its URL."""
    port = free_port()
    command = [sys.executable, "-m", "upstream.cli", "ui", "--port", str(port), *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            assert url in process.stdout.readline()
            yield process, url
        finally:
            process.terminate()


def eventually(probe, seconds=240):
    """The first true answer of `probe`."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, f"Still not so after {seconds} s."
        time.sleep(0.5)
    return answer
