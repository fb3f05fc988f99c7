"""What `workspace.yaml` loads: the demo in `.demo`, made on first use."""

from pathlib import Path

from upstream.demo.definitions import demo_definitions
from upstream.demo.starting import start_if_missing

FOLDER = Path(".demo").absolute()

start_if_missing(FOLDER)
defs = demo_definitions(FOLDER)
