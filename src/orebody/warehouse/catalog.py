"""The SQLite catalog. Parquet files never change; one transaction here publishes a set of them."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from orebody.core.errors import InputError
from orebody.warehouse.schema import Schema

FORMAT_VERSION = 1

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS snapshot (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created TEXT NOT NULL,
    schema TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS file (
    snapshot INTEGER NOT NULL REFERENCES snapshot,
    table_name TEXT NOT NULL,
    path TEXT NOT NULL,
    rows INTEGER NOT NULL,
    PRIMARY KEY (snapshot, table_name, path)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_BUSY_SECONDS = 30


@dataclass(frozen=True)
class StoredFile:
    path: Path
    rows: int


@dataclass(frozen=True)
class Snapshot:
    id: int
    schema: Schema
    files: Mapping[str, list[StoredFile]]


@cache
def _schemas() -> TypeAdapter[Schema]:
    return TypeAdapter(Schema)


class Catalog:
    """File paths are stored relative to `folder`, so a project can be moved or copied."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / "catalog.sqlite"

    def latest_id(self) -> int | None:
        if not self._path.exists():
            return None
        with self._connection() as database:
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                return None
            latest: int | None = database.execute("SELECT max(id) FROM snapshot").fetchone()[0]
            return latest

    def snapshot(self, number: int) -> Snapshot:
        files: dict[str, list[StoredFile]] = {}
        with self._connection() as database:
            (schema,) = database.execute(
                "SELECT schema FROM snapshot WHERE id = ?", [number]
            ).fetchone()
            listed = "SELECT table_name, path, rows FROM file WHERE snapshot = ? ORDER BY path"
            for table, path, rows in database.execute(listed, [number]):
                files.setdefault(table, []).append(StoredFile(self.folder / path, rows))
        for file in (file for listed_files in files.values() for file in listed_files):
            if not file.path.is_file():
                raise InputError(f"The warehouse has lost {file.path}. Restore it, or build again.")
        return Snapshot(number, _schemas().validate_json(schema), files)

    def paths_in_use(self) -> set[Path]:
        if self.latest_id() is None:
            return set()
        with self._connection() as database:
            return {self.folder / path for (path,) in database.execute("SELECT path FROM file")}

    def publish(self, schema: Schema, files: Mapping[str, list[StoredFile]]) -> int:
        """Makes these files the latest snapshot, all at once, and returns its number."""
        created = datetime.now(UTC).isoformat(timespec="seconds")
        described = _schemas().dump_json(schema, exclude_defaults=True).decode()
        with self._connection() as database:
            database.executescript(_TABLES)
            with database:
                added = "INSERT INTO snapshot (created, schema) VALUES (?, ?) RETURNING id"
                number: int = database.execute(added, [created, described]).fetchone()[0]
                database.executemany(
                    "INSERT INTO file VALUES (?, ?, ?, ?)",
                    [
                        (number, table, file.path.relative_to(self.folder).as_posix(), file.rows)
                        for table, stored in files.items()
                        for file in stored
                    ],
                )
        return number

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=_BUSY_SECONDS)) as database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > FORMAT_VERSION:
                    raise InputError(
                        f"The warehouse in {self.folder} has format {version}, and this Orebody "
                        f"reads up to {FORMAT_VERSION}. Upgrade Orebody to open it."
                    )
                yield database
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot use the catalog {self._path}: {error}.") from error
