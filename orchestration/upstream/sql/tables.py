"""The values that reading a query passes around: a table's columns and rows, in terms of parent columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

from upstream.sql.facts import ANY, ROWS, SAME, Column, RowInput, Value


def digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def combined(label: object, values: Sequence[Value]) -> Value:
    """An expression over `values`."""
    inputs = frozenset[Column]().union(*(value.inputs for value in values))
    steering = frozenset[Column]().union(*(value.steering for value in values))
    aggregate = next((value.aggregate for value in values if value.aggregate), None)
    return Value(
        digest(label, [value.digest for value in values]),
        "aggregate" if aggregate else "expression" if inputs or steering else "constant",
        inputs,
        steering,
        aggregate,
    )


def either(values: Sequence[Value]) -> Value:
    """A column that holds one of `values` in each row, as in a union."""
    if len(values) == 1:
        return values[0]
    merged = combined("either", values)
    return replace(merged, kind="copy") if all(value.kind == "copy" for value in values) else merged


def steering_only(value: Value) -> Value:
    return Value(value.digest, steering=value.reads)


def named(others: Value, name: str) -> Value:
    """One of the columns that a table is not known to have or to lack."""

    def fill(columns: frozenset[Column]) -> frozenset[Column]:
        return frozenset(Column(c.node, name) if c.name == SAME else c for c in columns)

    return replace(
        others, digest=digest(others.digest, name), inputs=fill(others.inputs), steering=fill(others.steering)
    )


@dataclass(frozen=True)
class Rows:
    digest: str
    inputs: frozenset[RowInput] = frozenset()

    def decided_by(self, clause: str, value: Value) -> "Rows":
        added = {RowInput(column, clause) for column in value.reads}
        return Rows(digest(self.digest, clause, value.digest), self.inputs | added)

    def with_rows(self, how: object, other: "Rows") -> "Rows":
        return Rows(digest(self.digest, how, other.digest), self.inputs | other.inputs)

    @property
    def tables(self) -> frozenset[Column]:
        return frozenset(column for column, clause in self.inputs if clause == "from")

    @property
    def steering(self) -> Value:
        return Value(self.digest, steering=frozenset(column for column, _ in self.inputs))


@dataclass(frozen=True)
class Table:
    columns: tuple[tuple[str, Value], ...]
    rows: Rows
    others: Value | None = None
    """How the columns that are not listed are made; None if there are none."""
    grain: frozenset[str] | None = None
    """The digests of the values that it is grouped by."""

    def everything(self) -> list[Value]:
        unlisted = [named(self.others, ANY)] if self.others else []
        return [*(value for _, value in self.columns), *unlisted]

    def renamed(self, names: Sequence[str]) -> "Table":
        """With its first columns renamed by position, as in `as t(a, b)`."""
        if not names:
            return self
        if self.others:
            unknown = combined("position", self.everything())
            columns = [(name, combined(place, [unknown])) for place, name in enumerate(names)]
            return replace(self, columns=tuple(columns), others=unknown)
        columns = [(name, value) for name, (_, value) in zip(names, self.columns, strict=False)]
        return replace(self, columns=(*columns, *self.columns[len(names) :]))


def stored(label: str, nodes: Sequence[str], names: Mapping[str, str], *, complete: bool) -> Table:
    """A table that is read from the warehouse, and holds the data of `nodes`.

    `names` maps each column to the name that enters its digest.
    """
    others = Value(digest(label), "copy", frozenset(Column(node, SAME) for node in nodes))
    rows = Rows(digest(label), frozenset(RowInput(Column(node, ROWS), "from") for node in nodes))
    columns = tuple(
        (name, replace(named(others, name), digest=digest(others.digest, former)))
        for name, former in names.items()
    )
    return Table(columns, rows, None if complete else others)
