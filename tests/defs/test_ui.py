"""`upstream ui`, in a real browser."""

import os
import signal
import socket

import dagster as dg
import pytest

from tests.support.browser import page  # noqa: F401
from tests.support.cli import run
from tests.support.dagster import deployed, eventually, ui
from upstream.changes.entries import Receipt
from upstream.changes.journal import Journal
from upstream.defs.instance import dagster_home, open_instance


def test_a_port_in_use_is_named(estate):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in run(estate.folder, "ui", "--port", taken.getsockname()[1], expect=2).stderr


@pytest.fixture
def planned(estate):
    with deployed(estate.folder) as dagster:
        dagster.run("upstream_nightly")


def worker_of(instance, run_id):
    """The id of the run's process, once its step has begun."""
    started = instance.all_logs(run_id, dg.DagsterEventType.STEP_START)
    return started and started[0].dagster_event.pid


@pytest.mark.slow
@pytest.mark.usefixtures("planned")
def test_a_plan_approved_in_the_browser_is_applied_once_though_its_first_run_is_killed(estate, page):  # noqa: F811
    def applies(*statuses):
        return instance.get_runs(dg.RunsFilter(job_name="upstream_apply", statuses=statuses or None))

    state = estate.workspace.state
    with ui(estate.folder) as (process, url), open_instance(dagster_home(estate.workspace.home)) as instance:
        page.goto(f"{url}/assets/upstream/plan")
        link = page.locator("a[href*='upstream_approve']").first.get_attribute("href")
        page.goto(url + link)
        page.locator(".CodeMirror-line", has_text="by:").first.click()
        page.keyboard.press("End")
        page.keyboard.type(" steward")
        # Holding the writer's lock keeps the first run alive for long enough to kill it.
        with state.lock("apply", 10):
            page.locator("button:enabled", has_text="Launch Run").click()
            [first] = eventually(applies)
            os.kill(eventually(lambda: worker_of(instance, first.run_id)), signal.SIGKILL)
            eventually(lambda: applies(dg.DagsterRunStatus.FAILURE))
        [second] = eventually(lambda: applies(dg.DagsterRunStatus.SUCCESS))

        page.goto(f"{url}/runs/{second.run_id}")
        page.get_by_text("2 written").first.wait_for()
        assert second.tags["dagster/sensor_name"] == "upstream_approvals"
        assert len(applies()) == 2
        receipts = Journal(state).of_type(Receipt)
        assert [(each.outcome, each.approved_by) for each in receipts] == [
            ("written", ("steward (claimed)",))
        ] * 2

        process.terminate()
        assert process.wait(60) == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))
