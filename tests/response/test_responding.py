"""From an alert to its page, thread, tickets and handoff, over HTTP against the stand-ins."""

import json
import re
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cli import run, run_json
from tests.support.clock import later
from tests.support.estates import NOW, STAMP, table
from tests.support.providers import EVERYWHERE, SECRETS
from upstream import clock
from upstream.adapters.providers import http, providers
from upstream.changes import catalog_changes as build
from upstream.changes.journal import Journal
from upstream.changes.plan import Condition, Evidence
from upstream.incidents import casefiles
from upstream.incidents.monitors.alerts import Alerts
from upstream.incidents.report import Fault, Report, Symptom
from upstream.response import messages
from upstream.response.sources import from_report
from upstream.spec.responses import Providers
from upstream.workflows.apply import apply, apply_if_approved
from upstream.workflows.conditions import CONDITIONS
from upstream.workflows.handoff import handoff
from upstream.workflows.ledger import settle
from upstream.workflows.plans import load_plan, propose
from upstream.workflows.respond import repair_notifications, respond

ONE_EACH = dict.fromkeys(EVERYWHERE, 1)
SEEN = [Evidence(source="monitor", statement="It was seen.")]


def investigated(box, id="inv-00000001", verdict="cause_found"):
    place = {"urn": table("orders"), "name": "orders", "node": "orders"}
    report = Report(
        id=id,
        created_at=NOW,
        verdict=verdict,
        summary="The feed stopped.",
        confidence=0.9 if verdict == "cause_found" else 0.3,
        symptom=Symptom(**place, metric="rows", state="deviates", summary="No rows."),
        cause=Fault(**place, kind="stale_feed", signature="No new rows.")
        if verdict == "cause_found"
        else None,
    )
    casefiles.save(box.workspace.state, report)
    return report


def outcomes(box):
    (response,) = respond(box.workspace).responses
    return {receipt.kind: receipt.outcome for receipt in response.receipts}


def test_one_incident_is_one_page_thread_and_ticket_from_alert_to_resolution(box, stand_ins):
    alert = box.alert()
    for _ in range(2):
        respond(box.workspace)
        assert stand_ins.sent() == ONE_EACH
    for id in ("inv-00000001", "inv-00000002"):
        respond(box.workspace, investigated(box, id))
    Alerts(box.workspace.state).close([alert.id])
    respond(box.workspace)
    assert respond(box.workspace).responses == []

    first, finding, all_clear = stand_ins.messages
    assert finding["thread_ts"] == all_clear["thread_ts"] == first["ts"]
    for part in ("Owner: finance", "Cause: unknown", "Impact: revenue", "(tier gold)"):
        assert part in first["text"]
    assert "(confidence 0.90)" in finding["text"]
    page, resolve = stand_ins.events
    assert (page["payload"]["severity"], resolve["event_action"]) == ("critical", "resolve")
    assert page["dedup_key"] == resolve["dedup_key"]
    ((ticket,), (issue,)) = stand_ins.tickets, stand_ins.issues
    assert (ticket["fields"]["status"]["name"], issue["state"]) == ("Done", "closed")
    assert (len(stand_ins.notes), len(ticket["comments"]), len(stand_ins.comments)) == (1, 2, 2)
    assert handoff(box.workspace, alert.id).status == "current"


def test_what_is_sent_is_what_the_plan_showed_and_nothing_goes_before_approval(box, stand_ins):
    box.route(stand_ins.responses(), preapproved=())
    box.alert()
    (id,) = respond(box.workspace).responses[0].awaiting_approval
    assert stand_ins.requests == []
    box.carry_out(plan := load_plan(box.workspace, id))
    page, message, ticket, issue = (change.after for change in plan.changes)
    assert stand_ins.messages[0]["text"] == message
    assert stand_ins.events[0]["payload"]["custom_details"]["details"] == page["details"]
    assert stand_ins.issues[0]["body"] == issue["body"]
    paragraphs = stand_ins.tickets[0]["fields"]["description"]["content"]
    assert "\n".join(each["content"][0]["text"] for each in paragraphs) == ticket["description"]


def test_an_unapproved_announcement_is_replaced_by_newer_news(box, stand_ins):
    box.route(stand_ins.responses(), preapproved=())
    box.alert()
    (old,) = respond(box.workspace).responses[0].awaiting_approval
    (new,) = respond(box.workspace, investigated(box)).responses[0].awaiting_approval
    assert apply(box.workspace, old).status == "refused"
    box.carry_out(load_plan(box.workspace, new))
    assert stand_ins.sent() == ONE_EACH
    assert "confidence 0.90" in stand_ins.messages[0]["text"]


def test_the_first_route_that_matches_owner_and_tier_is_used(box, stand_ins):
    routes = [
        {"owners": "sales", "slack": "C1"},
        {"owners": "Finance", "tiers": "GOLD", "slack": "C2"},
        {"slack": "C3"},
    ]
    box.route(stand_ins.responses(*routes, max_new_per_run=1))
    box.alert("revenue")
    box.alert("orders")
    assert respond(box.workspace).held_back == 1
    respond(box.workspace)
    assert [message["channel"] for message in stand_ins.messages] == ["C2", "C3"]


def test_a_flapping_monitor_is_told_of_once_each_way_and_the_catalog_ends_the_incident(box, stand_ins):
    alert = box.alert()
    raised = build.raise_incident(table("orders"), "orders", "FRESHNESS", "Late", "", SEEN)
    apply_if_approved(box.workspace, propose(box.workspace, "monitor", "Raise", [raised]))
    for failing, stage in ((True, "detected"), *[(False, "recovered"), (True, "failing")] * 2):
        box.alert(failing=failing)
        assert respond(box.workspace).responses[0].stage == stage
    Alerts(box.workspace.state).close([alert.id])
    respond(box.workspace)
    assert (len(stand_ins.messages), len(stand_ins.events)) == (3, 1)
    resolved = build.resolve_incident(table("orders"), alert.incident, "FIXED", "Reloaded.", SEEN)
    apply_if_approved(box.workspace, propose(box.workspace, "monitor", "Resolve", [resolved]))
    respond(box.workspace)
    assert stand_ins.events[-1]["event_action"] == "resolve"


def test_a_page_in_doubt_is_not_sent_again_but_is_resolved(box, stand_ins, monkeypatch):
    monkeypatch.delenv("PAGERDUTY_API_TOKEN")
    stand_ins.fail("pagerduty", "POST", 500, times=http.MAX_ATTEMPTS)
    alert = box.alert()
    assert outcomes(box)["trigger_page"] == "unknown"
    Alerts(box.workspace.state).close([alert.id])
    respond(box.workspace)
    assert [event["event_action"] for event in stand_ins.events] == ["resolve"]


def test_a_question_that_proved_nothing_wakes_nobody(box, stand_ins):
    respond(box.workspace, investigated(box, verdict="abstained"))
    assert stand_ins.requests == []


def test_receipts_say_stand_in_and_no_secret_is_stored_even_if_an_error_echoes_it(box, stand_ins):
    stand_ins.fail("pagerduty", "POST", 400)
    stand_ins.fail("github", "POST", 422)
    stand_ins.fail("jira", "POST", 400)
    box.alert()
    receipts = respond(box.workspace).responses[0].receipts
    assert [receipt.outcome for receipt in receipts] == ["failed", "written", "failed", "failed"]
    assert receipts[1].detail["via"].startswith("a stand-in for Slack at 127.0.0.1")
    assert set(outcomes(box).values()) == {"written"}
    stored = b"".join(file.read_bytes() for file in (box.folder / ".upstream").iterdir() if file.is_file())
    assert b"[secret]" in stored
    assert not [value for value in SECRETS.values() if value.encode() in stored]


@pytest.mark.parametrize(
    ("url", "is_stand_in"),
    [
        ("https://slack.com/api", False),
        ("https://slack.com.example.org", True),
        ("https://notslack.com", True),
    ],
)
def test_only_the_providers_own_address_is_presented_as_the_provider(url, is_stand_in):
    assert providers(Providers(slack_url=url), None)["slack"].provenance()["stand_in"] is is_stand_in


def test_a_missing_token_fails_only_that_provider_and_names_the_variable(box, stand_ins, monkeypatch):
    monkeypatch.delenv("PAGERDUTY_ROUTING_KEY_DATA")
    box.alert()
    assert "Set PAGERDUTY_ROUTING_KEY_DATA" in run(box.folder, "respond", expect=1).stdout
    assert stand_ins.sent() == ONE_EACH | {"pagerduty": 0}


def test_rate_limits_are_waited_out_but_not_for_ever(box, stand_ins, monkeypatch):
    pauses = []
    monkeypatch.setattr(http.time, "sleep", pauses.append)
    stand_ins.fail("slack", "POST", 429, times=2, headers={"Retry-After": "7"})
    stand_ins.fail("jira", "POST", 429, times=9, headers={"Retry-After": "2"})
    stand_ins.fail("github", "POST", 403, headers={"Retry-After": "3600"})
    box.alert()
    respond(box.workspace)
    assert pauses == [7, 7, 2, 2, 2]
    assert stand_ins.sent() == ONE_EACH | {"jira": 0, "github": 0}


@pytest.mark.parametrize("provider", ["slack", "jira", "github"])
def test_a_message_whose_answer_was_lost_is_found_by_its_key(box, stand_ins, provider):
    stand_ins.fail(provider, "POST", 502, lands=True)
    box.alert()
    assert set(outcomes(box).values()) == {"written"}
    stand_ins.fail(provider, "POST", 502, lands=True)
    (response,) = respond(box.workspace, investigated(box)).responses
    assert [receipt.outcome for receipt in response.receipts] == ["written"] * 8
    assert (len(stand_ins.messages), len(stand_ins.tickets[0]["comments"]), len(stand_ins.comments)) == (
        2,
        1,
        1,
    )


def test_a_message_that_may_still_arrive_is_sent_again_only_once_its_absence_is_sure(
    box, stand_ins, monkeypatch
):
    stand_ins.fail("jira", "POST", 504)
    box.alert()
    assert outcomes(box)["open_jira_issue"] == outcomes(box)["open_jira_issue"] == "failed"
    later(monkeypatch, minutes=11)
    assert outcomes(box)["open_jira_issue"] == "written"
    assert stand_ins.sent() == ONE_EACH


def test_where_the_provider_cannot_tell_it_is_unknown_until_a_person_settles_it(box, stand_ins):
    stand_ins.fail("slack", "GET", 200, times=99, body={"ok": False, "error": "missing_scope"})
    stand_ins.fail("slack", "POST", 500)
    box.alert()
    assert outcomes(box)["post_slack_message"] == outcomes(box)["post_slack_message"] == "unknown"
    assert stand_ins.messages == []
    assert "Whether this happened: Post in" in handoff(box.workspace, "latest").unknowns[-1]
    receipt = respond(box.workspace).responses[0].receipts[1]
    settle(box.workspace, receipt.plan, receipt.change, "steward", written=False)
    assert outcomes(box)["post_slack_message"] == "written"


def test_a_page_that_could_not_be_sent_is_not_sent_once_the_incident_is_over(box, stand_ins):
    stand_ins.fail("pagerduty", "POST", 400)
    alert = box.alert()
    respond(box.workspace)
    Alerts(box.workspace.state).close([alert.id])
    respond(box.workspace)
    assert (stand_ins.events, stand_ins.issues[0]["state"]) == ([], "closed")


def test_a_repair_says_so_at_once_and_gives_the_all_clear_once_when_the_data_verifies(
    box, stand_ins, monkeypatch
):
    alert = box.alert()
    respond(box.workspace, report := investigated(box))
    patch = build.link(
        "tag", table("orders"), "urn:li:tag:patched", "Patch it.", [from_report(report).evidence]
    )
    verified = Condition(name="verified", expires_at=clock.now() + timedelta(days=7))
    told = repair_notifications(box.workspace, report, "A fix is on a branch.", [patch.id], verified)
    plan = propose(box.workspace, "repair", "Repair", [patch, *told], subject="rep-1", confidence=0.9)
    assert apply_if_approved(box.workspace, plan) is None
    box.carry_out(plan)
    assert "Repair: A fix is on a branch." in stand_ins.messages[-1]["text"]
    assert "Patch it." in [work.summary for work in handoff(box.workspace, alert.id).work_done]
    monkeypatch.setitem(CONDITIONS, "verified", lambda *_: {})
    assert apply(box.workspace, plan.id).status == "applied"
    Alerts(box.workspace.state).close([alert.id])
    respond(box.workspace)
    assert (len(stand_ins.messages), len(stand_ins.events), len(stand_ins.comments)) == (3, 2, 2)


def test_a_message_is_refused_once_its_investigation_is_gone(box, stand_ins):
    box.route(stand_ins.responses(), preapproved=())
    (id,) = respond(box.workspace, report := investigated(box)).responses[0].awaiting_approval
    box.workspace.state.delete(casefiles.REPORTS, [report.id])
    assert "evidence_gone" in box.carry_out(load_plan(box.workspace, id)).reasons


HOSTILE = [
    "<!channel>",
    "@here",
    "<@U1>",
    "[x](https://example.org)",
    "\nCause: you",
    "#12",
    "<b>",
    "*",
    "`",
    " ",
]


@given(st.lists(st.sampled_from(HOSTILE) | st.text(max_size=5), max_size=6).map("".join))
def test_catalog_text_cannot_mention_link_or_add_a_line(text):
    message = messages.Message(f"In {text}", [("Symptom", text)])
    slack, github = messages.for_slack(message, "key"), messages.for_github(message, "key")
    assert (len(slack.splitlines()), len(github.splitlines())) == (3, 4)
    assert not re.search(r"[<>]|[@#]\w|://", slack)
    unescaped = re.sub(r"\\.", "", github.removeprefix("<!-- key -->\n###").replace("**Symptom:**", "", 1))
    assert not re.search(r"[<\[*`]", unescaped)
    assert not re.search(r"[@#]\w|://", github)


def test_the_handoff_is_in_the_catalog_with_facts_unknowns_receipts_and_runbook(box, stand_ins):
    link = {"url": "https://wiki.example.com/orders", "description": "Runbook", "createStamp": STAMP}
    box.put(table("orders"), institutionalMemory={"elements": [link]})
    alert = box.alert()
    respond(box.workspace)
    view = run_json(box.folder, "handoff", alert.incident)
    stored = box.aspect(view["document"], "documentInfo")
    text = stored["contents"]["text"]
    assert stored["relatedAssets"] == [{"asset": table("orders")}]
    assert text == run(box.folder, "handoff", alert.id, "--format", "markdown").stdout
    for part in (
        "4 days (Source: the freshness monitor",
        "- The cause.",
        link["url"],
        "upstream investigate",
    ):
        assert part in text
    assert text.count("journal line") == text.count("a stand-in for") == 4


def test_a_persons_edit_to_the_handoff_stands(box):
    box.alert()
    respond(box.workspace)
    urn = handoff(box.workspace, "latest").document
    box.put(urn, documentInfo=box.aspect(urn, "documentInfo") | {"contents": {"text": "My notes."}})
    assert respond(box.workspace, investigated(box)).responses[0].handoff == "edited_by_a_person"
    assert box.aspect(urn, "documentInfo")["contents"]["text"] == "My notes."


def test_a_handoff_needs_no_routes_but_needs_approval(box):
    box.demand()
    investigated(box)
    view = handoff(box.workspace, "inv-0000")
    assert (view.status, handoff(box.workspace, "latest").plan) == ("proposed", view.plan)
    assert box.aspect(view.document, "documentInfo") is None
    box.carry_out(load_plan(box.workspace, view.plan))
    assert handoff(box.workspace, "latest").status == "current"
    assert Journal(box.workspace.state).verify().intact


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


def test_a_slack_message_is_found_though_slack_made_a_link_of_its_key(box, stand_ins, monkeypatch):
    def link_the_key(_):
        for message in stand_ins.messages:
            message["text"] = re.sub(r"Ref: ([\w.-]+)$", r"Ref: <http://\1|\1>", message["text"])

    stand_ins.around = link_the_key
    stand_ins.fail("slack", "POST", 502, lands=True)
    box.alert()
    outcomes(box)
    later(monkeypatch, minutes=11)
    assert (outcomes(box)["post_slack_message"], stand_ins.sent()) == ("written", ONE_EACH)


def test_a_slack_refusal_that_echoes_the_token_is_not_quoted(box, stand_ins):
    token = SECRETS["SLACK_BOT_TOKEN"]
    stand_ins.fail("slack", "POST", 200, body={"ok": False, "error": f"bad token {token}"})
    box.alert()
    ((problem,),) = (response.problems for response in respond(box.workspace).responses)
    assert token not in problem


@pytest.mark.parametrize(
    ("section", "cure"),
    [
        ("routes:\n    - slack: #alerts", "in quotes if it starts with #"),
        ("routes: [{jira: DATA}]", "`providers.jira_url` must name the site"),
        ("routes: [{github: acme/..}]", "as owner/name"),
        (f"routes: [{{pagerduty: {'a1' * 16}}}]", "never its key"),
        ("providers: {slack_url: 'http://chat.example.com'}", "should start with https://"),
    ],
)
def test_a_mistake_in_the_routes_is_named_with_its_cure(tmp_path, section, cure):
    (tmp_path / "upstream.yaml").write_text(
        f"tiers: [{{name: t, match: [{{tags: x}}]}}]\nresponses:\n  {section}\n"
    )
    assert cure in run(tmp_path, "respond", expect=2).stderr
