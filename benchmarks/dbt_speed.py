"""Whether ten times the dbt models, or ten times the rows, costs `sync` and `investigate` about ten times as much.

    python -m benchmarks.dbt_speed [--models 1000] [--rows 10000000]

Each project has chains of ten views over a feed, and one total of them all.
In the last three days one provider sends cents.
"""

import argparse
import json
import tempfile
from pathlib import Path

import duckdb

from benchmarks.timing import BIN, UPSTREAM, Timing, header, row, timed

CHAIN = 10
FEW_ROWS = 10_000

FILES = {
    "dbt_project.yml": "name: scale\nprofile: scale\n",
    "profiles.yml": "scale: {target: dev, outputs: {dev: {type: duckdb, path: scale.duckdb, threads: 2}}}\n",
    "upstream.yaml": "connections: {dbt_project: .}\ntiers: [{name: all, match: [{platforms: [dbt]}]}]\n",
    "models/sources.yml": "sources: [{name: raw, tables: [{name: payments}]}]\n",
}
FEED = """
create schema raw;
create table raw.payments as
select i as id, current_date - (1 + i % 100)::int as paid_on, ['a', 'b', 'c'][(1 + hash(i) % 3)::int] as provider,
    10 + (hash(i, 1) % 9000)::int / 100 as amount
from range({rows}) as numbers(i)
"""
FAULT = "update raw.payments set amount = amount * 100 where provider = 'a' and paid_on >= current_date - 3"


def measure(models: int, rows: int) -> dict[str, Timing]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_project(folder, models)
        execute(folder, FEED.format(rows=rows))
        timed(folder, BIN / "dbt", "build")
        synced = timed(folder, UPSTREAM, "sync")
        execute(folder, FAULT)
        symptom = "--asset", "total", "--column", "revenue"
        investigated = timed(folder, UPSTREAM, "investigate", *symptom, "--format", "json")
    if json.loads(investigated.output)["verdict"] != "cause_found":
        raise SystemExit("The investigation did not find the cause, so its time means nothing.")
    return {"sync": synced, "investigate": investigated}


def write_project(folder: Path, models: int) -> None:
    (folder / "models").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    for index in range(models):
        step = index % CHAIN
        parent = f"{{{{ ref('model_{index - 1}') }}}}" if step else "{{ source('raw', 'payments') }}"
        rows, totals = "id, paid_on, provider, amount", "paid_on, sum(amount) as revenue"
        sql = (
            f"select {rows} from {parent}"
            if step < CHAIN - 1
            else f"select {totals} from {parent} group by 1"
        )
        (folder / "models" / f"model_{index}.sql").write_text(sql)
    ends = (f"select * from {{{{ ref('model_{index}') }}}}" for index in range(CHAIN - 1, models, CHAIN))
    total = f"select paid_on, sum(revenue) as revenue from ({' union all '.join(ends)}) group by 1"
    (folder / "models" / "total.sql").write_text(total)


def execute(folder: Path, sql: str) -> None:
    with duckdb.connect(folder / "scale.duckdb") as warehouse:
        warehouse.execute(sql)


def compare(what: str, large: dict[str, Timing], small: dict[str, Timing]) -> None:
    for command, timing in large.items():
        row(
            f"`{command}`, {what}",
            timing,
            f"a tenth of that: {small[command]}",
            timing.seconds / small[command].seconds,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=10_000_000)
    options = parser.parse_args()
    header()
    compare(f"{options.rows:,} rows", measure(CHAIN, options.rows), measure(CHAIN, options.rows // 10))
    compare(
        f"{options.models:,} models",
        measure(options.models, FEW_ROWS),
        measure(options.models // 10, FEW_ROWS),
    )


if __name__ == "__main__":
    main()
