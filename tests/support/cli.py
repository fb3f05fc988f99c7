"""Runs the real command line, in this process for speed."""

import json
from contextlib import chdir

from click.testing import CliRunner

from upstream.cli.main import cli


def run(folder, *arguments, expect=0, typed=None):
    """The result of `upstream ARGUMENTS` in `folder`, with `.stdout` and `.stderr`."""
    with chdir(folder):
        result = CliRunner().invoke(cli, [str(a) for a in arguments], input=typed, catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result


def run_json(folder, *arguments, expect=0):
    return json.loads(run(folder, *arguments, "--format", "json", expect=expect).stdout)
