"""The SQLite catalog. Parquet files never change; one transaction here publishes a set of them."""

import sqlite3
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from orebody.core.errors import InputError
from orebody.core.files import sha256_of
from orebody.warehouse import leases
from orebody.warehouse.schema import Schema
from orebody.warehouse.state import Record, State

FORMAT_VERSION = 1
FILE_NAME = "catalog.sqlite"

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE snapshot (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created TEXT NOT NULL,
    record TEXT NOT NULL,
    schema TEXT NOT NULL,
    state BLOB NOT NULL
);
CREATE TABLE file (
    snapshot INTEGER NOT NULL REFERENCES snapshot,
    table_name TEXT NOT NULL,
    path TEXT NOT NULL,
    rows INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (snapshot, table_name, path)
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_BUSY_SECONDS = 30
_TICK_NS, _COARSE_TICK_NS = 50_000_000, 2_000_000_000

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class StoredFile:
    path: str  # relative to the warehouse, so that a project can be moved or copied
    rows: int
    bytes: int
    sha256: str

    def damage(self, folder: Path, thoroughly: bool) -> str | None:
        """What is wrong with it. Only a thorough look reads it."""
        path = folder / self.path
        if not path.is_file():
            return "is missing"
        if path.stat().st_size != self.bytes or (thoroughly and sha256_of(path) != self.sha256):
            return "has been changed or damaged"
        return None


Files = Mapping[str, list[StoredFile]]  # by table


@dataclass(frozen=True)
class Entry:
    """A line of the history."""

    id: int
    created: datetime
    record: Record


@dataclass(frozen=True)
class Snapshot:
    id: int
    created: datetime
    schema: Schema
    files: Files
    folder: Path
    lease: leases.Lease = field(repr=False)

    def paths(self, table: str) -> list[Path]:
        return [self.folder / file.path for file in self.files[table]]

    def rows(self, table: str) -> int:
        return sum(file.rows for file in self.files.get(table, ()))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _to_json(value: Any) -> bytes:
    kind: Any = type(value)
    return _adapter(kind).dump_json(value, exclude_defaults=True)


def _from_json(kind: type[Stored], text: str | bytes) -> Stored:
    value: Stored = _adapter(kind).validate_json(text)  # type: ignore[arg-type]
    return value


class Catalog:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / FILE_NAME

    def create(self) -> None:
        """Comes before any data file, so data without a catalog is never a build's litter."""
        with self._connection() as database:
            if not _version(database):
                database.executescript(_TABLES)

    def exists(self) -> bool:
        return bool(self._rows("SELECT 1"))

    def latest_id(self) -> int | None:
        return next((number for (number,) in self._rows("SELECT max(id) FROM snapshot")), None)

    def stamp(self) -> object:
        """Equal stamps mean that nothing was published in between. Asking costs far more."""
        try:
            about = self._path.stat()
        except OSError:
            return object()
        # A file can change again within one tick of its clock, or of a coarse disk's.
        tick = _COARSE_TICK_NS if about.st_mtime_ns % 1_000_000_000 == 0 else _TICK_NS
        is_settled = time.time_ns() - about.st_mtime_ns > tick
        return (about.st_mtime_ns, about.st_ctime_ns, about.st_ino) if is_settled else object()

    def history(self) -> list[Entry]:
        """Earliest first."""
        return [
            Entry(number, datetime.fromisoformat(created), _from_json(Record, record))
            for number, created, record in self._rows(
                "SELECT id, created, record FROM snapshot ORDER BY id"
            )
        ]

    def snapshot(self, number: int) -> Snapshot | None:
        """The snapshot, which `purge` spares while this value lives; None if there is none."""
        lease = leases.Lease(self.lease_path(number))
        found = self._rows("SELECT created, schema FROM snapshot WHERE id = ?", number)
        if not found:
            return None
        ((created, schema),) = found
        files: dict[str, list[StoredFile]] = {}
        for table, *about in self._rows(
            "SELECT table_name, path, rows, bytes, sha256 FROM file WHERE snapshot = ? "
            "ORDER BY bytes DESC",  # the engine is faster with the largest file first
            number,
        ):
            files.setdefault(table, []).append(StoredFile(*about))
        described = _from_json(Schema, schema)
        return Snapshot(
            number, datetime.fromisoformat(created), described, files, self.folder, lease
        )

    def latest(self) -> Snapshot | None:
        while (number := self.latest_id()) is not None:
            if snapshot := self.snapshot(number):  # else a build and a purge came in between
                return snapshot
        return None

    def state(self, number: int) -> State:
        ((packed,),) = self._rows("SELECT state FROM snapshot WHERE id = ?", number)
        return _from_json(State, zlib.decompress(packed))

    def sizes(self, without: Collection[int] = ()) -> dict[str, int]:
        """The bytes of each file that a snapshot holds, other than these snapshots."""
        listed = self._rows("SELECT snapshot, path, bytes FROM file")
        return {path: size for number, path, size in listed if number not in without}

    def publish(self, record: Record, schema: Schema, state: State, files: Files) -> int:
        """Makes these files the latest snapshot, all at once, and returns its number."""
        created = datetime.now(UTC).isoformat(timespec="milliseconds")
        texts = _to_json(record).decode(), _to_json(schema).decode()
        with self._connection() as database, database:
            number: int = database.execute(
                "INSERT INTO snapshot VALUES (NULL, ?, ?, ?, ?) RETURNING id",
                [created, *texts, zlib.compress(_to_json(state))],
            ).fetchall()[0][0]
            database.executemany(
                "INSERT INTO file VALUES (?, ?, ?, ?, ?, ?)",
                [
                    (number, table, file.path, file.rows, file.bytes, file.sha256)
                    for table, stored in files.items()
                    for file in stored
                ],
            )
            leases.offer(self.lease_path(number))
        return number

    def forget(self, number: int) -> None:
        with self._connection() as database, database:
            database.execute("PRAGMA secure_delete = true")
            database.execute("DELETE FROM file WHERE snapshot = ?", [number])
            database.execute("DELETE FROM snapshot WHERE id = ?", [number])

    def copy_to(self, other: "Catalog") -> None:
        with self._connection() as ours, other._connection() as theirs:
            ours.backup(theirs)

    def damage(self) -> list[str]:
        return [text for (text,) in self._rows("PRAGMA integrity_check") if text != "ok"]

    def lease_path(self, number: int) -> Path:
        return self.folder / "readers" / str(number)

    def _rows(self, query: str, *values: object) -> list[Any]:
        """No rows, while there is no catalog."""
        if not self._path.exists():
            return []
        with self._connection() as database:
            return database.execute(query, values).fetchall() if _version(database) else []

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=_BUSY_SECONDS)) as database:
                if (version := _version(database)) > FORMAT_VERSION:
                    raise InputError(
                        f"The warehouse in {self.folder} has format {version}, and this Orebody "
                        f"reads up to {FORMAT_VERSION}. Upgrade Orebody to open it."
                    )
                yield database
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot use the catalog {self._path}: {error}.") from error


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
