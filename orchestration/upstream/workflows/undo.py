"""Planning the reverse of a plan."""

from upstream.changes.entries import Receipt
from upstream.changes.journal import Journal
from upstream.changes.plan import Plan
from upstream.changes.staging import Staging, read_slots
from upstream.changes.undo import reverse
from upstream.errors import BadInput
from upstream.workflows.apply import settle_interrupted
from upstream.workflows.plans import history_of, load_plan
from upstream.workflows.projection import propose_projected
from upstream.workflows.score import scorecard
from upstream.workspace import Workspace


def undo(workspace: Workspace, plan_name: str) -> Plan:
    """A new plan that takes back what this one wrote. It needs its own approval."""
    plan = load_plan(workspace, plan_name)
    if plan.catalog != workspace.catalog.identity:
        raise BadInput(
            f"Plan {plan.id} was made for the catalog {plan.catalog}. Name that one with --catalog."
        )
    with workspace.lock("apply"):
        settle_interrupted(workspace)
    history = history_of(workspace, plan.id)
    if not history.receipts:
        raise BadInput(
            f"Plan {plan.id} was never applied, so there is nothing to undo. `upstream reject` drops it."
        )
    fresh = Staging(read_slots(workspace.catalog, plan.changes), "preview")
    first = min(receipt.seq for receipt in history.receipts.values())
    later = Journal(workspace.state).of_type(Receipt, after=first)
    changes, leftovers = reverse(plan, history, fresh, later)
    card, title = scorecard(workspace), f"Undo plan {plan.id}"
    return propose_projected(
        workspace, card, "undo", title, changes, subject=plan.id, left_for_people=tuple(leftovers)
    )
