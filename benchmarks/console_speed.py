"""How fast the console's pages answer on a large estate: python -m benchmarks.console_speed [--assets N]."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import orjson

from benchmarks.estate import SPEC, write_estate
from benchmarks.timing import UPSTREAM, timed

TARGET_MS = 300
REQUESTS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, default=20_000)
    assets = parser.parse_args().assets
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pages = prepare(folder, assets)
        with console(folder) as client:
            print("| Page | First | Median | Slowest | Slowest while rescoring |\n|---|---|---|---|---|")
            idle = {
                title: [answer_ms(client, path) for _ in range(REQUESTS)] for title, path in pages.items()
            }
            busy = while_rescoring(client, folder, pages)
    for title, times in idle.items():
        figures = times[0], statistics.median(times), max(times), max(busy[title])
        print(f"| {title} | {' | '.join(f'{ms:.0f} ms' for ms in figures)} |")
    slowest = max(max(times) for times in (*idle.values(), *busy.values()))
    print(f"\nThe slowest answer took {slowest:.0f} ms; the target is {TARGET_MS} ms.")


def prepare(folder: Path, assets: int) -> dict[str, str]:
    """An estate with one applied plan of 1,000 changes, one open plan, an investigation and a gate decision."""

    def upstream(*arguments: str) -> dict[str, str]:
        return dict(
            orjson.loads(timed(folder, UPSTREAM, *arguments, "--format", "json", exits=(0, 1)).output)
        )

    write_estate(folder / "estate.json", assets)
    (folder / "upstream.yaml").write_text(SPEC)
    experiment = {"asset": "urn:li:dataset:(urn:li:dataPlatform:dbt,db.main.model_3,PROD)"}
    scores = {"baseline": {"task": 1}, "candidate": {"task": 0.5}}
    (folder / "experiment.json").write_bytes(orjson.dumps(experiment | scores))
    upstream("catalog", "import", "estate.json")
    applied = upstream("plan")
    upstream("approve", applied["id"], "--fingerprint", applied["fingerprint"], "--by", "benchmark")
    upstream("apply", applied["id"])
    report = upstream("investigate", "--asset", experiment["asset"])["id"]
    return {
        "Estate": "/",
        "Estate, searched and sorted": "/?search=model+owner&order=name&page=40",
        "Plans": "/plans",
        "An open plan": f"/plans/{upstream('plan')['id']}",
        "An applied plan": f"/plans/{applied['id']}",
        "Incidents": "/incidents",
        "An investigation": f"/incidents/{report}",
        "Its handoff": f"/incidents/{report}/handoff",
        "Impact": "/impact",
        "A gate decision": f"/impact/{upstream('gate', '--experiment', 'experiment.json')['id']}",
        "Ledger, searched": "/ledger?search=owner",
    }


@contextmanager
def console(folder: Path) -> Iterator[httpx.Client]:
    began = time.perf_counter()
    command = [UPSTREAM, "console", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            link = process.stdout.readline().split()[-1]
            print(f"Ready in {time.perf_counter() - began:.1f} s.\n")
            with httpx.Client(base_url=link.partition("/signin")[0], trust_env=False, timeout=60) as client:
                client.get(link)
                yield client
        finally:
            process.terminate()


def while_rescoring(client: httpx.Client, folder: Path, pages: dict[str, str]) -> dict[str, list[float]]:
    """Goes round the pages from when the spec is touched until the new score is served."""
    times: dict[str, list[float]] = {title: [] for title in pages}
    before = client.get("/api/estate").json()["as_of"]
    (folder / "upstream.yaml").touch()
    while True:
        for title, path in pages.items():
            times[title].append(answer_ms(client, path))
        if client.get("/api/estate").json()["as_of"] != before:
            return times


def answer_ms(client: httpx.Client, path: str) -> float:
    began = time.perf_counter()
    client.get(path).raise_for_status()
    return (time.perf_counter() - began) * 1000


if __name__ == "__main__":
    main()
