"""Which column a name means, inside one SELECT."""

from dataclasses import dataclass, field, replace

from upstream.sql.facts import Column, Value
from upstream.sql.tables import Rows, Table, combined, digest, either, named


@dataclass
class Source:
    """One table of a FROM clause."""

    alias: str
    table: Table
    merged: set[str] = field(default_factory=set)
    """Columns that USING has folded into an earlier table's."""
    hidden: bool = False
    """The right side of a semi or anti join, which only its ON clause sees."""

    def __post_init__(self) -> None:
        self.listed = dict(reversed(self.table.columns))

    def column(self, name: str) -> Value | None:
        others = self.table.others
        return self.listed.get(name) or (named(others, name) if others else None)


@dataclass
class Scope:
    ctes: dict[str, Table]
    outer: "Scope | None" = None
    sources: list[Source] = field(default_factory=list)
    coalesced: dict[str, Value] = field(default_factory=dict)
    """What a USING column holds after a right or full join."""
    aliases: dict[str, Value] = field(default_factory=dict)
    """The SELECT list so far, which DuckDB and others let later expressions use."""
    windows: dict[str, Value] = field(default_factory=dict)
    rows: Rows = field(default_factory=lambda: Rows("one row"))
    aggregated: bool = False
    filtering: bool = False
    prefers_aliases: bool = False

    def add(self, alias: str, table: Table) -> Source:
        """The position enters each digest, so that the two sides of a self-join differ."""
        if place := len(self.sources):
            columns = tuple((name, _placed(value, place)) for name, value in table.columns)
            table = replace(table, columns=columns, others=table.others and _placed(table.others, place))
        self.sources.append(Source(alias, table))
        return self.sources[-1]

    @property
    def visible(self) -> list[Source]:
        return [source for source in self.sources if not source.hidden]

    def source(self, alias: str) -> Source | None:
        found = next((source for source in self.sources if source.alias == alias), None)
        return found or (self.outer.source(alias) if self.outer else None)

    def holders(self, name: str) -> list[Source]:
        return [source for source in self.visible if name in source.listed and name not in source.merged]

    def column(self, name: str) -> Value | None:
        """What an unqualified name means. Where that cannot be told, it means every candidate."""
        alias = [self.aliases[name]] if name in self.aliases else []
        if name in self.coalesced:
            return self.coalesced[name]
        if listed := [source.listed[name] for source in self.holders(name)]:
            return _one_of([*listed, *alias] if self.prefers_aliases else listed)
        unlisted = [value for s in self.visible if name not in s.merged and (value := s.column(name))]
        outer = self.outer.column(name) if self.outer and not alias else None
        candidates = [*unlisted, *alias, *([outer] if outer else [])]
        if whole_row := self.source(name):
            candidates.append(combined("row", whole_row.table.everything()))
        return _one_of(candidates) if candidates else None

    def guess(self, name: str, source: Source | None) -> Value:
        """A column that no table has is put down to every parent that it could have come from."""
        rows = source.table.rows if source else self.rows
        return Value(digest("missing", name), inputs=frozenset(Column(c.node, name) for c in rows.tables))


def _placed(value: Value, place: int) -> Value:
    return replace(value, digest=digest(value.digest, place))


def _one_of(values: list[Value]) -> Value:
    return either(list({value.digest: value for value in values}.values()))
