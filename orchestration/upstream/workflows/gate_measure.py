"""Measuring a pull request: building both sides in a shadow, and comparing their data."""

from collections.abc import Collection
from contextlib import suppress

from upstream.impact.decision import MAX_SEVERITY
from upstream.impact.revisions import Comparison
from upstream.ports.dbt import Graph, Node
from upstream.ports.shadow import Shadow
from upstream.ports.warehouse import QueryFailed, Relation
from upstream.progress import Progress


def measure_in(
    shadow: Shadow, commit: str, comparison: Comparison, models: Collection[str], progress: Progress
) -> dict[str, float]:
    """The per cent of each model's rows that differ. One that the base could not build is left out.

    The base is built too, since the warehouse may be stale, or hold the candidate already.
    """
    edited = {*models, *comparison.edited, *comparison.created}
    progress("Building the base in a shadow")
    shadow.load(commit)
    base, candidate = comparison.base.graph, comparison.candidate.graph
    kept: dict[str, Relation] = {}
    for key in _build(shadow, base, edited, comparison) & set(models):
        with suppress(QueryFailed):
            kept[key] = shadow.keep(base.nodes[key].relation)
    progress("Building the candidate in a shadow")
    shadow.load()
    built = _build(shadow, candidate, edited, comparison)
    measured = {}
    for done, (key, before) in enumerate(sorted(kept.items())):
        progress("Comparing the data", done, len(kept))
        if candidate.nodes[key].materialized == "ephemeral":
            continue
        if (
            share := _changed(shadow, before, candidate.nodes[key]) if key in built else MAX_SEVERITY
        ) is not None:
            measured[key] = share
    return measured


def _changed(shadow: Shadow, before: Relation, node: Node) -> float | None:
    try:
        diff = shadow.diff(before, node.relation)
    except QueryFailed as error:
        # A view is created without being run, so this is where a bad cast in one shows.
        return MAX_SEVERITY if "Conversion Error" in str(error) or "Binder Error" in str(error) else None
    # Two empty tables are alike whatever the SQL says.
    return round(100 * diff.changed_share, 6) if diff.rows_before or diff.rows_after else None


def _build(shadow: Shadow, graph: Graph, wanted: set[str], comparison: Comparison) -> set[str]:
    """Builds these nodes, and any ancestors that the warehouse lacks. Returns those that succeeded."""
    chosen: set[str] = set()
    pending = list(wanted & graph.nodes.keys())
    while pending:
        if (key := pending.pop()) not in chosen:
            chosen.add(key)
            parents = (graph.nodes[parent] for parent in graph.nodes[key].parents if parent in graph.nodes)
            pending += [parent.unique_id for parent in parents if parent.relation not in comparison.schemas]
    # A source may be loaded by a seed, though dbt knows of no link between the two.
    sources = {node.relation for node in graph.nodes.values() if node.kind == "source"}
    seeds = [node for node in graph.nodes.values() if node.kind == "seed" and node.relation in sources]
    if seeds:
        shadow.run("seed", "--select", *map(_selector, seeds))
    nodes = [graph.nodes[key] for key in sorted(chosen) if graph.nodes[key].kind != "source"]
    if not nodes:
        return set()
    untested = ("--exclude-resource-type", "test", "--exclude-resource-type", "unit_test")
    ran = shadow.run("build", "--full-refresh", *untested, "--select", *map(_selector, nodes))
    return {key for key, result in ran.results.items() if result.status == "success"}


def _selector(node: Node) -> str:
    return f"package:{node.package},resource_type:{node.kind},{node.name}"
