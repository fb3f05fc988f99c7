"""State in SQLite, which a sensor, a server and a command can all hold open at once."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from upstream.adapters.state.tables import BUSY_SECONDS, FORMAT, SCHEMA, Tables, lock_is_taken, refuse_newer
from upstream.errors import BadInput, ServiceFailed


class SqliteState(Tables):
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._db = sqlite3.connect(
                path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            stored_format = self._db.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.Error as error:
            raise BadInput(
                f"{path}: cannot be opened as state ({error}). Restore it from a backup."
            ) from error
        refuse_newer(stored_format, path)
        if stored_format == 0:
            self._create()

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def lock(self, name: str, wait_seconds: float) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.path.with_name(f"{name}.lock"))
        try:
            lock.acquire(timeout=wait_seconds)
        except Timeout as error:
            raise lock_is_taken(name, wait_seconds) from error
        try:
            yield
        finally:
            lock.release()

    def _create(self) -> None:
        # Switching to WAL does not wait for other connections, so first uses take turns.
        with self.lock("create", BUSY_SECONDS):
            self._run("PRAGMA journal_mode = WAL")
            with self.transaction():
                for statement in SCHEMA:
                    self._run(statement.format(bytewise=""))
                self._run(f"PRAGMA user_version = {FORMAT}")

    def _begin(self) -> None:
        self._run("BEGIN IMMEDIATE")

    def _run(self, sql: str, *arguments: Any) -> list[Any]:
        try:
            return self._db.execute(sql, arguments).fetchall()
        except sqlite3.DatabaseError as error:
            raise ServiceFailed(f"{self.path}: {error}. Check the disk and the file, then retry.") from error
