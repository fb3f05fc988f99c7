"""Rows were loaded twice, or a lookup's key stopped being unique and its join fans out."""

from collections.abc import Iterator

from upstream.incidents.cube import WHOLE
from upstream.incidents.hypothesis import Hypothesis, Scene, fault_in, replacing
from upstream.incidents.measuring import copies_stat, is_copy
from upstream.incidents.surges import Surge, narrowest, surges
from upstream.incidents.table import Span, Table
from upstream.text import listing, percent

CHANCE_TWINS = 0.03
"""Rows that are alike in all but their id may be this common by chance."""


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
        return None if twins and _have_children_of_their_own(table, twins) else twins
    surge = narrowest(table, [s for s in surges(table, stat, any_is_many=True) if not s.usual])
    if surge and surge.hits >= 0.9 * table.now.total(stat):
        return surge
    return _surge_of_twins(table, stat) or _with_no_past(scene, table, key)


def _is_identity(table: Table, key: tuple[str, ...]) -> bool:
    """Whether a single repeat is wrong. Rows with no id may be alike by chance."""
    joined_on = {link.column for link in table.layout.links if not link.to_parent}
    return not set(key).isdisjoint({*table.layout.primary, *joined_on})


def _surge_of_twins(table: Table, stat: str) -> Surge | None:
    """More rows make more chance twins, in proportion. Copies make far more than that."""
    found = surges(table, stat)
    whole = next((surge for surge in found if surge.scope == WHOLE), None)
    if whole and whole.usual < CHANCE_TWINS and whole.share > max(8 * whole.usual, 0.04):
        return narrowest(table, found)
    return None


def _have_children_of_their_own(table: Table, twins: Surge) -> bool:
    """Other tables refer to the new ids, so the rows are real, however alike. A reload brings no children."""
    for link in table.layout.links:
        if not link.to_parent and link.column in table.layout.primary:
            childless, rows = table.now.get(f"unmatched:{link.name}"), table.now.get("rows")
            before = (
                table.then.total(f"unmatched:{link.name}") / table.then.total("rows") if table.then else 0
            )
            share = twins.span.sum(childless) / twins.span.sum(rows)
            if share - before < 0.5 * (1 - before) * twins.hits / twins.span.sum(rows):
                return True
    return False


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
    what += " in all but its id" if len(key) > 3 and set(table.layout.primary) - set(key) else ""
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
    return Hypothesis(fault, replacing(table, once, estimated=guessed), True, [table.evidence])
