"""SIGKILLs `apply` at every boundary of the write protocol, applies again, and checks the result.

    python -m benchmarks.kills [--points 200]

Each seed is a differently shaped plan. Every other trial is killed a second time while it recovers.
"""

import argparse
import random
import tempfile
from pathlib import Path

from tests.support.estates import Sandbox
from tests.support.kills import Trial
from tests.support.proxy import FaultyProxy
from tests.support.server import serving


def sweep(folder: Path, seed: int) -> tuple[int, int, list[str]]:
    """Trials, kills and failures for one plan, on a catalog of its own."""
    folder.mkdir()
    served, chance, kills, failures = Sandbox(folder), random.Random(seed), 0, []
    with serving(served.workspace.home) as url, FaultyProxy(url) as proxy:
        boundaries, _ = Trial(served, proxy, folder, seed).run()
        for kill_at in range(1, boundaries + 1):
            trial = Trial(served, proxy, folder, seed)
            kills += trial.run(kill_at)[1]
            if kill_at % 2:
                kills += trial.run(chance.randint(1, boundaries // 2))[1]
            try:
                assert trial.apply().status == "applied"
                trial.check()
            except AssertionError as error:
                failures.append(f"seed {seed}, boundary {kill_at}: {error}")
            trial.client.close()
    return boundaries, kills, failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--points", type=int, default=200, help="sweep further seeds until this many are done"
    )
    wanted = parser.parse_args().points
    seeds, points, kills, failures = 0, 0, 0, list[str]()
    with tempfile.TemporaryDirectory() as scratch:
        while points < wanted:
            swept, killed, failed = sweep(Path(scratch) / str(seeds), seeds)
            seeds, points, kills, failures = seeds + 1, points + swept, kills + killed, failures + failed
            print(f"{seeds} plans, {points} kill points, {kills} kills, {len(failures)} failures", flush=True)
    raise SystemExit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
