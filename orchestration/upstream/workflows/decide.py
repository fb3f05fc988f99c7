"""Approving and rejecting plans, and trying one against the gate."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import ValidationError

from upstream import clock
from upstream.changes.entries import Attestation, Rejection
from upstream.changes.history import History
from upstream.changes.journal import Journal
from upstream.changes.plan import Plan, is_intact
from upstream.changes.policy import REASONS, Decision, authorize
from upstream.errors import BadInput, did_you_mean
from upstream.serial import Json
from upstream.workflows.plans import approval_expiry, history_of, load_plan
from upstream.workflows.projection import expect, is_scored, project
from upstream.workflows.score import scorecard
from upstream.workspace import Workspace

MAX_NAME = 200

EXPLANATIONS = REASONS | {
    "fingerprint_mismatch": "The fingerprint is not this plan's. `upstream show` prints the plan with its own.",
    "rejected": "Someone rejected these changes. Leave them out with --only, or overrule with --reconsider.",
    "nothing_to_approve": "The plan has no changes that are still open.",
    "already_applied": "These changes were already carried out. `upstream undo` plans their reverse.",
}


@dataclass
class Ruling:
    plan: str
    status: Literal["approved", "rejected", "refused"]
    by: str
    changes: list[str] = field(default_factory=list)
    score_projected: float | None = None
    expires_at: datetime | None = None
    reasons: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)


@dataclass
class Trial:
    authorized: bool
    reasons: list[str]
    messages: list[str]
    changes: list[str]
    """Those that an apply would write."""


def approve(
    workspace: Workspace,
    plan_name: str,
    fingerprint: str,
    by: str,
    only: Collection[str] | None = None,
    *,
    note: str = "",
    reconsider: bool = False,
) -> Ruling:
    """Attests the plan, or `only` some changes with those that they need. Adds to earlier approvals."""
    plan, by = load_plan(workspace, plan_name), decider(by)
    history = history_of(workspace, plan.id)
    rejected = set() if reconsider else set(history.rejected)
    named = [c.id for c in plan.changes if c.id not in rejected] if only is None else _known(plan, only)
    chosen = [change.id for change in plan.select(named)]
    against = {
        "fingerprint_mismatch": fingerprint.strip().lower() != plan.fingerprint
        or not is_intact(plan.model_dump(mode="json")),
        "rejected": bool(rejected) and (not chosen or not rejected.isdisjoint(chosen)),
        "nothing_to_approve": not plan.changes,
    }
    if reasons := [code for code, holds in against.items() if holds]:
        return _refusal(plan, by, reasons)
    attestation = Attestation(
        plan=plan.id,
        fingerprint=plan.fingerprint,
        changes=tuple(chosen),
        by=by,
        note=note,
        expires_at=approval_expiry(workspace),
        score_projected=_projection(workspace, plan, history, {*chosen, *history.approvals}),
    )
    Journal(workspace.state).append([attestation])
    return Ruling(plan.id, "approved", by, chosen, attestation.score_projected, attestation.expires_at)


def reject(
    workspace: Workspace, plan_name: str, by: str, only: Collection[str] | None = None, *, note: str = ""
) -> Ruling:
    """Rejects the changes not yet carried out, or `only` some and those that need them."""
    plan, by = load_plan(workspace, plan_name), decider(by)
    # Under the writer's lock, a rejection comes wholly before an apply or after it.
    with workspace.state.lock("apply", workspace.LOCK_WAIT_SECONDS):
        history = history_of(workspace, plan.id)
        named = plan.changes if only is None else plan.dependants(_known(plan, only))
        changes = {
            change.id: change.evidence_digest() for change in named if not history.is_settled(change.id)
        }
        if named and not changes:
            return _refusal(plan, by, ["already_applied"])
        Journal(workspace.state).append([Rejection(plan=plan.id, changes=changes, by=by, note=note)])
    still_approved = history.approvals.keys() - changes.keys()
    projected = _projection(workspace, plan, history, still_approved) if still_approved else plan.score_before
    return Ruling(plan.id, "rejected", by, list(changes), projected)


def decision_on(workspace: Workspace, plan: Plan, history: History) -> Decision:
    """Gathers the facts that the gate judges by."""
    return authorize(plan, history, workspace.spec, workspace.catalog.identity, clock.now())


def check(workspace: Workspace, document: Json) -> Trial:
    """Tries a plan's JSON against the gate. Nothing is written, not even to the journal."""
    try:
        plan = Plan.model_validate(document)
    except ValidationError:
        reasons, changes = ["fingerprint_mismatch", "not_approved"], []
    else:
        decision = decision_on(workspace, plan, history_of(workspace, plan.id))
        reasons, changes = decision.reasons, [change.id for change in decision.changes]
        # Reading forgives some edits, such as a number put in quotes. The fingerprint does not.
        if decision.authorized and not is_intact(document):
            reasons, changes = ["fingerprint_mismatch"], []
    return Trial(not reasons, reasons, [REASONS[code] for code in reasons], changes)


def _projection(
    workspace: Workspace, plan: Plan, history: History, approved: Collection[str]
) -> float | None:
    whole = len(approved) == len(plan.changes)
    if not is_scored(plan) or (whole and not history.attestations):
        return plan.score_projected
    card = scorecard(workspace)
    forecast = project(workspace, card, [c for c in plan.select(approved) if not history.is_settled(c.id)])
    expect(workspace, plan, card, forecast)
    return forecast.score


def _refusal(plan: Plan, by: str, reasons: list[str]) -> Ruling:
    return Ruling(plan.id, "refused", by, reasons=reasons, messages=[EXPLANATIONS[code] for code in reasons])


def _known(plan: Plan, ids: Collection[str]) -> list[str]:
    known = {change.id for change in plan.changes}
    if not ids:
        raise BadInput("--only names no change. List change ids, or leave it out for the whole plan.")
    for id in ids:
        if id not in known:
            raise BadInput(
                f"Plan {plan.id} has no change {id!r}.{did_you_mean(id, known)} See `upstream show`."
            )
    return list(ids)


def decider(by: str) -> str:
    name = " ".join(by.split())
    if not name or len(name) > MAX_NAME:
        raise BadInput(f"Say who decides, in 1 to {MAX_NAME} characters, such as --by data-platform.")
    return name
