"""Opening a SQLite file that several processes share, and that states its format."""

import sqlite3
from pathlib import Path

from upstream.errors import BadInput


def open_sqlite(path: Path, busy_seconds: float, *, what: str, cure: str) -> tuple[sqlite3.Connection, int]:
    """A connection in autocommit, and the file's format, which is 0 for a new one."""
    try:
        db = sqlite3.connect(path, timeout=busy_seconds, isolation_level=None, check_same_thread=False)
        return db, db.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.Error as error:
        raise BadInput(f"{path}: cannot be opened as {what} ({error}). {cure}") from error
