"""`score`, `history` and `explain`."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from upstream.cli.options import with_terminal
from upstream.cli.terminal import Terminal
from upstream.conformance.report import ScoreReport
from upstream.errors import BadInput
from upstream.spec.dates import parse_time
from upstream.text import percent
from upstream.workflows import score as workflows

if TYPE_CHECKING:
    from rich.console import RenderableType


@click.command()
@click.option("--fail-under", metavar="PERCENT", help="Exit 1 if the score is under this, from 0 to 100.")
@click.option("--as-of", metavar="TIME", help="Judge freshness, incidents and waivers at this time (UTC).")
@click.option("--all", "everything", is_flag=True, help="List every violation, team and domain.")
@with_terminal()
def score(terminal: Terminal, fail_under: str | None, as_of: str | None, everything: bool) -> bool:
    """Score the catalog against the spec."""
    threshold = None if fail_under is None else _threshold(fail_under)
    report = workflows.score(terminal.workspace, None if as_of is None else _time(as_of))

    def render(report: ScoreReport) -> "RenderableType":
        from upstream.cli.score_views import score_view  # Drawing is slow to import, and JSON needs none.

        return score_view(report, everything)

    terminal.answer(report, render)
    for warning in report.warnings:
        terminal.warn(warning)
    # No score is not a passing score.
    if threshold is not None and (not report.checks or report.passed * 100 < threshold * report.checks):
        terminal.note(f"The score, {percent(report.score)}, is under {threshold:g}%.")
        return False
    return True


@click.command()
@click.option("--limit", type=click.IntRange(1), default=30, show_default=True, help="How many to show.")
@with_terminal()
def history(terminal: Terminal, limit: int) -> None:
    """Show earlier scores, newest first."""
    from upstream.cli.score_views import history_view

    terminal.answer(workflows.history(terminal.workspace, limit), history_view)


@click.command()
@click.argument("asset")
@with_terminal()
def explain(terminal: Terminal, asset: str) -> None:
    """Show the checks of ASSET, given by name or urn, and the factors of its priority."""
    from upstream.cli.score_views import explanation_view

    terminal.answer(workflows.explain(terminal.workspace, asset), explanation_view)


def _threshold(text: str) -> float:
    try:
        value = float(text.strip().removesuffix("%"))
    except ValueError:
        value = -1
    if not 0 <= value <= 100:
        raise BadInput(
            f"--fail-under: {text!r} is not a percentage. Give a number from 0 to 100, such as 80."
        )
    return value


def _time(text: str) -> datetime:
    try:
        return parse_time(text)
    except (ValueError, OverflowError) as error:
        raise BadInput(f"--as-of: {error}.") from None
