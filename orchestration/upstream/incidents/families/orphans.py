"""Rows refer to events that are not there, or events lack their lines. That proves a loss of any size, where
counts cannot."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from upstream.incidents.baseline import grain
from upstream.incidents.cube import WHOLE
from upstream.incidents.forensics import quoted, table_name
from upstream.incidents.hypothesis import Hypothesis, Remedy, Scene, fault_in, join_of, replaying
from upstream.incidents.layout import Link, type_family
from upstream.incidents.measuring import copies_stat, is_unmatched
from upstream.incidents.report import Kind
from upstream.incidents.surges import ROWS_FOR_A_RULE
from upstream.incidents.table import Span, Table
from upstream.ports.warehouse import QueryFailed
from upstream.text import count

RARELY = 0.02
RECENT_PERIODS = 28
_MAY_BE_LATE = "so few may only be late"


class Relationship(NamedTuple):
    parent: Table
    child: Table
    link: Link
    """From the child."""

    @property
    def back(self) -> Link:
        return self.parent.link_back(self.child, self.link)

    @property
    def children_each(self) -> float:
        return self.child.now.total("rows") / max(self.parent.now.total("rows"), 1)


class Absentees(NamedTuple):
    """The keys that orphans hold."""

    keys: int
    could_be_next: bool
    """Whether they are like the keys that the parent would have given its next rows."""
    evidence: str


def hypotheses(scene: Scene) -> Iterator[Hypothesis]:
    for child in scene.tables.values():
        for link in child.layout.links:
            parent = scene.tables.get(link.other)
            if link.to_parent and parent and link.other_column in parent.columns and parent.layout.clock:
                pair = Relationship(parent, child, link)
                yield from _lost_parents(scene, pair)
                yield from _lost_children(scene, pair)


def _first_unmatched(table: Table, link: Link) -> float:
    stat = f"unmatched:{link.name}"
    then = table.reference(stat)
    always_matched = then and then.total("rows") >= ROWS_FOR_A_RULE and not then.total(stat)
    return table.now.total(stat) if always_matched else 0


def _gained(table: Table, stat: str) -> float:
    return table.now.total(stat) - (table.then.total(stat) if table.then else 0)


def _rows_a_day(table: Table) -> float:
    """In the profile's last weeks, which no fault has thinned."""
    rows = (table.then or table.now).get("rows")[1 : table.fresh_from + 1][-RECENT_PERIODS:]
    return float(rows.mean()) / grain(table.now.real_days) if len(rows) else 0


def _lost_parents(scene: Scene, pair: Relationship) -> Iterator[Hypothesis]:
    parent, child, link = pair
    orphans = _first_unmatched(child, link)
    if (
        not orphans
        or not parent.reference(f"unmatched:{pair.back.name}")
        or link.column in child.layout.cohorts
    ):
        return
    if (absent := _absentees(scene, pair)) is None or not _is_the_side_that_lacks(pair, orphans, absent):
        return
    signature = (
        f"lacks what {count(round(orphans), 'row')} of {child.node.name} refer to, as it never did before"
    )
    assert parent.then
    deleted = parent.now.get("rows") < parent.then.get("rows")
    span = Span.around(deleted) if deleted.any() else None
    fault = fault_in(parent, _kind(scene, parent), None, signature, span, join=join_of(pair.back))
    if span is None:
        # Rows that never came have no date.
        fault.since, fault.details.all_history = None, False
    doubt = _MAY_BE_LATE if span is None and absent.keys < _rows_a_day(parent) / 2 else None
    stand_ins = {parent.node.unique_id: _with_stand_ins(parent, link, child)}
    remedy = Remedy(stand_ins, estimated=True, is_profiled=bool(deleted.any()))
    yield Hypothesis(fault, remedy, True, [parent.evidence, child.evidence, absent.evidence], doubt)


def _is_the_side_that_lacks(pair: Relationship, orphans: float, absent: Absentees) -> bool:
    """Had either side's keys gone wrong, the true parents would be there, with no key or no children."""
    parent, childless = pair.parent, f"unmatched:{pair.back.name}"
    assert parent.then
    usual = parent.then.total(childless) / max(parent.then.total("rows"), 1)
    keyless = _gained(parent, f"nulls:{pair.link.other_column}")
    if usual <= RARELY and pair.children_each < 10:
        return (_gained(parent, childless) + keyless) * pair.children_each < orphans / 4
    # Here wrong keys need not leave a parent childless, so the orphans' own keys have to tell.
    return absent.could_be_next and not keyless and not parent.changed(pair.link.other_column).any()


def _absentees(scene: Scene, pair: Relationship) -> Absentees | None:
    parent, child, link = pair
    own, other = (f"CAST({quoted(name)} AS TEXT)" for name in (link.column, link.other_column))
    is_serial = {
        type_family(child.layout.types[link.column]),
        type_family(parent.layout.types[link.other_column]),
    } == {"number"}
    own, other = (
        (quoted(link.column), quoted(link.other_column))
        if is_serial
        else (f"LENGTH({own})", f"LENGTH({other})")
    )
    try:
        rows, evidence = scene.forensics.ask(
            f"Compare the keys that {parent.node.name} lacks with those that it has",
            f"SELECT n, o.low >= p.low, o.high - p.high FROM (SELECT COUNT(DISTINCT {quoted(link.column)}) AS n, "
            f"MIN({own}) AS low, MAX({own}) AS high FROM {table_name(child.node.relation)} AS t "
            f"WHERE {is_unmatched(link)}) AS o CROSS JOIN (SELECT MIN({other}) AS low, MAX({other}) AS high "
            f"FROM {table_name(parent.node.relation)}) AS p",
        )
    except QueryFailed:
        return None
    [(keys, is_not_below, beyond)] = rows.rows
    assert parent.then and child.then
    days = max(_days_on(parent), _days_on(child), 1)
    due = _rows_a_day(parent) * days
    room = 2 * due + 3 * math.sqrt(due) + 2 - _gained(parent, "rows")
    could_be_next = bool(is_not_below) and keys <= room and beyond <= (room if is_serial else 0)
    likeness = "could be those of its next rows" if could_be_next else "are not those of its next rows"
    scene.forensics.casebook.conclude(evidence, f"{count(keys, 'key')}, which {likeness}")
    return Absentees(keys, could_be_next, evidence)


def _days_on(table: Table) -> int:
    return table.now.last_day - table.then.last_day if table.then and table.then.last_day else 0


def _lost_children(scene: Scene, pair: Relationship) -> Iterator[Hypothesis]:
    """Only lines that take their date from a parent are sure to be due with it."""
    parent, child, link = pair
    childless = _first_unmatched(parent, pair.back)
    if not childless or not child.layout.clock or child.layout.clock.via != link or not child.then:
        return
    lost = childless * pair.children_each
    stats = f"unmatched:{link.name}", f"nulls:{link.column}"
    contents = max((key for key in parent.layout.keys if link.other_column not in key), key=len, default=())
    are_copies = _gained(parent, copies_stat(contents)) > childless / 2
    if are_copies or sum(_gained(child, stat) for stat in stats) > lost / 4:
        return
    days = parent.days[parent.now.get(f"unmatched:{pair.back.name}") > 0]
    signature = (
        f"has no row for {count(round(childless), 'row')} of {parent.node.name}, which all had some before"
    )
    fault = fault_in(child, _kind(scene, child), None, signature, rows=round(lost), join=join_of(link))
    gap = Span.around(parent.now.get(f"unmatched:{pair.back.name}") > 0)
    fault.since, fault.until, fault.details.all_history = parent.since(gap), parent.until(gap), False
    first = int(np.searchsorted(child.days, days[0]))
    remedy = replaying(child, Span(first, first), WHOLE, lost)
    doubt = _MAY_BE_LATE if childless < _rows_a_day(parent) / 2 else None
    yield Hypothesis(fault, remedy, True, [child.evidence, parent.evidence], doubt)


def _kind(scene: Scene, table: Table) -> Kind:
    return "stale_feed" if table.node.unique_id in scene.overdue else "missing_rows"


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
