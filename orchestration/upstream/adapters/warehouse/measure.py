"""A table's profile and the time of its newest row, from one aggregate query."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from upstream import clock
from upstream.ports.dbt import Node
from upstream.ports.warehouse import Warehouse
from upstream.serial import Json

_NUMBER = re.compile(
    r"u?(tiny|small|big|huge)?int(eger)?|(decimal|numeric)(\(.*\))?|float|real|double( precision)?", re.I
)
_TIME = re.compile(r"date|timestamp[\w ()]*", re.I)
_LOAD_TIME = re.compile(r"loaded|ingested|synced|extracted|inserted|batched", re.I)


@dataclass(frozen=True)
class Measured:
    profile: Json
    """A `datasetProfile` value."""
    newest_row: datetime | None
    basis: str
    """The column or expression that `newest_row` comes from."""


def measure(
    warehouse: Warehouse, node: Node, columns: Mapping[str, str], personal: Collection[str]
) -> Measured:
    """Only numbers and times have their range read, and never those of `personal` columns."""
    ranged = [
        name
        for name, native in columns.items()
        if name not in personal and (_NUMBER.fullmatch(native) or _TIME.fullmatch(native))
    ]
    wanted = {("count", ""): "count(*)"}
    wanted |= {("count", name): f"count({_quoted(name)})" for name in columns}
    wanted |= {(end, name): f"{end}({_quoted(name)})" for name in ranged for end in ("min", "max")}
    if node.loaded_at_field:
        # An expression from the project, which dbt itself runs in the same way.
        wanted["declared", ""] = f"max({node.loaded_at_field}\n)"
    table = ".".join(_quoted(part) for part in node.relation if part)
    [row] = warehouse.query(f"select {', '.join(wanted.values())} from {table}").rows
    found = dict(zip(wanted, row, strict=True))
    profile = {
        "timestampMillis": clock.to_millis(clock.now()),
        "rowCount": found["count", ""],
        "columnCount": len(columns),
        "fieldProfiles": [_field_profile(name, found) for name in columns],
    }
    if node.loaded_at_field:
        declared = _moment(found["declared", ""])
        return Measured(profile, declared and min(declared, clock.now()), node.loaded_at_field)
    times = {name: found["max", name] for name in ranged if _TIME.fullmatch(columns[name])}
    return Measured(profile, *_newest(times))


def _field_profile(name: str, found: Mapping[tuple[str, str], Any]) -> Json:
    rows = found["count", ""]
    profile: Json = {"fieldPath": name, "nullCount": rows - found["count", name]}
    if rows:
        profile["nullProportion"] = profile["nullCount"] / rows
    return profile | {
        end: str(found[end, name]) for end in ("min", "max") if found.get((end, name)) is not None
    }


def _newest(latest: Mapping[str, Any]) -> tuple[datetime | None, str]:
    """A loader's own column if there is one, else any. One that reaches into the future is a due date."""
    past = {name: at for name, value in latest.items() if (at := _moment(value)) and at <= clock.now()}
    candidates = [name for name in past if _LOAD_TIME.search(name)] or list(past)
    name = max(candidates, key=past.__getitem__, default="")
    return past.get(name), name


def _moment(value: Any) -> datetime | None:
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, datetime):
        return clock.aware(value)
    return datetime.combine(value, time.min, UTC) if isinstance(value, date) else None


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
