"""The named conditions that a change can wait for."""

from collections.abc import Callable

from upstream.serial import Json
from upstream.workspace import Workspace

CONDITIONS: dict[str, Callable[[Workspace, Json], Json | None]] = {}
"""Each takes the condition's arguments, and gives the measured values once it holds. An unknown name never does."""
