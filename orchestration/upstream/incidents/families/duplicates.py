"""Rows were loaded twice, or a lookup's key stopped being unique and its join fans out."""

import math
from collections.abc import Iterator

import numpy as np

from upstream.incidents.cube import WHOLE
from upstream.incidents.hypothesis import Hypothesis, Scene, fault_in, replacing
from upstream.incidents.measuring import copies_stat, is_copy
from upstream.incidents.relationships import relationships
from upstream.incidents.surges import Surge, narrowest, surges
from upstream.incidents.table import Span, Table
from upstream.text import listing, percent

CHANCE_TWINS = 0.03
"""Rows that are alike in all but their id may be this common by chance."""
LONGEST_PEAK = 7
"""In periods."""


def hypotheses(scene: Scene) -> Iterator[Hypothesis]:
    for table in scene.tables.values():
        found = {key: surge for key in table.layout.keys if (surge := _surge(scene, table, key))}
        if found:
            # The key that accounts for most of the copies, and among equals the first: the narrowest.
            most = max(surge.excess for surge in found.values())
            key = next(key for key, surge in found.items() if surge.excess >= 0.9 * most)
            yield _hypothesis(scene, table, key, found[key])


def _surge(scene: Scene, table: Table, key: tuple[str, ...]) -> Surge | None:
    stat = copies_stat(key)
    if not _is_identity(table, key):
        twins = _surge_of_twins(table, stat)
        # Rows also become alike by losing what told them apart.
        is_blanked = twins and any(
            blanks.excess >= twins.excess / 2 for column in key for blanks in surges(table, f"nulls:{column}")
        )
        return None if is_blanked or (twins and any(_have_children(table, twins).values())) else twins
    surge = narrowest(table, [s for s in surges(table, stat, any_is_many=True) if not s.usual])
    if surge and surge.hits >= 0.9 * table.now.total(stat):
        return surge
    return _surge_of_twins(table, stat) or _with_no_past(scene, table, key)


def _is_identity(table: Table, key: tuple[str, ...]) -> bool:
    """Whether a single repeat is wrong. Rows with no id may be alike by chance."""
    links = table.layout.links
    # Two tables that refer to one parent may be joined on its key, which is unique in neither.
    joined_on = {link.column for link in links} - {link.column for link in links if link.to_parent}
    return not set(key).isdisjoint({*table.layout.primary, *joined_on}) or _is_its_grain(table, key)


def _is_its_grain(table: Table, key: tuple[str, ...]) -> bool:
    """Of a feed like exchange rates, which has the same number of rows every day."""
    layout, rows = table.layout, table.now.get("rows")[1:-1]
    if layout.primary or not layout.clock or layout.clock.column not in key:
        return False
    distinct = (rows - table.now.get(copies_stat(key))[1:-1])[rows > 0]
    is_clockwork = len(distinct) >= 14 and np.ptp(distinct[:-1]) == 0
    return is_clockwork and all(layout.roles[column] != "measure" for column in key)


def _surge_of_twins(table: Table, stat: str) -> Surge | None:
    """More rows make more chance twins, in proportion. Copies make far more than that."""
    found = surges(table, stat)
    whole = next((surge for surge in found if surge.scope == WHOLE), None)
    if whole and whole.usual < CHANCE_TWINS and whole.share > max(8 * whole.usual, 0.04) and whole.hits > 1:
        return narrowest(table, found)
    return None


def _have_children(table: Table, twins: Surge) -> dict[str, bool]:
    """For each table that refers to most rows, whether it does to the new ids. A reload brings no children."""
    rows, answers = table.now.get("rows"), {}
    for link in table.layout.links:
        if not link.to_parent and link.column in table.layout.primary:
            stat = f"unmatched:{link.name}"
            past, when = table.before(twins.span)
            before = when.sum(past.get(stat)) / max(when.sum(past.get("rows")), 1)
            more_childless = twins.span.sum(table.now.get(stat)) - before * twins.span.sum(rows)
            if before <= 0.5:
                answers[link.other] = more_childless < 0.5 * (1 - before) * twins.hits
    return answers


def _doubt(scene: Scene, table: Table, key: tuple[str, ...], surge: Surge) -> str | None:
    """Under ids of their own, twins are surely copies only if they share a parent or lack their children."""
    clock = table.layout.clock
    has_new_ids = table.layout.primary and not _is_identity(table, key)
    is_settled = (clock and clock.via) or _cannot_be_a_rush(table, surge)
    witnesses = _have_children(table, surge)
    pairs = (p for p in relationships(scene) if p.parent is table and p.child.node.unique_id in witnesses)
    if has_new_ids and not is_settled and not any(pair.is_one_event(scene.forensics) for pair in pairs):
        return "each row has an id of its own, and no other table shows whether they are real"
    return None


def _cannot_be_a_rush(table: Table, surge: Surge) -> bool:
    """New business adds no twins to weeks that were profiled, nor goes on matching to the second."""
    if (clock := table.layout.clock) is None:
        return False
    if table.then and table.fresh_from - surge.span.first > LONGEST_PEAK:
        return True
    filled, x, y = (table.now.total(f"{stat}:{clock.column}") for stat in ("filled", "cos", "sin"))
    has_hours = table.now.has(f"sin:{clock.column}") and math.hypot(x, y) < 0.99 * filled
    return has_hours and surge.span.last - surge.span.first >= LONGEST_PEAK


def _with_no_past(scene: Scene, table: Table, key: tuple[str, ...]) -> Surge | None:
    """With no profile, duplicates of any age count if a test forbids them, or if they repeat whole rows."""
    copies = table.now.get(copies_stat(key))
    if table.then or not copies.any() or len(key) > 1:
        return None
    is_whole_rows = key[0] in table.layout.primary and _exact_copies(table) == copies.sum()
    if not is_whole_rows and not scene.fails(table, key[0], "unique"):
        return None
    span = Span.around(copies > 0)
    return Surge(WHOLE, span, copies.sum(), span.sum(table.now.get("rows")), 0, 0)


def _exact_copies(table: Table) -> float:
    return table.now.total(copies_stat(max(table.layout.keys, key=len)))


def _hypothesis(scene: Scene, table: Table, key: tuple[str, ...], surge: Surge) -> Hypothesis:
    joined = [link for link in table.layout.links if link.column in key and not link.to_parent]
    own_rows = table.now.total("rows")
    is_lookup = any(
        link.other in scene.tables and scene.tables[link.other].now.total("rows") > 4 * own_rows
        for link in joined
    )
    is_lookup = is_lookup or (bool(joined) and table.layout.clock is None)
    what = f"the key {listing(key)}" if len(key) <= 3 else "another row"
    left_out = [column for column in table.layout.having("measure") if column not in key]
    left_out = ["its id"] * bool(set(table.layout.primary) - set(key)) + left_out
    what += f" in all but {listing(left_out)}" if len(key) > 3 and left_out else ""
    before = f"against {percent(surge.usual)} before" if surge.usual else "where each should stand once"
    fault = fault_in(
        table,
        "join_fan_out" if is_lookup else "duplicate_load",
        joined[0].column if is_lookup else None,
        f"{surge.hits:,.0f} rows repeat {what} ({percent(surge.share)}), {before}",
        surge.span,
        surge.scope,
        key_columns=list(key),
        rows=round(surge.hits),
    )
    once = table.select(ending=f"QUALIFY NOT ({is_copy(key)} AND {table.within(surge.span)})")
    # Where copies differ, which of them is the true one is a guess.
    guessed = _exact_copies(table) < surge.hits
    remedy = replacing(table, once, estimated=guessed)
    return Hypothesis(fault, remedy, True, [table.evidence], _doubt(scene, table, key, surge))
