"""Reading a whole query into its output columns and the inputs of its rows.

sqlglot's own lineage follows values only and needs every table's columns. This reader also follows what
decides the rows, and carries on where a table's columns are unknown.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from sqlglot import exp

from upstream.sql.expressions import Expressions
from upstream.sql.facts import Value
from upstream.sql.parsing import UnreadableSql
from upstream.sql.relations import is_pasted
from upstream.sql.scope import Scope, Source
from upstream.sql.tables import Rows, Table, combined, either

Columns = list[tuple[str, Value]]
_UNFOLLOWED = ("pivots", "laterals", "connect", "match", "prewhere")


class Reader:
    def __init__(self, stored: Callable[[exp.Table], Table]) -> None:
        self._stored = stored
        self.expressions = Expressions(self.read)

    def read(self, query: exp.Expr, outer: Scope) -> Table:
        if isinstance(query, exp.Pivot) or any(query.args.get(key) for key in _UNFOLLOWED):
            raise UnreadableSql("it uses PIVOT, UNPIVOT or a like construct")
        scope = Scope(self._ctes(query, outer), outer)
        if isinstance(query, exp.Select):
            return self._select(query, scope)
        if isinstance(query, exp.SetOperation):
            table = self._set_operation(query, scope)
        elif isinstance(query, exp.Subquery):
            table = self.read(query.this, scope)
        elif isinstance(query, exp.Values):
            return self._values(query, scope)
        elif isinstance(query, exp.Table):
            return self._select(exp.select("*").from_(query.copy()), scope)
        else:
            raise UnreadableSql(f"it uses {query.key.upper()} as a table")
        scope.add("", table)
        scope.rows = table.rows
        self._limit(query, scope, list(table.columns))
        return replace(table, rows=scope.rows)

    def _ctes(self, query: exp.Expr, outer: Scope) -> dict[str, Table]:
        if not (clause := query.args.get("with_")):
            return outer.ctes
        scope = Scope(dict(outer.ctes), outer)
        for cte in clause.expressions:
            if is_pasted(cte):
                continue
            name, names = cte.alias.lower(), [name.lower() for name in cte.alias_column_names]
            rounds = 1
            if clause.args.get("recursive") and isinstance(cte.this, exp.Union) and _reads(cte.this, name):
                scope.ctes[name] = self.read(cte.this.this, scope).renamed(names)
                # Each round can carry a value one column further.
                rounds += len(scope.ctes[name].columns)
            for _ in range(rounds):
                scope.ctes[name] = self.read(cte.this, scope).renamed(names)
        return scope.ctes

    def _select(self, select: exp.Select, scope: Scope) -> Table:
        if from_ := select.args.get("from_"):
            scope.rows = self._source(from_.this, scope).table.rows
            self._joins(from_.this, scope)
        self._joins(select, scope)
        for window in select.args.get("windows") or []:
            scope.windows[window.name.lower()] = self.expressions.frame(window, scope)
        columns, others = self._projections(select, scope)
        grain = scope.sources[0].table.grain if scope.sources else None
        self._filter("where", select, scope)
        # A window sees the rows that WHERE leaves, so they are part of its definition.
        if select.args.get("where") and any(item.find(exp.Window) for item in select.expressions):
            scope.aliases = {}
            columns, others = self._projections(select, scope)
        if select.args.get("group") or scope.aggregated:
            keys = self._group_keys(select, scope, columns)
            scope.rows = scope.rows.decided_by("group", combined(_group_shape(select), keys))
            grain = frozenset(key.digest for key in keys)
        scope.prefers_aliases = True
        self._filter("having", select, scope)
        self._filter("qualify", select, scope)
        if distinct := select.args.get("distinct"):
            on = distinct.args.get("on")
            listed = [self._key(key, scope, columns) for key in on.expressions or [on]] if on else None
            keys = listed or Table(tuple(columns), scope.rows, others).everything()
            scope.rows = scope.rows.decided_by("distinct", combined("distinct", _unordered(keys)))
            grain = frozenset(key.digest for key in keys)
        self._limit(select, scope, columns)
        return Table(tuple(columns), scope.rows, others, grain)

    def _source(self, node: exp.Expr, scope: Scope) -> Source:
        if node.args.get("pivots"):
            raise UnreadableSql("it uses PIVOT, UNPIVOT or a like construct")
        alias = node.args.get("alias")
        names = [column.name.lower() for column in alias.columns] if alias else []
        body = node.this if isinstance(node, exp.Lateral) else node
        if isinstance(body, exp.Subquery) and isinstance(body.this, exp.Table) and not alias:
            raise UnreadableSql("it groups joins in parentheses")
        if isinstance(body, exp.Table) and isinstance(body.this, exp.Identifier):
            table = (None if body.db else scope.ctes.get(body.name.lower())) or self._stored(body)
        elif isinstance(body, exp.Query | exp.Values):
            table = self.read(body, scope)
        else:
            table = self._function(body, scope)
        for key in ("sample", "version", "when"):
            if modifier := node.args.get(key):
                table = replace(table, rows=table.rows.with_rows(key, Rows(modifier.sql(comments=False))))
        return scope.add(node.alias_or_name.lower(), table.renamed(names))

    def _function(self, node: exp.Expr, scope: Scope) -> Table:
        """UNNEST, a series or a file: each of its columns is made from all of its arguments."""
        arguments = [node.this] if isinstance(node, exp.Table) else list(node.iter_expressions())
        values = [self.expressions.value(a, scope) for a in arguments if not isinstance(a, exp.TableAlias)]
        value = combined(node.key, values)
        if isinstance(node, exp.Table) and not value.reads and node.this.name.lower() not in _GENERATORS:
            return self._stored(node)
        return Table((), Rows("function").decided_by("unnest", value), value)

    def _values(self, node: exp.Values, scope: Scope) -> Table:
        cells = [
            [self.expressions.value(cell, scope) for cell in row.expressions] for row in node.expressions
        ]
        columns = [
            (f"col{n}", combined("values", column)) for n, column in enumerate(zip(*cells, strict=False))
        ]
        return Table(tuple(columns), Rows(f"{len(cells)} rows"))

    def _joins(self, node: exp.Expr, scope: Scope) -> None:
        for join in node.args.get("joins") or []:
            kind = (join.kind if join.kind in ("SEMI", "ANTI") else join.side or "inner").lower()
            before = replace(scope, sources=list(scope.sources))
            source = self._source(join.this, scope)
            scope.rows = scope.rows.with_rows((kind, join.method), source.table.rows)
            self._joins(join.this, scope)
            for name in _shared_names(join, before, source):
                left = self.expressions.column(name, before)
                right = self.expressions.column(name, Scope({}, sources=[source], rows=source.table.rows))
                self.expressions.note_join(left, right, kind)
                scope.rows = scope.rows.decided_by("join", combined("using", [left, right]))
                source.merged.add(name)
                scope.coalesced[name] = {"right": right, "full": either([left, right])}.get(kind, left)
            for key in ("on", "match_condition"):
                if condition := join.args.get(key):
                    self._decide("join", condition, scope)
                    self.expressions.note_joins(condition, kind)
            source.hidden = kind in ("semi", "anti")

    def _projections(self, select: exp.Select, scope: Scope) -> tuple[Columns, Value | None]:
        columns: Columns = []
        unlisted: list[Value] = []
        for item in select.expressions:
            if isinstance(item, exp.Star) or (isinstance(item, exp.Column) and item.is_star):
                sources = self._starred(item, scope)
                columns += self._star(item, sources, scope)
                unlisted += [source.table.others for source in sources if source.table.others]
                continue
            value = self.expressions.value(item, scope)
            name = item.output_name if isinstance(item, exp.Alias | exp.Column | exp.Dot) else ""
            columns.append(((name or item.sql(comments=False)).lower(), value))
            if isinstance(item, exp.Alias):
                scope.aliases[name.lower()] = value
            if item.find(exp.Explode, exp.Unnest, exp.ExplodingGenerateSeries):
                scope.rows = scope.rows.decided_by("unnest", value)
                # Unnesting a struct gives one column for each of its fields.
                unlisted += [] if name else [value]
        return columns, either(unlisted) if unlisted else None

    def _starred(self, item: exp.Expr, scope: Scope) -> list[Source]:
        if not isinstance(item, exp.Column):
            return scope.visible
        if source := scope.source(item.table.lower()):
            return [source]
        fields = combined("fields", [self.expressions.column(item.table.lower(), scope)])
        return [Source("", Table((), scope.rows, fields))]

    def _star(self, item: exp.Expr, sources: list[Source], scope: Scope) -> Columns:
        star = item.this if isinstance(item, exp.Column) else item
        if star.args.get("ilike"):
            raise UnreadableSql("it picks columns by pattern or position")
        excluded = {(c.text("table").lower(), c.name.lower()) for c in star.args.get("except_") or []}
        replaced = {r.alias.lower(): self.expressions.value(r, scope) for r in star.args.get("replace") or []}
        renamed = {r.this.name.lower(): r.alias.lower() for r in star.args.get("rename") or []}
        among = Scope({}, sources=sources, rows=scope.rows, aliases={})
        touched = {
            name: among.column(name) or self.expressions.column(name, among)
            for name in [*(name for _, name in sorted(excluded)), *replaced, *renamed]
        }
        self.expressions.mentions.update(*(value.reads for value in touched.values()))
        whole = item is star
        found = [
            (name, scope.coalesced.get(name, value) if whole else value)
            for source in sources
            for name, value in source.table.columns
            if not (whole and name in source.merged) and not {("", name), (source.alias, name)} & excluded
        ]
        listed = {name for name, _ in found}
        found += [(name, touched[name]) for name in {**replaced, **renamed} if name not in listed]
        return [(renamed.get(name, name), replaced.get(name, value)) for name, value in found]

    def _filter(self, clause: str, select: exp.Select, scope: Scope) -> None:
        if condition := select.args.get(clause):
            self._decide(clause, condition.this, scope)
            if clause == "where" and len(scope.sources) > 1:
                self.expressions.note_joins(condition, "inner")

    def _decide(self, clause: str, condition: exp.Expr, scope: Scope) -> None:
        scope.filtering = True
        scope.rows = scope.rows.decided_by(clause, self.expressions.value(condition, scope))
        scope.filtering = False

    def _group_keys(self, select: exp.Select, scope: Scope, columns: Columns) -> list[Value]:
        if not (group := select.args.get("group")):
            return []
        if not group.args.get("all") or group.expressions:
            return _unordered([self._key(key, scope, columns) for key in group.iter_expressions()])
        # An aggregate from a CTE is a plain key here, so look at this SELECT's own text.
        totals = {
            item.alias_or_name.lower() or item.sql(comments=False).lower()
            for item in select.expressions
            if item.find(exp.AggFunc) and not item.find(exp.Query)
        }
        return _unordered([value for name, value in columns if name not in totals and value.reads])

    def _key(self, key: exp.Expr, scope: Scope, columns: Columns) -> Value:
        """A key of GROUP BY, ORDER BY or DISTINCT ON, which may be a position in the SELECT list."""
        if isinstance(key, exp.Literal) and key.is_int:
            if 0 < int(key.name) <= len(columns) and not any(
                s.table.others for s in _star_sources(key, scope)
            ):
                return columns[int(key.name) - 1][1]
            return self.expressions.value(exp.Star(), scope)
        if isinstance(key, exp.Var | exp.Column) and key.name.upper() == "ALL":
            return combined("all", [value for _, value in columns])
        if isinstance(key, exp.Ordered):
            direction = (bool(key.args.get("desc")), key.args.get("nulls_first"))
            return combined(direction, [self._key(key.this, scope, columns)])
        if isinstance(key, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            return combined(key.key, [self._key(part, scope, columns) for part in key.expressions])
        return self.expressions.value(key, scope)

    def _limit(self, query: exp.Expr, scope: Scope, columns: Columns) -> None:
        """ORDER BY decides which rows exist only when some are then cut off."""
        scope.aliases = {**dict(columns), **scope.aliases}
        order = query.args.get("order")
        keys = [self._key(key, scope, columns) for key in order.expressions] if order else []
        cuts = [query.args[key] for key in ("limit", "offset", "sample") if query.args.get(key)]
        distinct = query.args.get("distinct")
        if cuts or (isinstance(distinct, exp.Distinct) and distinct.args.get("on")):
            amounts = [self.expressions.value(cut, scope) for cut in cuts]
            scope.rows = scope.rows.decided_by("order", combined("limit", [*keys, *amounts]))

    def _set_operation(self, query: exp.SetOperation, scope: Scope) -> Table:
        tables = [self.read(branch, scope) for branch in _branches(query)]
        by_name = bool(query.args.get("by_name"))
        if not by_name and len({len(table.columns) for table in tables if not table.others}) > 1:
            self.expressions.problems.add(
                f"the sides of a {query.key.upper()} differ in their number of columns"
            )
        rows = Rows(
            combined((query.key, by_name), [table.rows.steering for table in tables]).digest,
            frozenset().union(*(table.rows.inputs for table in tables)),
        )
        table = _stacked(tables, rows, by_name)
        self.expressions.operands.update(*(value.inputs for value in table.everything()))
        if query.args.get("distinct") or not isinstance(query, exp.Union):
            return replace(table, rows=rows.decided_by("distinct", combined("distinct", table.everything())))
        return table


_GENERATORS = ("range", "generate_series", "")


def _reads(query: exp.Expr, name: str) -> bool:
    return any(table.name.lower() == name and not table.db for table in query.find_all(exp.Table))


def _unordered(values: list[Value]) -> list[Value]:
    return sorted(values, key=lambda value: value.digest)


def _group_shape(select: exp.Select) -> str:
    group = select.args.get("group")
    return "totals" if group and group.args.get("totals") else "group"


def _star_sources(key: exp.Expr, scope: Scope) -> list[Source]:
    """The tables whose columns shift the positions in the SELECT list."""
    query = key.find_ancestor(exp.Select, exp.SetOperation)
    return scope.sources if query and query.is_star else []


def _shared_names(join: exp.Join, before: Scope, source: Source) -> list[str]:
    if join.method != "NATURAL":
        return [name.name.lower() for name in join.args.get("using") or []]
    if any(side.table.others for side in [*before.sources, source]):
        raise UnreadableSql("it has a natural join on a table whose columns are unknown")
    return [name for name, _ in source.table.columns if before.holders(name)]


def _branches(query: exp.SetOperation) -> Iterator[exp.Expr]:
    """A chain of like operations, flattened: generated unions are too long to recurse through."""
    rights = [query.expression]
    left = query.this
    while type(left) is type(query) and all(
        left.args.get(key) == query.args.get(key) for key in ("distinct", "by_name")
    ):
        rights.append(left.expression)
        left = left.this
    yield left
    yield from reversed(rights)


def _stacked(tables: list[Table], rows: Rows, by_name: bool) -> Table:
    unlisted = [table.others for table in tables if table.others]
    if by_name or len(unlisted) == len(tables):
        sources = [Source("", table) for table in tables]
        names = dict.fromkeys(name for table in tables for name, _ in table.columns)
        columns = [(n, either([value for s in sources if (value := s.column(n))])) for n in names]
        return Table(tuple(columns), rows, either(unlisted) if unlisted else None)
    # A side whose columns are unknown could put any of them in any position.
    unknown = [value for table in tables if table.others for value in table.everything()]
    known = [table.columns for table in tables if not table.others]
    columns = [
        (cells[0][0], either([*(value for _, value in cells), *unknown]))
        for cells in zip(*known, strict=False)
    ]
    others = combined("position", [value for _, value in columns]) if tables[0].others else None
    return Table(() if others else tuple(columns), rows, others)
