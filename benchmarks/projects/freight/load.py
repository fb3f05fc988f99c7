"""Fills the `landing` schema of a freight carrier's warehouse with generated data.

The same seed and last day give the same rows. Run it before `dbt build` or `upstream eval`.
"""

import argparse
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb

HERE = Path(__file__).parent


def load(path: Path, seed: int, last_day: date, days: int) -> None:
    with duckdb.connect(path) as warehouse:
        for name, value in {"seed": seed, "last_day": last_day, "days": days}.items():
            warehouse.execute(f"SET VARIABLE {name} = ?", [value])
        warehouse.execute((HERE / "landing.sql").read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--days", type=int, default=140)
    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    parser.add_argument("--last-day", type=date.fromisoformat, default=yesterday)
    load(HERE / "freight.duckdb", **vars(parser.parse_args()))
