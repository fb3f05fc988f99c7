"""What a merge alone does not put right."""

import shlex
from collections.abc import Sequence

from upstream.ports.dbt import Node
from upstream.text import listing


def backfill_plan(models: Sequence[Node]) -> list[str]:
    """`models` are those below the fault, parents first."""
    steps = []
    if incremental := [node for node in models if node.materialized == "incremental"]:
        names = [node.name for node in incremental]
        selection = " ".join(shlex.quote(f"{name}+") for name in names)
        steps.append(
            f"Incremental models keep their faulty rows: {listing(names)}. If their sources still hold all history, "
            f"run `dbt build --full-refresh --select {selection}`, as the proof did. If not, delete their rows "
            "since the onset, and run `dbt build`."
        )
    if protected := [node.name for node in incremental if node.config.get("full_refresh") is False]:
        steps.append(
            f"With `full_refresh: false`, {listing(protected)} can only be backfilled by deleting rows."
        )
    if snapshots := [node.name for node in models if node.kind == "snapshot"]:
        steps.append(
            f"Snapshots keep the faulty versions that they recorded: {listing(snapshots)}. Review them by hand."
        )
    return steps
