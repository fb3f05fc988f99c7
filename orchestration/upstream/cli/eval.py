"""`upstream eval`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from upstream.cli.options import with_terminal
from upstream.text import count, percent, printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from upstream.cli.terminal import Terminal
    from upstream.evaluation.evaluate import Replay
    from upstream.evaluation.results import Evaluation, Tally, Trial


@click.command()
@click.argument("project", required=False, type=click.Path(path_type=Path))
@click.option("--seed", type=int, default=1, show_default=True, help="The same seed gives the same trials.")
@click.option("--faults", type=click.IntRange(0), default=150, show_default=True, help="Visible faults.")
@click.option("--controls", type=click.IntRange(0), default=60, show_default=True, help="Healthy controls.")
@click.option("--family", "families", multiple=True, metavar="NAME", help="Only this kind. May be repeated.")
@click.option("--monitors/--no-monitors", default=True, help="Measure the monitors too, which takes longer.")
@click.option("--trial", metavar="NAME", help="Replay one trial, such as scale-2, with its full report.")
@click.option("--keep", type=click.Path(path_type=Path), metavar="DIR", help="Save that trial's project.")
@with_terminal()
def eval(
    terminal: "Terminal",
    project: Path | None,
    seed: int,
    faults: int,
    controls: int,
    families: tuple[str, ...],
    monitors: bool,
    trial: str | None,
    keep: Path | None,
) -> None:
    """Measure the investigator with seeded random faults.

    Works on a copy of PROJECT, any dbt-duckdb project (default: the spec's), and never writes to it.
    """
    if keep and not trial:
        raise click.UsageError("--keep saves one trial's project, so it needs --trial.")

    from upstream.evaluation.evaluate import evaluate, replay

    workspace = terminal.workspace
    if trial:
        terminal.answer(replay(workspace, trial, project, seed=seed, keep=keep), _replay)
    else:
        found = evaluate(
            workspace,
            project,
            seed=seed,
            faults=faults,
            controls=controls,
            families=families,
            monitors=monitors,
        )
        terminal.answer(found, _evaluation)


def _evaluation(view: "Evaluation") -> "RenderableType":
    from rich.console import Group
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("Family")
    for heading in ("Trials", "Right", "Wrong", "Abstained", "Crashed", "Alarms", "Invisible", "Loud"):
        table.add_column(heading, justify="right")
    for row in view.families:
        numbers = (row.right, row.wrong, row.abstained, row.crashed, row.alarms, row.invisible, row.loud)
        table.add_row(row.name, str(row.trials), *(str(number or "") for number in numbers))
    misses = [_trial(trial) for trial in view.trials if trial.outcome != "right"]
    if misses:
        misses.append(f"Replay one with --seed {view.seed} --trial NAME.\n")
    return Group(*misses, table, "", *_summary(view))


def _summary(view: "Evaluation") -> list[str]:
    faults, controls = view.faults, view.controls
    lines = [
        f"{count(faults.trials, 'visible fault')}: {_share(faults.right, faults)} right, "
        f"{_share(faults.wrong, faults)} wrong, {_share(faults.abstained, faults)} abstained.",
        f"Left out: {faults.invisible:,} that moved no watched column by 5% (invisible), "
        f"{faults.loud:,} that broke the build (loud).",
        f"{count(controls.trials, 'healthy control')}: {controls.wrong:,} given a cause.",
    ]
    if crashed := faults.crashed + controls.crashed:
        lines.append(f"The investigator crashed in {count(crashed, 'trial')}.")
    if quiet := view.false_alarms:
        rate = percent(len(quiet.alarms) / quiet.table_days if quiet.table_days else None)
        lines.append(
            f"Monitors caught {_share(faults.alarms, faults)} of the faults, and failed on "
            f"{len(quiet.alarms):,} of {count(quiet.table_days, 'healthy table-day')} ({rate})."
        )
    return lines


def _share(number: int, tally: "Tally") -> str:
    return percent(number / tally.trials if tally.trials else None)


def _trial(trial: "Trial") -> str:
    symptom = trial.symptom
    lines = [
        f"{trial.name}: {trial.outcome} ({trial.answer})",
        f"  changed  {trial.mutation.describe()}",
        *([f"  also     {trial.distractor.describe()}"] if trial.distractor else []),
        f"  asked    {symptom.asset}.{symptom.column} ({symptom.moved:+.0%})",
        f"  profiles {', '.join(trial.profiles)}",
    ]
    return printable("\n".join(lines))


def _replay(view: "Replay") -> "RenderableType":
    from rich.console import Group

    from upstream.cli.investigate_views import draw_report

    return Group(draw_report(view.report) if view.report else "", "", _trial(view.trial))
