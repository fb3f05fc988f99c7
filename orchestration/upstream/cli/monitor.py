"""`upstream monitor`."""

from typing import TYPE_CHECKING

import click

from upstream.cli.options import with_terminal
from upstream.cli.terminal import Terminal
from upstream.text import count, listing

if TYPE_CHECKING:
    from rich.console import RenderableType

    from upstream.incidents.monitors.alerts import Alert
    from upstream.workflows.monitor import Monitored

MOST_SHOWN = 15


@click.command()
@click.option("--accept", is_flag=True, help="Take the data as it is now for normal, and open no incident.")
@click.option("--all", "everything", is_flag=True, help="List every check that failed or is unknown.")
@with_terminal()
def monitor(terminal: Terminal, accept: bool, everything: bool) -> bool:
    """Check the data, and group failures into incidents.

    Exits with 1 if a check fails.
    """
    from upstream.workflows.monitor import monitor

    view = monitor(terminal.workspace, accept=accept)
    terminal.answer(view, lambda view: _draw(view, everything))
    return accept or not view.failed


def _draw(view: "Monitored", everything: bool) -> "RenderableType":
    from upstream.cli.drawing import heading, line, more, stack, status, table
    from upstream.cli.respond import response_view

    listed = [c for wanted in ("failed", "unknown") for c in view.checks if c.status == wanted]
    shown = listed if everything else listed[:MOST_SHOWN]
    rows = [[status(c.status), c.table, c.monitor.replace("_", " "), c.reason] for c in shown]
    return stack(
        line(
            (f"{count(view.tables, 'table')} checked", "bold"),
            f": {view.passed:,} checks passed, {view.failed:,} failed, {view.unknown:,} unknown.",
        ),
        heading("Checks") if rows else None,
        table(["=Status", "=Table", "=Monitor", "Finding"], rows) if rows else None,  # type: ignore[arg-type]
        more(len(listed), len(shown), "--all lists them."),
        heading("Open incidents") if view.incidents else None,
        *(line(_incident(alert, view)) for alert in view.incidents),
        *map(response_view, view.responses),
        line(f"\n{_next_step(view)}") if view.plan else None,
    )


def _incident(alert: "Alert", view: "Monitored") -> str:
    from upstream import urns

    age = "New" if alert.id in view.opened else f"Open since {alert.opened_at:%Y-%m-%d %H:%M} UTC"
    if not alert.failing:
        return f"{age}: {alert.table} passes again. Resolve the incident in the catalog to close it."
    names = {check.node: check.table for check in view.checks}
    urn, column = alert.symptom
    command = f"upstream investigate --asset {urns.name(urn)}" + (f" --column {column}" if column else "")
    return (
        f"{age}: {alert.table}. {alert.reason}.\n"
        f"  Failing: {listing([names[key] for key in alert.failing], 5)}\n  Next: {command}"
    )


def _next_step(view: "Monitored") -> str:
    if view.plan_status == "applied":
        return f"Plan {view.plan} was written to the catalog, as far as policies.preapproved allows."
    return f"Plan {view.plan} would tell the catalog. See it with `upstream show {view.plan}`."
