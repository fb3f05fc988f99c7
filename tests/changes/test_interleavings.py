"""Any order of planning, editing, applying, crashing and undoing loses no edit and writes nothing unapproved."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support.estates import Sandbox, domain, group, owned_by, reads, schema, table
from upstream import urns
from upstream.changes.entries import Receipt
from upstream.changes.journal import Journal
from upstream.errors import BadInput, ServiceFailed
from upstream.workflows.apply import apply
from upstream.workflows.decide import approve
from upstream.workflows.undo import undo

PARENT, CHILDREN = table("parent"), [table("a"), table("b")]
EDITS = st.tuples(
    st.sampled_from(CHILDREN), st.sampled_from(["owner", "same_owner", "domain", "column", "disown"])
)


class Crash(BaseException):
    """Nothing in the product catches this, as nothing can catch a kill."""


class Meddler:
    """The real catalog, with something happening just before or just after the next write."""

    def __init__(self, catalog, before, after):
        self._catalog, self._hooks = catalog, [(before, after)]

    def __getattr__(self, name):
        return getattr(self._catalog, name)

    def write(self, writes, run_id):
        before, after = self._hooks.pop() if self._hooks else (None, None)
        if before:
            before()
        self._catalog.write(writes, run_id)
        if after:
            after()


class Interleavings(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.box = box = Sandbox(Path(tempfile.mkdtemp()))
        box.put(domain("ours"), domainProperties={"name": "Ours"})
        facts = {"ownership": owned_by(box.team("finance")), "domains": {"domains": [domain("ours")]}}
        box.put(PARENT, schemaMetadata=schema({"id": "The key."}), **facts)
        for child in CHILDREN:
            link = (urns.field(PARENT, "id"), urns.field(child, "id"))
            box.put(child, upstreamLineage=reads(PARENT, columns=[link]), schemaMetadata=schema({"id": None}))
        box.demand(require_owner=True, require_domain=True, min_column_description_pct=100)
        self.plans = []
        self.approved = set()
        self.by_people = set()
        self.edits = 0

    def teardown(self):
        self.box.close()
        shutil.rmtree(self.box.folder)

    def values(self):
        """Every value on the children, as (urn, slot type, value)."""
        found = []
        for urn in CHILDREN:
            edits = (self.box.aspect(urn, "editableSchemaMetadata") or {}).get("editableSchemaFieldInfo", [])
            found += [(urn, "owner", owner) for owner in self.box.owners(urn)]
            found += [
                (urn, "domain", each) for each in (self.box.aspect(urn, "domains") or {}).get("domains", [])
            ]
            found += [
                (urn, "column_description", edit["description"]) for edit in edits if "description" in edit
            ]
        return found

    @initialize()
    def start(self):
        self.plan()
        self.approve(0, None)

    @rule()
    def plan(self):
        self.plans.append(self.box.plan())

    @rule(back=st.integers(0, 2), only=st.none() | st.integers(0, 5))
    def approve(self, back, only):
        plan = self.pick(back)
        chosen = list(plan.changes if only is None else plan.changes[only : only + 1])
        if (
            chosen
            and approve(self.box.workspace, plan.id, plan.fingerprint, "x", [c.id for c in chosen]).changes
        ):
            self.approved |= {(plan.id, change.id) for change in chosen}

    @rule(edit=EDITS)
    def edit(self, edit):
        urn, what = edit
        self.edits += 1
        fresh = f"theirs-{self.edits}"
        owners = (self.box.aspect(urn, "ownership") or owned_by())["owners"]
        if what in ("owner", "same_owner"):
            value = group(fresh if what == "owner" else "finance")
            if value not in self.box.owners(urn):
                self.box.put(urn, ownership=owned_by() | {"owners": owners + owned_by(value)["owners"]})
                self.by_people.add((urn, "owner", value))
        elif what == "disown":
            self.box.put(urn, ownership=owned_by())
            self.replace(urn, "owner", None)
        elif what == "domain":
            self.box.put(urn, domains={"domains": [domain(fresh)]})
            self.replace(urn, "domain", domain(fresh))
        else:
            entry = {"fieldPath": "id", "description": fresh}
            self.box.put(urn, editableSchemaMetadata={"editableSchemaFieldInfo": [entry]})
            self.replace(urn, "column_description", fresh)

    @rule(
        back=st.integers(0, 2),
        mishap=st.sampled_from(
            [None, "crash_before", "crash_after", "timeout_after", "edit_before", "edit_after"]
        ),
        edit=EDITS,
    )
    def apply(self, back, mishap, edit):
        def happen():
            if mishap.startswith("edit"):
                return self.edit(edit)
            raise Crash if mishap.startswith("crash") else ServiceFailed("Timed out.")

        workspace = self.box.workspace
        hooks = [happen if mishap and mishap.endswith(moment) else None for moment in ("before", "after")]
        workspace.catalog = Meddler(workspace.embedded, *hooks)
        with suppress(Crash):
            apply(workspace, self.pick(back).id)
        del workspace.catalog

    @precondition(lambda self: self.plans)
    @rule(back=st.integers(0, 2), and_apply=st.booleans())
    def undo(self, back, and_apply):
        with suppress(BadInput):
            self.plans.append(undo(self.box.workspace, self.pick(back).id))
            if and_apply:
                self.approve(0, None)
                self.apply(0, None, None)

    @invariant()
    def no_edit_by_a_person_is_lost(self):
        assert self.by_people <= set(self.values())

    @invariant()
    def all_else_was_approved_and_is_there_once(self):
        changes = [c for plan in self.plans for c in plan.changes if (plan.id, c.id) in self.approved]
        allowed = {
            (c.urn, c.slot.type, c.slot.key if c.slot.type == "owner" else c.after)
            for c in changes
            if c.after
        }
        values = self.values()
        assert len(values) == len(set(values))
        assert set(values) - self.by_people <= allowed

    @invariant()
    def the_journal_is_intact_and_records_each_write_once(self):
        journal = Journal(self.box.workspace.state)
        written = [(r.plan, r.change) for r in journal.of_type(Receipt) if r.outcome == "written"]
        assert journal.verify().intact
        assert len(written) == len(set(written))
        assert set(written) <= self.approved

    def pick(self, back):
        return self.plans[max(len(self.plans) - 1 - back, 0)]

    def replace(self, urn, type, value):
        self.by_people = {each for each in self.by_people if each[:2] != (urn, type)}
        self.by_people |= {(urn, type, value)} if value else set()


TestInterleavings = Interleavings.TestCase
TestInterleavings.settings = settings(max_examples=60, stateful_step_count=16)
