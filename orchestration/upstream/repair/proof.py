"""Holding a patch, whoever wrote it, to the proof. It takes one dbt build."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count as counting
from pathlib import Path, PurePosixPath

from upstream.incidents.forensics import table_name, without_values
from upstream.incidents.privacy import Privacy
from upstream.incidents.report import Symptom
from upstream.incidents.wording import headline
from upstream.ports.dbt import Graph, Invocation, Node, RunResult
from upstream.ports.shadow import InvalidProject, NotIsolated, PatchRefused
from upstream.ports.warehouse import QueryFailed
from upstream.progress import Progress
from upstream.repair import vetting
from upstream.repair.comparing import Comparison, first_stored
from upstream.repair.corrections import Suspect
from upstream.repair.diffs import FileEdit, content, patch_of
from upstream.repair.ground import Ground, Version, below, is_stored
from upstream.repair.guards import Guard, find_guard
from upstream.repair.record import Check, CheckName, GuardRuns, Proof, check
from upstream.repair.symptom import Gauge, is_restored
from upstream.repair.writing import comment, templated
from upstream.sql.parsing import UnreadableSql, dialect_of, parse_query
from upstream.text import count, shorten

GUARDED_MODELS = 6
"""How many models below a patch are searched for a guard."""


@dataclass(frozen=True)
class Project:
    root: Path
    allowed_paths: Sequence[str]
    test_folders: Sequence[str]


@dataclass
class Trial:
    ground: Ground
    project: Project
    suspect: Suspect
    privacy: Privacy
    symptom: Symptom
    gauge: Gauge
    progress: Progress
    proof: Proof = field(default_factory=Proof)
    edits: list[FileEdit] = field(default_factory=list)
    """Those that were proven, with the guard's."""
    guard: Guard | None = None

    @property
    def graph(self) -> Graph:
        return self.suspect.lineage.graph

    def admit(self, readings: Sequence[str], *, is_ours: bool) -> bool:
        """Applies the first of a patch's readings that fits, if it stays within what a patch may do."""
        if (paths := self._apply(readings)) is None:
            return False
        root, copy = self.project.root, self.ground.project
        self.edits = [FileEdit(path, content(root / path), content(copy / path)) for path in paths]
        self.edits = [edit for edit in self.edits if edit.before != edit.after]
        self._note("patch_applies", ["It changes nothing."] * (not self.edits), "`git apply` takes it.")
        outside = vetting.out_of_bounds(root, self.edits, self.project.allowed_paths)
        self._note("paths_allowed", list(outside), f"It touches {count(len(self.edits), 'allowed file')}.")
        unsafe = [] if is_ours else list(vetting.unsafe(self.edits))
        self._note("code_is_inert", unsafe, "It adds no hook, config or Jinja that executes.")
        weakened = vetting.weakenings(self.edits, self.project.test_folders)
        self._note("tests_kept", list(weakened), "No test is changed or removed.")
        return not self.proof.failures

    def prove(self, correction: dict[str, str], *, with_guard: bool) -> None:
        """`correction` has SQL for the faulty node, as it should have been."""
        paths, blamed = {edit.path for edit in self.edits}, self.suspect.node
        ours = [node for node in self.graph.nodes.values() if node.package == self.graph.project_name]
        patched = {n.unique_id: n.compiled_sql or "" for n in ours if n.kind == "model" and n.path in paths}
        models = below(self.graph, {blamed.unique_id, *patched})
        self.progress("Building the reference")
        reference = Version(self.graph, patched | correction)
        expected = reference.store(self.ground, list(filter(is_stored, models)))
        as_is = {blamed.unique_id: blamed.compiled_sql or f"select * from {table_name(blamed.relation)}"}
        nearest = [*first_stored(self.graph, patched), *filter(is_stored, below(self.graph, patched))]
        nearest = list({node.unique_id: node for node in nearest}.values())[:GUARDED_MODELS]
        broken = Version(self.graph, patched | as_is).store(self.ground, nearest)
        if with_guard:
            self.guard = find_guard(
                self.suspect, self.privacy, self.ground.warehouse, nearest, expected, broken
            )
        guard_path = self._add_guard(self.guard) if self.guard else None
        self.progress("Building the patch")
        if (build := self._build(models)) is None:
            return
        built, complete = build
        if complete:
            self.progress("Comparing the data")
            comparison = Comparison(self.ground, reference, patched, expected, broken)
            self.proof.checks += [*comparison.checks(models), self._symptom()]
            self.proof.models = list(comparison.diffs.values())
        self._judge_build(built)
        if self.guard and guard_path:
            self._judge_guard(self.guard, guard_path, built)
        elif with_guard:
            nothing = "No simple rule tells the broken rows from the corrected ones, so there is no guard."
            self.proof.checks.append(Check(name="guard_works", status="not_applicable", detail=nothing))

    def _note(self, name: CheckName, problems: list[str], otherwise: str = "") -> None:
        self.proof.checks = [each for each in self.proof.checks if each.name != name]
        self.proof.checks.append(check(name, problems, otherwise))

    def _apply(self, readings: Sequence[str]) -> list[str] | None:
        refusals = []
        for patch in readings:
            try:
                return self.ground.apply(patch)
            except PatchRefused as refusal:
                refusals.append((_check_behind(str(refusal)), str(refusal)))
        # A reading that git took and that was then refused says more than one that did not fit.
        name, reason = min(refusals, key=lambda refusal: refusal[0] in ("patch_applies", "paths_allowed"))
        self._note(name, [" ".join(reason.split())])
        return None

    def _add_guard(self, guard: Guard) -> str:
        fault = self.suspect.fault
        notes = (
            f"Guards against a repeat of the {headline(fault)}.",
            f"In {guard.model.name}, {guard.rule.claim}.",
        )
        sql = "\n".join([*map(comment, notes), templated(guard.rule.sql, self.graph), ""])
        stem = re.sub(
            r"\W+", "_", f"upstream_{guard.model.name}_{fault.column or 'rows'}_{fault.kind}"
        ).lower()
        for number in counting(1):
            path = str(
                PurePosixPath(self.project.test_folders[0], f"{stem}{f'_{number}' * (number > 1)}.sql")
            )
            if (there := content(self.ground.project / path)) is None:
                edit = FileEdit(path, None, sql)
                self.ground.apply(patch_of([edit]))
                self.edits.append(edit)
                outside = list(vetting.out_of_bounds(self.project.root, [edit], self.project.allowed_paths))
                self.proof.checks += [check("paths_allowed", outside, "")] * bool(outside)
            if there in (None, sql):
                break
        return path

    def _build(self, models: Sequence[Node]) -> tuple[Invocation, bool] | None:
        """The build, and whether every model now has its patched rows."""
        blamed = self.suspect.node.unique_id
        files = [PurePosixPath(edit.path).stem for edit in self.edits if edit.path.endswith(".sql")]
        tests = [test.name for test in self.graph.tests.values() if test.node == blamed]
        roots = [node.name for node in models if blamed in (node.unique_id, *node.parents)]
        selection = ["--full-refresh", "--select", *sorted({f"{name}+" for name in (*roots, *files)}), *tests]
        try:
            built = self.ground.run("build", *selection)
            graph = self.ground.built()
            unseen = self._not_built(graph) if built.ok else ()
            if problems := [*self._not_queries(graph), *self._overwritten(graph), *unseen]:
                self._note("code_is_inert", problems)
                return None
            ran = built
            if _stopped(built) and not any(r.status == "error" for r in _of(built, "model")):
                # A failed test stops the models below it, whose rows say best what is wrong.
                ran = self.ground.run("run", *selection)
        except (InvalidProject, NotIsolated) as error:
            self._note("build_passes", [shorten(str(error), 600)])
            return None
        return built, bool(ran.results) and not _stopped(ran)

    def _not_queries(self, graph: Graph) -> Iterator[str]:
        """A second statement is harmless in the shadow, and would not be after the merge."""
        paths, dialect = {edit.path for edit in self.edits}, dialect_of(graph.adapter)
        code = [(node.name, node.compiled_sql) for node in graph.nodes.values() if node.path in paths]
        code += [
            (test.name, test.compiled_sql) for key, test in graph.tests.items() if key not in self.graph.tests
        ]
        for label, sql in code:
            try:
                parse_query(sql or "select 1", dialect)
            except UnreadableSql as error:
                yield f"In {label}, {error}."

    def _not_built(self, graph: Graph) -> Iterator[str]:
        """dbt compiles only what it selects, so the SQL of anything else was neither read nor run."""
        known = self.graph.nodes.keys() | self.graph.tests.keys()
        names = [node.name for key, node in graph.nodes.items() if key not in known and not node.compiled_sql]
        names += [
            test.name for key, test in graph.tests.items() if key not in known and not test.compiled_sql
        ]
        for name in names:
            yield f"The new {shorten(name, 60)} is outside what the proof builds. Add it in a change of its own."

    def _overwritten(self, graph: Graph) -> Iterator[str]:
        taken = {table_name(node.relation).lower() for node in self.graph.nodes.values()}
        for key, node in graph.nodes.items():
            if key not in self.graph.nodes and table_name(node.relation).lower() in taken:
                yield f"The new model {node.name} would overwrite a table of that name."

    def _symptom(self) -> Check:
        label = self.symptom.label
        try:
            self.proof.periods = self.gauge.read(self.ground.warehouse)
        except QueryFailed as error:
            return check("symptom_restored", [f"{label} cannot be read: {without_values(str(error))}"], "")
        if self.symptom.state == "broken":
            return check("symptom_restored", [], f"{self.symptom.name} builds again.")
        if not self.proof.periods:
            detail = f"The report has no period in which {label} left its baseline."
            return Check(name="symptom_restored", status="not_applicable", detail=detail)
        restored, words = is_restored(self.proof.periods)
        return Check(
            name="symptom_restored", status="passed" if restored else "failed", detail=f"{label} {words}."
        )

    def _judge_build(self, built: Invocation) -> None:
        tests = [*_of(built, "test"), *_of(built, "unit_test")]
        self.proof.tests = dict(Counter(result.status for result in tests))
        on_the_source = {
            key for key, test in self.graph.tests.items() if test.node == self.suspect.node.unique_id
        }
        problems = [
            f"{result.unique_id.split('.')[2]} ends in {result.status}: {without_values(result.message)}."
            + " It tests the faulty table itself, which only its owner can mend."
            * (result.unique_id in on_the_source and self.suspect.node.kind != "model")
            for result in built.results.values()
            if result.status in ("fail", "error")
        ]
        if not problems and not (built.ok and built.results):
            problems = [f"dbt failed: {shorten(built.output[-400:], 400)}"]
        passed = f"{count(len(_of(built, 'model')), 'model')} built, and none of {count(len(tests), 'test')} fails."
        self._note("build_passes", problems, passed)

    def _judge_guard(self, guard: Guard, path: str, built: Invocation) -> None:
        stem = PurePosixPath(path).stem
        status = next((r.status for r in _of(built, "test") if r.unique_id.split(".")[2] == stem), "skipped")
        self.proof.guard = GuardRuns(
            path=path,
            model=guard.model.name,
            claim=guard.rule.claim,
            without_repair="error" if guard.failures is None else "fail",
            failures_without_repair=guard.failures,
            with_repair=status,
        )
        without = "cannot run" if guard.failures is None else f"fails on {count(guard.failures, 'row')}"
        problems = [f"The new guard, that {guard.rule.claim}, ends in {status}."] * (status != "pass")
        self._note("guard_works", problems, f"{stem} {without} without the repair, and passes with it.")


def _of(run: Invocation, kind: str) -> list[RunResult]:
    return [result for key, result in run.results.items() if key.startswith(f"{kind}.")]


def _stopped(run: Invocation) -> bool:
    return any(result.status in ("error", "skipped") for result in _of(run, "model"))


def _check_behind(refusal: str) -> CheckName:
    if "The patch touches" in refusal or "a link" in refusal or "invalid path" in refusal:
        return "paths_allowed"
    if "does not apply" in refusal:
        return "patch_applies"
    return "tests_kept" if re.search(r"`config` in \S+\.ya?ml", refusal) else "code_is_inert"
