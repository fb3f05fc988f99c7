"""A change of unit. A price rise moves values in just the same way, so only a known ratio counts."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from upstream.incidents.baseline import Values
from upstream.incidents.cube import WHOLE, Cube, Scope
from upstream.incidents.forensics import literal
from upstream.incidents.hypothesis import Hypothesis, Scene, fault_in, replacing
from upstream.incidents.surges import Windows
from upstream.incidents.table import Span, Table

POWERS_OF_TEN = tuple(10.0**power for power in range(1, 10))
OTHER_RATIOS = (12.0, 24.0, 60.0, 1024.0, 1440.0, 3600.0, 60_000.0, 86_400.0, 1024.0**2, 1024.0**3)
RATIOS_BY_NAME = {
    r"weight|mass|(^|_)(kgs?|lbs?|grams?|oz)(_|$)": (2.20462, 16.0, 28.3495, 453.592),
    r"distance|speed|odometer|(^|_)(km|kms|mi|miles?|mph|kph|kmh)(_|$)": (1.609344, 1.852, 3.6, 1609.344),
    r"length|height|width|depth|altitude|(^|_)(cm|mm|ft|feet|inch(es)?|m)(_|$)": (2.54, 3.28084, 25.4),
    r"volume|fuel|(^|_)(lit(er|re)s?|gal(lon)?s?)(_|$)": (3.78541, 4.54609),
    r"energy|(^|_)(kwh|mj)(_|$)": (3.6,),
    r"bytes?|bits?|bandwidth": (8.0,),
}
"""Ratios small enough for ordinary change to hit by chance, believed only of a column so named."""
MIN_SIGMAS = 6.0
BEYOND_DOUBT_SIGMAS = 9.0


class Level(NamedTuple):
    """Sums over the logarithms of a column's magnitudes."""

    rows: float
    log: float
    log2: float

    @property
    def mean(self) -> float:
        return self.log / self.rows

    @property
    def variance(self) -> float:
        return max(self.log2 / self.rows - self.mean**2, 0.0)


class Shift(NamedTuple):
    scope: Scope
    span: Span
    before: Level
    after: Level
    exact: float | None = None
    """The log of the ratio, where the same rows were profiled and every period moved by it."""

    @property
    def size(self) -> float:
        return self.after.mean - self.before.mean if self.exact is None else self.exact

    @property
    def error(self) -> float:
        spread = self.before.variance * (1 / self.before.rows + 1 / self.after.rows)
        return 0.0 if self.exact is not None else math.sqrt(spread) + 1e-3

    @property
    def merit(self) -> float:
        """Highest for the cohort and span that hold all the moved rows and no others."""
        return self.after.rows * self.size**2


def hypotheses(scene: Scene) -> Iterator[Hypothesis]:
    for table in scene.tables.values():
        for column in table.watched("measure"):
            shifts = [*_rewritten(table, column)] or [
                *_in_history(table, column),
                *_since_profile(table, column),
            ]
            uniform = [(shift, factor) for shift in shifts if (factor := _factor(column, shift))]
            best = max(uniform, key=lambda found: round(found[0].merit, 3), default=None)
            if best:
                yield _scaled(table, column, *best)
            for shift in shifts:
                partly = shift.scope == WHOLE and shift.exact is None and _partly_scaled(table, column, shift)
                # It is a second hypothesis only if it finds clearly more rows than the cohort holds.
                if partly and (partly.fault.details.rows or 0) > 1.1 * (best[0].after.rows if best else 0):
                    yield partly


def _series(cube: Cube, column: str, scope: Scope) -> tuple[Values, Values, Values]:
    nonzero = cube.get(f"negative:{column}", scope) + cube.get(f"positive:{column}", scope)
    return nonzero, cube.get(f"log:{column}", scope), cube.get(f"log2:{column}", scope)


def _level(cube: Cube, column: str, scope: Scope, span: Span) -> Level:
    return Level(*map(span.sum, _series(cube, column, scope)))


def _rewritten(table: Table, column: str) -> Iterator[Shift]:
    if not (then := table.then) or not table.changed(column).any():
        return
    for scope in table.now.scopes:
        new, old = (cube.get(f"sum:{column}", scope) for cube in (table.now, then))
        same_rows = table.now.get(f"filled:{column}", scope) == then.get(f"filled:{column}", scope)
        if not (moved := same_rows & (new * old > 0) & ~np.isclose(new, old, rtol=1e-6)).any():
            continue
        span, ratios = Span.around(moved), np.log(new[moved] / old[moved])
        before, after = _level(then, column, scope, span), _level(table.now, column, scope, span)
        ratio = float(np.median(ratios))
        if not after.rows or _is_a_correction(table, column, scope, span, ratio):
            continue
        is_uniform = (np.abs(ratios - ratio) <= 0.06 * abs(ratio)).mean() >= 0.7
        if not same_rows[span.last + 1 :].all() and not same_rows[span.last + 1]:
            span = span._replace(last=len(new) - 1)
        if is_uniform:
            yield Shift(scope, span, before, after, ratio)
        if scope == WHOLE:
            yield Shift(scope, span, before, after)


def _is_a_correction(table: Table, column: str, scope: Scope, span: Span, ratio: float) -> bool:
    """The rewritten days now match the days before them, so it was the profile that held the fault."""
    earlier = _level(table.now, column, scope, Span(0, span.first - 1)) if span.first else None
    after = _level(table.now, column, scope, span)
    return bool(earlier and earlier.rows >= 10 and abs(after.mean - earlier.mean) < abs(ratio) / 4)


def _in_history(table: Table, column: str) -> Iterator[Shift]:
    if not len(windows := Windows(table, table.fresh_from)):
        return
    for scope in table.now.scopes:
        (old_count, count), (old_log, log), _ = map(windows.split, _series(table.now, column, scope))
        with np.errstate(divide="ignore", invalid="ignore"):
            merit = count * old_count / (count + old_count) * (log / count - old_log / old_count) ** 2
        merit = np.where((old_count >= 8) & (count >= 2), merit, 0)
        if merit[best := windows.best(merit)] > 0:
            span = windows.span(best)
            before = _level(table.now, column, scope, Span(0, span.first - 1))
            yield Shift(scope, span, before, _level(table.now, column, scope, span))


def _since_profile(table: Table, column: str) -> Iterator[Shift]:
    """For a table with no time column, or one that was loaded anew."""
    for scope in table.now.scopes:
        if then := table.reference(f"log:{column}", scope):
            before, after = (_level(cube, column, scope, table.everything) for cube in (then, table.now))
            if before.rows >= 8 and after.rows >= 8:
                yield Shift(scope, table.everything, before, after)


def _factor(column: str, shift: Shift) -> float | None:
    """The known ratio that all the rows of a shift moved by."""
    # Small values have a long tail in logarithms, so a few of them are weaker evidence.
    sigmas = MIN_SIGMAS + (2 if shift.size < 0 and shift.after.rows < 10 else 0)
    is_mixed = shift.after.variance > 2 * shift.before.variance + shift.size**2 / 10
    if abs(shift.size) < sigmas * shift.error or (is_mixed and shift.exact is None):
        return None
    named = [
        ratio for words, ratios in RATIOS_BY_NAME.items() if re.search(words, column) for ratio in ratios
    ]
    # Rounding to whole numbers or cents blurs a ratio, and so does drift.
    slack = 0.2 if shift.exact is None or shift.size < 0 else 0.02
    fits = {}
    for ratio in (*POWERS_OF_TEN, *OTHER_RATIOS, *named):
        miss = abs(abs(shift.size) - math.log(ratio))
        if miss <= 3 * shift.error + slack * min(1, math.log(ratio) / math.log(100)) ** 1.5:
            fits[ratio] = miss + (0 if ratio in POWERS_OF_TEN else 2 * shift.error + slack / 4)
    best = min(fits, key=fits.__getitem__, default=None)
    return best and (best if shift.size > 0 else 1 / best)


def _times(factor: float) -> str:
    return f"{factor:,.6g} times" if factor > 1 else f"1/{1 / factor:,.6g} of"


def _scaled(table: Table, column: str, shift: Shift, factor: float) -> Hypothesis:
    past = "what they were" if shift.exact is None else "their stored profile"
    signature = (
        f"{shift.after.rows:,.0f} values are {_times(factor)} {past} (measured: {math.exp(shift.size):,.4g})"
    )
    details = {
        "factor": factor,
        "rows": round(shift.after.rows),
        "usual_magnitude": math.exp(shift.before.mean),
    }
    fault = fault_in(table, "unit_change", column, signature, shift.span, shift.scope, **details)
    value = f"{table.layout.reading(column)} / {literal(factor)}"
    fixed = table.rewrite(column, table.within(shift.span, shift.scope), value)
    invariant = abs(shift.size) >= BEYOND_DOUBT_SIGMAS * shift.error
    return Hypothesis(fault, replacing(table, fixed), invariant, [table.evidence])


def _partly_scaled(table: Table, column: str, shift: Shift) -> Hypothesis | None:
    """Some rows moved, in no cohort that is measured. The growth in spread tells how far, and so how many."""
    before, after = shift.before, shift.after
    if abs(shift.size) < 4 * shift.error:
        return None
    step = (after.variance - before.variance) / shift.size + shift.size
    power = round(step / math.log(10))
    share = shift.size / step if step else 0
    is_apart = abs(power) >= 2 and abs(step) > 3.5 * math.sqrt(before.variance)
    if not is_apart or abs(step - power * math.log(10)) > 0.6 or not 8 / after.rows <= share < 0.97:
        return None
    rows = share * after.rows
    if any(table.is_new(s, shift.span) and table.now.total("rows", s) > rows / 2 for s in table.now.scopes):
        return None
    factor, threshold = 10.0**power, math.exp(before.mean + power * math.log(10) / 2)
    signature = f"about {rows:,.0f} values form a second cluster, at {_times(factor)} the usual size"
    details: dict[str, Any] = {
        "factor": factor,
        "threshold": threshold,
        "usual_magnitude": math.exp(before.mean),
    }
    fault = fault_in(table, "unit_change", column, signature, shift.span, rows=round(rows), **details)
    value = table.layout.reading(column)
    where = f"{table.within(shift.span)} AND ABS({value}) {'>' if power > 0 else '<'} {literal(threshold)}"
    fixed = table.rewrite(column, where, f"{value} / {literal(factor)}")
    return Hypothesis(fault, replacing(table, fixed, estimated=True), False, [table.evidence])
