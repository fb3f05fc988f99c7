"""Rows refer to events that are not there. That proves a loss of any size, where counts cannot."""

from collections.abc import Iterator

from upstream.incidents.forensics import quoted, table_name
from upstream.incidents.hypothesis import Hypothesis, Remedy, Scene, fault_in, join_of
from upstream.incidents.layout import Link
from upstream.incidents.report import Kind
from upstream.incidents.surges import ROWS_FOR_A_RULE
from upstream.incidents.table import Span, Table
from upstream.text import count

RARELY = 0.02


def hypotheses(scene: Scene) -> Iterator[Hypothesis]:
    for child in scene.tables.values():
        for link in child.layout.links:
            parent = scene.tables.get(link.other)
            if link.to_parent and parent and link.other_column in parent.columns and parent.layout.clock:
                orphans = _first_orphans(child, link)
                if orphans and _is_the_side_that_lacks(parent, link, child, orphans):
                    yield _hypothesis(scene, parent, link, child, orphans)


def _first_orphans(child: Table, link: Link) -> float:
    stat = f"unmatched:{link.name}"
    then = child.reference(stat)
    always_matched = then and then.total("rows") >= ROWS_FOR_A_RULE and not then.total(stat)
    return child.now.total(stat) if always_matched else 0


def _is_the_side_that_lacks(parent: Table, link: Link, child: Table, orphans: float) -> bool:
    """Had either side's keys gone wrong, the true parents would be there, with no key or no children."""
    childless, keyless = f"unmatched:{parent.link_back(child, link).name}", f"nulls:{link.other_column}"
    if (then := parent.reference(childless)) is None or then.total(childless) > RARELY * then.total("rows"):
        return False
    children_each = child.now.total("rows") / max(parent.now.total("rows"), 1)
    stranded = sum(parent.now.total(stat) - then.total(stat) for stat in (childless, keyless))
    is_event = children_each < 10 and link.column not in child.layout.cohorts
    return is_event and stranded * children_each < orphans / 4


def _hypothesis(scene: Scene, parent: Table, link: Link, child: Table, orphans: float) -> Hypothesis:
    kind: Kind = "stale_feed" if parent.node.unique_id in scene.overdue else "missing_rows"
    signature = (
        f"lacks what {count(round(orphans), 'row')} of {child.node.name} refer to, as it never did before"
    )
    assert parent.then
    deleted = parent.now.get("rows") < parent.then.get("rows")
    span = Span.around(deleted) if deleted.any() else None
    fault = fault_in(parent, kind, None, signature, span, join=join_of(parent.link_back(child, link)))
    if span is None:
        # Rows that never came have no date.
        fault.since, fault.details.all_history = None, False
    is_slight = span is None and orphans < child.now.get("rows")[1:-1][-28:].mean() / 2
    doubt = "so few may only be late" if is_slight else None
    stand_ins = {parent.node.unique_id: _with_stand_ins(parent, link, child)}
    remedy = Remedy(stand_ins, estimated=True, is_profiled=bool(deleted.any()))
    return Hypothesis(fault, remedy, True, [parent.evidence, child.evidence], doubt)


def _with_stand_ins(parent: Table, link: Link, child: Table) -> str:
    """Each lost row is played by the row whose key comes before its own, which is usually of the same day."""
    table, key = table_name(parent.node.relation), quoted(link.other_column)
    own = f"TRY_CAST({quoted(link.column)} AS {parent.layout.types[link.other_column]})"
    keys = (
        f"SELECT k, MAX(is_there) AS is_there FROM (SELECT {key} AS k, 1 AS is_there FROM {table} "
        f"UNION ALL SELECT {own}, 0 FROM {table_name(child.node.relation)}) AS both_sides "
        "WHERE k IS NOT NULL GROUP BY k"
    )
    model = "MAX(CASE WHEN is_there = 1 THEN k END) OVER (ORDER BY k)"
    before = f"SELECT k, is_there, {model} AS model FROM ({keys}) AS ks"
    lost = f"JOIN ({before}) AS lost ON lost.is_there = 0 AND t.{key} = lost.model"
    return f"{parent.select()} UNION ALL {parent.select({link.other_column: 'lost.k'}, lost)}"
