"""A feed stopped while the rest of the warehouse went on. `horizon.py` says which are overdue."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from upstream.incidents.baseline import calendar, expect
from upstream.incidents.cube import WHOLE
from upstream.incidents.hypothesis import Hypothesis, Scene, fault_in, replaying
from upstream.incidents.table import Span, Table
from upstream.text import count


def hypotheses(scene: Scene) -> Iterator[Hypothesis]:
    for unique_id, due in scene.overdue.items():
        table = scene.tables[unique_id]
        last = table.now.last_day
        days = calendar(table.now.real_days, due)
        absent, position = days[days > last], int(np.searchsorted(table.days, last))
        expected = expect(table.days[1 : position + 1], table.now.get("rows")[1 : position + 1], absent)
        if expected is None or (lost := float(expected.value.sum())) < 1:
            continue
        if not table.then and _tapers_off(table, position):
            continue
        signature = (
            f"has no row after {date.fromordinal(last)}, and should reach {date.fromordinal(due)}: "
            f"{count(len(absent), 'period')} and about {lost:,.0f} rows are missing"
        )
        fault = fault_in(table, "stale_feed", None, signature, rows=round(lost))
        fault.since, fault.details.all_history = date.fromordinal(int(absent[0])), False
        remedy = replaying(table, Span(position + 1, position + len(absent)), WHOLE, lost)
        deleted = table.then is not None and table.then.last_day > last
        yield Hypothesis(fault, remedy, deleted, [table.evidence])


def _tapers_off(table: Table, last: int) -> bool:
    """A table whose rows always come some days late thins out toward its end. A feed that stops does not."""
    rows, ending = table.now.get("rows"), slice(last - 1, last + 1)
    usual = expect(table.days[1 : last - 1], rows[1 : last - 1], table.days[ending])
    return usual is not None and bool(rows[ending].sum() < 0.5 * usual.value.sum())
