"""`approve`, `reject` and `check`."""

from pathlib import Path

import click
import orjson

from upstream.cli.options import with_terminal
from upstream.cli.plan_views import ruling_view, trial_view
from upstream.cli.terminal import Terminal
from upstream.errors import BadInput
from upstream.files import read_text
from upstream.workflows import decide

MAX_PLAN_BYTES = 256 * 1024 * 1024

_by = click.option("--by", required=True, metavar="NAME", help="Who decides.")
_only = click.option("--only", multiple=True, metavar="ID,...", help="Just these changes.")
_note = click.option("--note", "--reason", default="", help="Why, for the ledger.")


@click.command()
@click.argument("plan")
@click.option("--fingerprint", required=True, help="The whole fingerprint of the plan that you read.")
@_by
@_only
@_note
@click.option("--reconsider", is_flag=True, help="Approve changes that were rejected before.")
@with_terminal()
def approve(
    terminal: Terminal,
    plan: str,
    fingerprint: str,
    by: str,
    only: tuple[str, ...],
    note: str,
    reconsider: bool,
) -> bool:
    """Approve PLAN, or some of its changes together with those that they need."""
    ruling = decide.approve(
        terminal.workspace, plan, fingerprint, by, _ids(only), note=note, reconsider=reconsider
    )
    terminal.answer(ruling, ruling_view)
    return ruling.status != "refused"


@click.command()
@click.argument("plan")
@_by
@_only
@_note
@with_terminal()
def reject(terminal: Terminal, plan: str, by: str, only: tuple[str, ...], note: str) -> bool:
    """Reject PLAN, or some of its changes. This withdraws any earlier approval of them."""
    ruling = decide.reject(terminal.workspace, plan, by, _ids(only), note=note)
    terminal.answer(ruling, ruling_view)
    return ruling.status != "refused"


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@with_terminal()
def check(terminal: Terminal, file: Path) -> bool:
    """Try the plan in FILE against the policy gate. Nothing runs."""
    cure = "Save one with `upstream show PLAN --format json`."
    try:
        document = orjson.loads(read_text(file, max_bytes=MAX_PLAN_BYTES))
    except orjson.JSONDecodeError as error:
        raise BadInput(f"{file}:{error.lineno}:{error.colno}: {error.msg}. {cure}") from None
    if not isinstance(document, dict) or not document.keys() & {"fingerprint", "changes"}:
        raise BadInput(f"{file}: this is not a plan. {cure}")
    trial = decide.check(terminal.workspace, document)
    terminal.answer(trial, trial_view)
    return trial.authorized


def _ids(only: tuple[str, ...]) -> list[str] | None:
    return " ".join(only).replace(",", " ").lower().split() if only else None
