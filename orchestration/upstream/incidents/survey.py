"""A first look at tables: how many values each column has, and whether text holds numbers or dates."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from upstream.incidents.forensics import Forensics, quoted
from upstream.incidents.layout import type_family
from upstream.incidents.measuring import day_of
from upstream.ports.warehouse import QueryFailed
from upstream.text import listing

TABLES_PER_QUERY = 8
_NESTED = ("[", "struct", "map", "json", "blob", "union", "variant", "geometry")

Fact = Literal["filled", "distinct", "numbers", "times", "last", "days", "first"]


@dataclass(frozen=True)
class Subject:
    name: str
    table_sql: str
    types: dict[str, str]


@dataclass(frozen=True)
class ColumnFacts:
    filled: int = 0
    distinct: int = 0
    numbers: int = 0
    """How many of a text column's values read as numbers."""
    times: int = 0
    first: date | None = None
    last: date | None = None
    days: int = 0


@dataclass(frozen=True)
class Survey:
    rows: int
    types: dict[str, str]
    columns: dict[str, ColumnFacts]

    def uniqueness(self, column: str) -> float:
        return self.columns[column].distinct / max(self.columns[column].filled, 1)


def is_nested(native: str) -> bool:
    return not native.lower().startswith("enum") and any(sign in native.lower() for sign in _NESTED)


def survey(forensics: Forensics, subjects: Mapping[str, Subject]) -> dict[str, Survey]:
    """A survey of each table that can be read. A view over a broken source cannot."""
    found: dict[str, Survey] = {}
    ids = list(subjects)
    for start in range(0, len(ids), TABLES_PER_QUERY):
        found |= _together(forensics, {key: subjects[key] for key in ids[start : start + TABLES_PER_QUERY]})
    return found


def _together(forensics: Forensics, subjects: dict[str, Subject]) -> dict[str, Survey]:
    plans = {key: list(_aggregates(subject.types)) for key, subject in subjects.items()}
    parts = []
    for number, (key, plan) in enumerate(plans.items()):
        outputs = "".join(f", {sql} AS a{position}" for position, (_, _, sql) in enumerate(plan))
        parts.append(f"(SELECT COUNT(*) AS n{outputs} FROM {subjects[key].table_sql} AS t) AS t{number}")
    try:
        names = listing([subject.name for subject in subjects.values()])
        rows, _ = forensics.ask(f"Survey {names}", f"SELECT * FROM {' CROSS JOIN '.join(parts)}")
    except QueryFailed:
        alone = [_together(forensics, {key: subjects[key]}) for key in subjects if len(subjects) > 1]
        return {key: found for each in alone for key, found in each.items()}
    answers = iter(rows.rows[0])
    return {key: _read(answers, plan, subjects[key].types) for key, plan in plans.items()}


def _aggregates(types: dict[str, str]) -> Iterator[tuple[str, Fact, str]]:
    for column, native in types.items():
        name, family = quoted(column), type_family(native)
        yield column, "filled", f"COUNT({name})"
        if not is_nested(native):
            yield column, "distinct", f"COUNT(DISTINCT {name})"
        if family == "text":
            yield column, "numbers", f"COUNT(TRY_CAST({name} AS DOUBLE))"
        if family in ("text", "time"):
            day = day_of(name)
            yield column, "times", f"COUNT({day})"
            yield column, "first", f"MIN({day})"
            yield column, "last", f"MAX({day})"
            yield column, "days", f"COUNT(DISTINCT {day})"


def _read(answers: Iterator[Any], plan: list[tuple[str, Fact, str]], types: dict[str, str]) -> Survey:
    rows = next(answers)
    facts: dict[str, dict[str, Any]] = {column: {} for column in types}
    for column, fact, _ in plan:
        facts[column][fact] = next(answers)
    return Survey(rows, types, {column: ColumnFacts(**found) for column, found in facts.items()})
