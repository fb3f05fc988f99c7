"""The gate in front of every write: a pure function that fails closed and gives all its reasons."""

from dataclasses import dataclass
from datetime import datetime

from upstream.changes.catalog_changes import STANDING_KINDS
from upstream.changes.entries import Attestation
from upstream.changes.history import History
from upstream.changes.plan import Change, Plan, is_intact
from upstream.spec import Spec

REASONS = {
    "fingerprint_mismatch": "The plan is not the one that its fingerprint stands for.",
    "not_approved": "Nobody has approved this exact plan. Run `upstream approve`.",
    "approval_expired": "Its approval has expired. Approve it again, or make a new plan.",
    "approval_revoked": "It was rejected, which withdraws any earlier approval.",
    "observe_only": "The spec says `actuation: observe`, which never writes.",
    "wrong_catalog": "It was made for another catalog.",
    "spec_changed": "The spec has changed since it was made. Run `upstream plan` again.",
    "already_applied": "It was applied before, so nothing was written.",
}


@dataclass(frozen=True)
class Decision:
    reasons: list[str]
    changes: list[Change]
    """Those that may be written: none, if there is any reason against."""

    @property
    def authorized(self) -> bool:
        return not self.reasons


def authorize(plan: Plan, history: History, spec: Spec, catalog: str, now: datetime) -> Decision:
    intact = is_intact(plan.model_dump(mode="json"))
    approvals = {
        change.id: [each for each in history.approvals.get(change.id, ()) if _binds(each, plan, change, spec)]
        for change in plan.changes
    }
    chosen = [change for change in plan.changes if intact and approvals[change.id]]
    lapsed = [
        change
        for change in chosen
        if not history.is_settled(change.id) and not _in_time(change, approvals[change.id], history, now)
    ]
    against = {
        "fingerprint_mismatch": not intact,
        "not_approved": not chosen or any(not approvals.get(id) for change in chosen for id in change.needs),
        "approval_expired": bool(lapsed),
        "approval_revoked": not chosen and bool(history.rejected),
        "observe_only": spec.policies.actuation == "observe",
        "wrong_catalog": plan.catalog != catalog,
        # Other plans do not follow from the spec's requirements, and some wait for days.
        "spec_changed": plan.purpose == "conformance" and plan.spec != spec.digest(),
    }
    reasons = [code for code, holds in against.items() if holds]
    return Decision(reasons, [] if reasons else chosen)


def is_preapproved(plan: Plan, change: Change, spec: Spec) -> bool:
    """An undo always needs its own approval."""
    return plan.purpose != "undo" and any(
        change.kind in STANDING_KINDS[word] for word in spec.policies.preapproved
    )


def _binds(attestation: Attestation, plan: Plan, change: Change, spec: Spec) -> bool:
    if attestation.identity == "standing" and not is_preapproved(plan, change, spec):
        return False
    return attestation.fingerprint == plan.fingerprint


def _in_time(change: Change, attestations: list[Attestation], history: History, now: datetime) -> bool:
    """A change that waits has an expiry of its own, which was approved with it."""
    waits = change.condition is not None or history.outcome(change.id) in ("waiting", "skipped")
    return (waits and history.conclusion is not None) or any(now < each.expires_at for each in attestations)
