"""New rows that look like real business: earlier events and their children, later and under new keys."""

from collections.abc import Mapping

from upstream.evaluation import quoting
from upstream.evaluation.subject import Subject
from upstream.evaluation.survey import Table


def fresh_value(subject: Subject, table: Table, column: str) -> str:
    """An expression for an unused value of a unique column, in the form of the values it has."""
    quoted, position = quoting.name(column), "row_number() over ()"
    if table.types[column] not in ("VARCHAR", "UUID"):
        return f"(select max({quoted}) from {table.sql}) + {position}"
    digits = f"regexp_extract({quoted}::varchar, '\\d+$')"
    numbered, highest, upper, rows = subject.db.execute(f"""
        select bool_and(regexp_full_match({quoted}::varchar, '\\D*\\d{{1,18}}')),
            max(try_cast({digits} as bigint)),
            bool_and({quoted}::varchar = upper({quoted}::varchar)),
            count(*)
        from {table.sql}""").fetchall()[0]
    if numbered:
        number = f"({highest} + {position})::varchar"
        padded = f"lpad({number}, greatest(len({number}), len({digits}))::int, '0')"
        return f"regexp_replace({quoted}, '\\d+$', '') || {padded}"
    tail = f"md5(({rows} + {position})::varchar)[:8]"
    return f"({quoted}::varchar)[:-9] || {f'upper({tail})' if upper else tail}"


def clone(subject: Subject, table: Table, rows: str, later_days: int, values: Mapping[str, str]) -> None:
    """Adds a copy of the `rows`, `later_days` later, with `values` (SQL, by column) in place of theirs."""
    referring = {reference.column for reference in table.references}
    replaced = {
        **{c: f"{quoting.moment(c)} + to_days({later_days})" for c in table.times},
        **{c: fresh_value(subject, table, c) for c in table.unique if c not in referring},
        **values,
    }
    columns = ", ".join(
        f"cast({replaced.get(column, quoting.name(column))} as {native}) as {quoting.name(column)}"
        for column, native in table.types.items()
    )
    if table.time:
        rows += f" and {quoting.moment(table.time)}::date + {later_days} <= date '{subject.end(table.id)}'"
    copies, key = quoting.name(f"copies of {table.id}"), quoting.name(table.key or next(iter(table.types)))
    subject.db.execute(f"""create or replace temp table {copies} as
        select original.{key} as copied_from, {columns} from {table.sql} as original where {rows}""")
    subject.change(table, f"insert into {table.sql} by name select * exclude (copied_from) from {copies}")
    for child, column in subject.referrers(table):
        if child.parent == (column, table.id):
            link = f"original.{quoting.name(column)}"
            inherited = {name: value for name, value in values.items() if name in child.categories}
            inherited[column] = f"(select copy.{key} from {copies} as copy where copied_from = {link})"
            clone(subject, child, f"{link} in (select copied_from from {copies})", later_days, inherited)
