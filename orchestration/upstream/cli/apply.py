"""`apply`."""

import click

from upstream.cli.options import with_terminal
from upstream.cli.plan_views import applied_view
from upstream.cli.terminal import Terminal
from upstream.errors import ServiceFailed
from upstream.workflows import apply as workflows


@click.command()
@click.argument("plan")
@with_terminal()
def apply(terminal: Terminal, plan: str) -> bool:
    """Write the approved changes of PLAN, and measure the result. Safe to run again."""
    applied = workflows.apply(terminal.workspace, plan)
    terminal.answer(applied, applied_view)
    return succeeded(applied)


def succeeded(applied: workflows.Applied) -> bool:
    if applied.outage:
        raise ServiceFailed(
            f"{applied.outage}\nWhat landed is on record. `upstream apply {applied.plan}` goes on from there."
        )
    return applied.status == "applied"
