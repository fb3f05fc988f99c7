"""The release gate's comment on a pull request."""

import json

from tests.support.cli import run, run_json
from tests.support.estates import table


def test_the_gate_keeps_one_comment_on_its_pull_request_even_from_a_fresh_state(box, stand_ins, monkeypatch):
    box.route(stand_ins.responses(comment_on_pull_requests=True))
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/analytics")
    monkeypatch.setenv("GITHUB_REF", "refs/pull/12/merge")
    stand_ins.comments += [{"on": "12", "body": "A review."}] * 150
    for score, code, decision in ((0.1, 1, "needs approval"), (0.9, 0, "proceed")):
        experiment = {"asset": table("orders"), "baseline": {"@task": 0.5}, "candidate": {"@task": score}}
        (box.folder / "scores.json").write_text(json.dumps(experiment))
        box.workspace.state.delete("outbox", box.workspace.state.keys("outbox"))
        notes = run_json(box.folder, "gate", "--experiment", "scores.json", expect=code)["notes"]
        assert "via a stand-in for GitHub" in notes[-1]
        (comment,) = stand_ins.comments[150:]
        assert f"Release gate: {decision}" in comment["body"]
        assert "@task" not in comment["body"]


def test_a_decision_that_comes_back_replaces_the_comment_again(box, stand_ins, monkeypatch):
    box.route(stand_ins.responses(comment_on_pull_requests=True))
    monkeypatch.setenv("UPSTREAM_PULL_REQUEST", "acme/analytics#12")
    for score, code, decision in ((0, 1, "blocked"), (1, 0, "proceed"), (0, 1, "blocked")):
        experiment = {"asset": table("orders"), "baseline": {"task": 1}, "candidate": {"task": score}}
        (box.folder / "scores.json").write_text(json.dumps(experiment))
        run(box.folder, "gate", "--experiment", "scores.json", expect=code)
        (comment,) = stand_ins.comments
        assert f"Release gate: {decision}" in comment["body"]
