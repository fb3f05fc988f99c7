"""A shadow on a copy of a DuckDB file."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import yaml

from upstream.adapters.dbt import DbtProject, load_graph
from upstream.adapters.dbt.artifacts import read_if_sound
from upstream.adapters.dbt.project import MAX_SECONDS, SHOWN_LINES
from upstream.adapters.dbt.results import results_of
from upstream.adapters.shadow import worker
from upstream.adapters.shadow.copying import copy_project, mirrored
from upstream.adapters.shadow.diff import data_diff, quoted
from upstream.adapters.shadow.folders import shadow_folder
from upstream.adapters.shadow.patches import apply_patch
from upstream.adapters.shadow.profile import PROFILE, layout_of, profile_of, settings_of, target_name
from upstream.adapters.shadow.timeless import timeless_graph
from upstream.adapters.warehouse import DuckDBWarehouse, why_no_warehouse
from upstream.errors import ServiceFailed
from upstream.ports.dbt import Graph, Invocation
from upstream.ports.shadow import FLOAT_TOLERANCE, DataDiff, InvalidProject, NotIsolated
from upstream.ports.warehouse import QueryFailed, Relation
from upstream.telemetry import TELEMETRY_OFF

_COMMANDS = ("build", "run", "seed", "snapshot", "test")
_KEPT_SCHEMA = "upstream_kept"
_DBT_FLAGS_NOT_INHERITED = (
    "STATE",
    "DEFER",
    "DEFER_STATE",
    "FAVOR_STATE",
    "WRITE_JSON",
    "WARN_ERROR",
    "EMPTY",
)


@contextmanager
def open_shadow(dbt: DbtProject, revision: str | None = None) -> Iterator["DuckDBShadow"]:
    """A shadow of the working tree, or of a git revision. Any project compiles in one; not all can build."""
    with shadow_folder() as folder, closing(DuckDBShadow(dbt, folder)) as shadow:
        shadow.load(revision)
        yield shadow


def why_no_shadow_build(dbt: DbtProject) -> str | None:
    if reason := why_no_warehouse(dbt):
        return f"A shadow build needs a DuckDB file to copy. {reason}"
    return None


class DuckDBShadow:
    def __init__(self, dbt: DbtProject, folder: Path) -> None:
        self._dbt, self._folder = dbt, folder
        self._root = dbt.root.resolve()
        self._layout = layout_of(dbt, folder)
        self._artifacts = folder / "target"
        self._kept = 0
        self.project = mirrored(folder / "tree", self._root)
        self.warehouse = DuckDBWarehouse(self._layout.database, attached=self._layout.attached)
        (folder / "profiles.yml").write_text(yaml.safe_dump(profile_of(dbt, self._layout, folder)))
        self._layout.database.parent.mkdir()
        for copy, original in self._layout.originals.items():
            if original.is_file():
                self._copy_database(original, copy)

    def close(self) -> None:
        self.warehouse.close()

    def load(self, revision: str | None = None) -> None:
        shutil.rmtree(self._folder / "tree", ignore_errors=True)
        skipped = [self._dbt.work_dir, self._dbt.users_target_path, *self._layout.originals.values()]
        copy_project(self._root, self._folder / "tree", revision, {path.resolve() for path in skipped})

    def apply(self, patch: str) -> list[str]:
        return apply_patch(self.project, patch)

    def graph(self) -> Graph:
        self._run_dbt("compile", "--full-refresh", "--quiet")
        return timeless_graph(self._artifacts / "manifest.json", self._dbt.settings)

    def run(self, *arguments: str) -> Invocation:
        if reason := why_no_shadow_build(self._dbt):
            raise NotIsolated(reason)
        if arguments[0] not in _COMMANDS:
            raise NotIsolated(f"A shadow runs only dbt {', '.join(_COMMANDS)}; not {arguments[0]}.")
        return self._run_dbt(*arguments)

    def built(self) -> Graph:
        return load_graph(self._artifacts / "manifest.json", self._dbt.settings)

    def keep(self, relation: Relation) -> Relation:
        [kept], output = self._store([f"select * from {quoted(*relation)}"])
        if kept is None:
            raise QueryFailed(f"{relation.name} cannot be read in the shadow: {_ending(output)}")
        return kept

    def store(self, queries: Sequence[str]) -> list[Relation | None]:
        return self._store(queries)[0] if queries else []

    def diff(
        self, before: Relation, after: Relation, where: str | None = None, tolerance: float = FLOAT_TOLERANCE
    ) -> DataDiff:
        return data_diff(self.warehouse, before, after, where, tolerance)

    def _store(self, queries: Sequence[str]) -> tuple[list[Relation | None], str]:
        first, self._kept = self._kept, self._kept + len(queries)
        tables = [
            Relation(self._layout.database.stem, _KEPT_SCHEMA, f"rows_{n}") for n in range(first, self._kept)
        ]
        statements = [f"create schema if not exists {quoted(*tables[0][:2])}"]
        statements += [
            f"create table {quoted(*t)} as {query}" for t, query in zip(tables, queries, strict=True)
        ]
        attached = {alias: str(path) for alias, path in self._layout.attached.items()}
        places = {"database": str(self._layout.database), "attached": attached, "folder": str(self._folder)}
        status, output = self._work(
            "execute", statements=statements, settings=settings_of(self._dbt), **places
        )
        made = self.warehouse.columns(tables) if status else tables
        return [table if table in made else None for table in tables], output

    def _copy_database(self, original: Path, copy: Path) -> None:
        status, output = self._work("copy_database", source=str(original), destination=str(copy))
        if status == worker.LOCKED:
            raise ServiceFailed(
                f"{original}: still open for writing after {worker.LOCK_WAIT_SECONDS} s, so it cannot be "
                "copied to a shadow. Let that process finish, or close it."
            )
        if status:
            raise ServiceFailed(f"{original}: cannot be copied to {self._folder}: {output.splitlines()[-1]}")

    def _run_dbt(self, *arguments: str) -> Invocation:
        last_run = read_if_sound(self._dbt.users_target_path / "run_results.json") or {}
        places = {
            "--project-dir": self.project,
            "--profiles-dir": self._folder,
            "--profile": PROFILE,
            "--target": target_name(self._dbt),
            "--target-path": self._artifacts,
            "--log-path": self._folder / "logs",
            "--vars": json.dumps((last_run.get("args") or {}).get("vars") or {}),
        }
        flags = ["--no-use-colors", *(str(part) for place in places.items() for part in place)]
        shutil.rmtree(self._artifacts, ignore_errors=True)
        status, output = self._work("run_dbt", arguments=arguments, flags=flags)
        if status == worker.REFUSED:
            raise NotIsolated(f"No shadow build was made: {output.splitlines()[-1]}.")
        if status == worker.INVALID:
            raise InvalidProject(f"dbt cannot parse the project in {self._root}:\n{_ending(output)}")
        if not (self._artifacts / "manifest.json").exists():
            raise ServiceFailed(f"dbt failed in a shadow of {self._root}:\n{_ending(output)}")
        run = read_if_sound(self._artifacts / "run_results.json", "results")
        return Invocation(status == 0, output, results_of([run] if run else []))

    def _work(self, task: str, **arguments: Any) -> tuple[int, str]:
        self.warehouse.close()
        job = {"task": task, "arguments": arguments, "parent": os.getpid(), "folder": str(self._folder)}
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("DBT_")
            or name.removeprefix("DBT_").removeprefix("ENGINE_") not in _DBT_FLAGS_NOT_INHERITED
        }
        try:
            finished = subprocess.run(
                [sys.executable, "-P", worker.__file__],
                cwd=self.project if self.project.is_dir() else self._folder,
                env=environment | TELEMETRY_OFF | {"TMPDIR": str(self._folder)},
                input=json.dumps(job).encode(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=MAX_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ServiceFailed(f"The shadow of {self._root} could not be run: {error}") from error
        output = finished.stdout.decode(errors="replace")
        return finished.returncode, output.replace(str(self.project), str(self._root))


def _ending(output: str) -> str:
    return "\n".join(output.strip().splitlines()[-SHOWN_LINES:])
