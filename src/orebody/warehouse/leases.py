"""How a reader says that it is using a snapshot, so that `purge` spares it.

Each snapshot has an empty SQLite file. Readers hold a read transaction on it, which is a shared
lock on every platform and ends with their process.
"""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

_WAIT_SECONDS = 30


class Lease:
    """Held for as long as anything refers to it."""

    def __init__(self, path: Path) -> None:
        with suppress(sqlite3.OperationalError):  # without the file, the snapshot is gone anyway
            database = sqlite3.connect(
                f"{path.as_uri()}?mode=ro", _WAIT_SECONDS, uri=True, check_same_thread=False
            )
            weakref.finalize(self, database.close)
            database.execute("BEGIN")
            database.execute("SELECT 1 FROM sqlite_schema").fetchall()


def offer(path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    if not path.exists():  # closing a file would drop this process's locks on it
        path.touch()


@contextmanager
def without_readers(path: Path) -> Iterator[bool]:
    """Whether no one holds the lease. If so, no one can take it until the block ends."""
    with closing(sqlite3.connect(path, timeout=0)) as database:
        try:
            database.execute("PRAGMA journal_mode = MEMORY")
            database.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            is_free = False
        else:
            is_free = True
        yield is_free
