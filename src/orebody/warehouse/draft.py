"""Changing a warehouse: the writer's lock, and a snapshot that is put together out of sight."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import filelock
import polars as pl

from orebody.core.errors import InputError
from orebody.core.files import flush, sha256_of
from orebody.core.pool import run_each
from orebody.core.progress import stop_if_cancelled
from orebody.table import sql
from orebody.table.duck import Duck, parquet
from orebody.warehouse.catalog import FILE_NAME, Catalog, StoredFile
from orebody.warehouse.schema import Schema
from orebody.warehouse.state import Record, State
from orebody.warehouse.tables import StoredTables

_DATA, _STAGING = "data", "staging"


@contextmanager
def writing(catalog: Catalog) -> Iterator[None]:
    """Makes the caller the only writer. Whatever it leaves unpublished is cleared away."""
    try:
        catalog.folder.mkdir(exist_ok=True)
        with filelock.FileLock(catalog.folder / "build.lock", timeout=0):
            if not catalog.exists() and any(catalog.folder.glob(f"{_DATA}/*")):
                raise InputError(
                    f"{catalog.folder} has data but has lost its {FILE_NAME}. Restore it from a "
                    "backup, or delete that folder to start again."
                )
            catalog.create()
            _sweep(catalog)
            try:
                yield
            finally:
                _sweep(catalog)
    except filelock.Timeout:
        raise InputError(
            "Another build of this project is running. Try again when it ends."
        ) from None
    except OSError as error:
        raise InputError(f"Stopped, and the warehouse is as it was: {error}") from error


def _sweep(catalog: Catalog) -> None:
    shutil.rmtree(catalog.folder / _STAGING, ignore_errors=True)
    published = {catalog.folder / path for path in catalog.sizes()}
    for path in set(catalog.folder.glob(f"{_DATA}/*.parquet")) - published:
        with suppress(OSError):  # Windows refuses while it is open; the next writer tries again
            path.unlink()


@dataclass(frozen=True)
class Scratch:
    """Rows on disk that last as long as the draft."""

    path: Path
    rows: int

    def table(self, alias: str = "") -> sql.Node:
        return parquet([self.path], alias)


class Draft(StoredTables):
    """The next snapshot. It starts as the latest one, and only a writer may make it."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.previous = catalog.latest()
        self.earlier = catalog.state(self.previous.id) if self.previous else State()
        self.now = datetime.now(UTC)
        self.notes: list[str] = []
        self._staging = catalog.folder / _STAGING
        self._scratch_numbers = count()
        for folder in (self._staging, catalog.folder / _DATA):
            folder.mkdir(exist_ok=True)
        files = self.previous.files if self.previous else {}
        super().__init__(catalog.folder, files, Duck(spill_under=self._staging))

    def has_changed(self, table: str) -> bool:
        before = self.previous.files.get(table, []) if self.previous else []
        return {file.path for file in self.files.get(table, ())} != {file.path for file in before}

    def scratch_path(self) -> Path:
        return self._staging / f"{next(self._scratch_numbers)}.parquet"

    def scratch(self, query: sql.Node) -> Scratch:
        path = self.scratch_path()
        return Scratch(path, self.engine.write_parquet(query, path))

    def is_intact(self, file: StoredFile, thoroughly: bool = False) -> bool:
        return not file.damage(self.folder, thoroughly)

    def store_frame(self, frame: pl.DataFrame) -> StoredFile:
        return self.store(sql.select(sql.table("frame")), self.engine.with_frame("frame", frame))

    def store(self, query: sql.Node, engine: Duck | None = None) -> StoredFile:
        """Writes a file that the caller may give to a table. It is measured when published."""
        stored = f"{_DATA}/{secrets.token_hex(8)}.parquet"  # a table's name may not suit a file
        rows = (engine or self.engine).write_parquet(query, self.path(stored))
        return StoredFile(stored, rows, 0, "")

    def publish(self, record: Record, schema: Schema, state: State) -> int:
        unsealed = {file for files in self.files.values() for file in files if not file.sha256}
        sealed = {file.path: file for file in run_each(self._sealed, unsealed)}
        flush(self.path(_DATA))  # the catalog must never name a file that a power cut could lose
        flush(self.folder)
        stop_if_cancelled()
        files = {
            table: [sealed.get(file.path, file) for file in stored]
            for table, stored in self.files.items()
        }
        return self.catalog.publish(record, schema, state, files)

    def _sealed(self, file: StoredFile) -> StoredFile:
        flush(path := self.path(file.path))
        return replace(file, bytes=path.stat().st_size, sha256=sha256_of(path))
