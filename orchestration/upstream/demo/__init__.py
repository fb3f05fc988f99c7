"""The demo estate. No other part of Upstream knows that it exists."""

from upstream.demo.estate import (
    FEEDS,
    bundled,
    create,
    is_demo,
    load_feeds,
    metadata_file,
    outlived_repair,
    warehouse_file,
)
from upstream.demo.seeding import reset, seed

__all__ = [
    "FEEDS",
    "bundled",
    "create",
    "is_demo",
    "load_feeds",
    "metadata_file",
    "outlived_repair",
    "reset",
    "seed",
    "warehouse_file",
]
