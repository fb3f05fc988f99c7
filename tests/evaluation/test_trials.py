from dataclasses import replace

import pytest

from tests.support.cli import run
from upstream.evaluation import bench as benches
from upstream.evaluation.marking import mark
from upstream.evaluation.mutations.business import Untouched
from upstream.evaluation.reach import AnswerInReach
from upstream.evaluation.subject import connect
from upstream.workspace import Workspace


@pytest.mark.slow
def test_a_trial_is_the_same_when_replayed_and_is_marked_by_table_and_column(bench, stage):
    first, again = bench.run("scale", 1), bench.run("scale", 1)
    assert replace(first, seconds=0) == replace(again, seconds=0)
    assert not list(stage.rglob("answer.yaml"))
    changed = bench.unbroken.node(first.mutation.table)
    assert mark(bench.report, first.mutation, changed)[0] == first.outcome == "right"
    assert mark(bench.report, first.mutation.model_copy(update={"column": "other"}), changed)[0] == "wrong"
    assert mark(bench.report, first.mutation, bench.unbroken.node("daily_margin"))[0] == "wrong"
    assert mark(bench.report, Untouched(table=changed.name), changed)[0] == "wrong"


def leave_a_file(folder):
    (folder / "fault.json").write_text("{}")


def leave_the_twin(folder):
    with connect(folder / "freight.duckdb") as db:
        db.execute("create table landing.shipments_unbroken as from landing.shipments")


def leave_a_report(folder):
    with Workspace(folder / "upstream.yaml") as workspace:
        workspace.state.put("reports", "earlier", {"cause": "shipments"})


@pytest.mark.slow
@pytest.mark.parametrize("leak", [leave_a_file, leave_the_twin, leave_a_report])
def test_a_trial_stops_if_anything_extra_is_within_the_investigators_reach(bench, monkeypatch, leak):
    copy_state = benches._copy_state
    monkeypatch.setattr(benches, "_copy_state", lambda home, folder: (copy_state(home, folder), leak(folder)))
    with pytest.raises(AnswerInReach):
        bench.run("scale", 1)


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["--family", "scael"], "Did you mean 'scale'"),
        (["--trial", "scale"], "such as scale-2"),
        (["nowhere"], "has no dbt_project.yml"),
    ],
)
def test_bad_arguments_name_their_cure(tmp_path, arguments, cure):
    assert cure in run(tmp_path, "eval", *arguments, expect=2).stderr
