"""Which attestations count, for which changes, and until when.

Anyone who can write to the state can add a row to the journal. So where approvers are listed, a row counts
only for its signature, and a deadline is worked out only from what was signed.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from typing import NamedTuple

from upstream.changes.entries import LANDED, Attestation
from upstream.changes.history import History
from upstream.changes.kinds import is_preapproved
from upstream.changes.plan import Change, Plan
from upstream.changes.signatures import is_signed_by
from upstream.spec import Spec
from upstream.spec.authority import Approver


class Stake(NamedTuple):
    """Who has a say over a change, by its asset's tier and owners."""

    approvals: int = 1
    teams: frozenset[str] = frozenset()
    """Every spelling of each owner, case-folded."""


class Approvals:
    def __init__(self, plan: Plan, history: History, spec: Spec, standing_key: str | None) -> None:
        self._plan, self._history, self._spec = plan, history, spec
        genuine = {id(each) for each in history.attestations if is_genuine(each, spec, standing_key)}
        self.given = {change.id: self._given_for(change) for change in plan.changes}
        """Those that speak of this exact plan, by change."""
        self.genuine = {
            change: [each for each in given if id(each) in genuine] for change, given in self.given.items()
        }

    def open_changes(self, changes: Iterable[Change], now: datetime) -> list[Change]:
        """Those that could still be written: not settled, not past their condition, needing none that is lost."""
        history = self._history
        lost = {id for id in history.receipts if history.is_settled(id) and history.outcome(id) not in LANDED}
        still_open = []
        for change in changes:
            if history.is_settled(change.id):
                continue
            if lost.intersection(change.needs) or (change.condition and change.condition.expires_at <= now):
                lost.add(change.id)
            else:
                still_open.append(change)
        return still_open

    def in_time(self, now: datetime) -> Callable[[Change, Attestation], bool]:
        """Once a plan is under way, a change that waits lasts as long as the condition that was approved."""
        waits_until: dict[str, datetime] = {}
        for change in self._plan.changes if self._history.conclusion else ():
            ends = [waits_until[id] for id in change.needs if id in waits_until]
            if ends := ends + ([change.condition.expires_at] if change.condition else []):
                waits_until[change.id] = max(ends)
        return lambda change, attestation: now < max(attestation.expires_at, waits_until.get(change.id, now))

    def _given_for(self, change: Change) -> list[Attestation]:
        return [
            each
            for each in self._history.approvals.get(change.id, ())
            if each.fingerprint == self._plan.fingerprint
            and (each.identity != "standing" or is_preapproved(self._plan, change, self._spec))
        ]


def approver_named(spec: Spec, name: str) -> Approver | None:
    return next((each for each in spec.approvers if each.name.casefold() == name.casefold()), None)


def is_genuine(attestation: Attestation, spec: Spec, standing_key: str | None = None) -> bool:
    """With no approvers listed a name is enough, but nothing may then call itself signed."""
    if not spec.approvers:
        return attestation.identity != "signed"
    if attestation.identity == "standing":
        return standing_key is not None and is_signed_by(attestation, standing_key)
    approver = approver_named(spec, attestation.by)
    return (
        attestation.identity == "signed" and approver is not None and is_signed_by(attestation, approver.key)
    )


def has_a_say(attestation: Attestation, stake: Stake, spec: Spec) -> bool:
    approver = approver_named(spec, attestation.by) if attestation.identity == "signed" else None
    return not (approver and approver.teams) or any(team.casefold() in stake.teams for team in approver.teams)


def are_enough(attestations: Collection[Attestation], stake: Stake) -> bool:
    """A standing approval is enough in any tier: a page must not wait for two people."""
    people = {each.by.casefold() for each in attestations}
    return len(people) >= stake.approvals or any(each.identity == "standing" for each in attestations)
