"""One build: stage the sources, write every table, and publish them as one snapshot."""

import os
import secrets
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import filelock

from orebody.core.errors import InputError
from orebody.core.progress import step, stop_if_cancelled
from orebody.core.words import counted, listing, quoted
from orebody.table import sql
from orebody.table.duck import Duck, Engine
from orebody.warehouse import dimensions, facts
from orebody.warehouse.catalog import Catalog, StoredFile
from orebody.warehouse.definition import Cube, Definition, Dimension
from orebody.warehouse.schema import CURRENT, KEY, VALID_FROM, VALID_TO, Columns, Schema, key_to
from orebody.warehouse.staging import Staged, stage

Check = Callable[[Schema, Engine], object]


@dataclass(frozen=True)
class Built:
    snapshot: int
    rows: dict[str, int]  # by table
    notes: list[str]


def build(definition: Definition, base: Path, catalog: Catalog, check: Check) -> Built:
    """Publishes a snapshot, or leaves the warehouse as it was. `check` may still refuse it."""
    try:
        catalog.folder.mkdir(exist_ok=True)
        with filelock.FileLock(catalog.folder / "build.lock", timeout=0):
            _sweep(catalog)
            try:
                return _Build(definition, base, catalog).run(check)
            finally:
                _sweep(catalog)
    except filelock.Timeout:
        raise InputError(
            "Another build of this project is running. Try again when it ends."
        ) from None
    except OSError as error:
        raise InputError(f"The build stopped, and the warehouse is as it was: {error}") from error


def _sweep(catalog: Catalog) -> None:
    """Removes what unfinished builds left. Only the holder of the build lock may call this."""
    shutil.rmtree(catalog.folder / "staging", ignore_errors=True)
    published = {path.parent for path in catalog.paths_in_use()}
    for folder in set(catalog.folder.glob("data/*")) - published:
        shutil.rmtree(folder, ignore_errors=True)


@dataclass
class _Build:
    definition: Definition
    base: Path
    catalog: Catalog
    tables: dict[str, Columns] = field(default_factory=dict)
    files: dict[str, list[StoredFile]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.engine = Duck(spill_under=self.catalog.folder / "staging")
        self.folder = self.catalog.folder / "data" / secrets.token_hex(6)
        self.staged: dict[str, Staged] = {}

    def run(self, check: Check) -> Built:
        self.folder.mkdir(parents=True)
        members = {
            name: self._dimension(name, each) for name, each in self.definition.dimensions.items()
        }
        cubes = {
            name: self._cube(name, each, members) for name, each in self.definition.cubes.items()
        }
        for name, dimension in members.items():
            self._catch_unmatched(name, dimension, cubes)
        schema = Schema(self.definition.name, self.tables, members, cubes)
        check(schema, self.engine)
        for stored in self.files.values():
            _flush(stored[0].path)
        stop_if_cancelled()
        snapshot = self.catalog.publish(schema, self.files)
        return Built(
            snapshot, {name: self.files[name][0].rows for name in (*cubes, *members)}, self.notes
        )

    def _source(self, name: str) -> Staged:
        if name not in self.staged:
            folder = self.catalog.folder / "staging" / str(len(self.staged))
            zone = self.definition.calendar.timezone
            staged = stage(name, self.definition.sources[name], self.base, folder, zone)
            self.engine.add(staged.table, staged.parts)
            self.staged[name] = staged
            self.notes += staged.notes
        return self.staged[name]

    def _dimension(self, name: str, declared: Dimension) -> Dimension:
        source = self._source(declared.source)
        dimension = dimensions.resolved(name, declared, source)
        _refuse_reserved(dimension.levels, {KEY, VALID_FROM, VALID_TO, CURRENT}, source)
        self.tables[name] = {column: source.columns[column] for column in dimension.levels}
        with step(f"Loading {name}"):
            self._write(name, dimensions.members(self.engine, name, dimension, source))
        return dimension

    def _cube(self, name: str, declared: Cube, members: dict[str, Dimension]) -> Cube:
        source = self._source(declared.source)
        cube = facts.resolved(name, declared, source, members)
        _refuse_reserved(list(source.columns), set(map(key_to, cube.dimensions)), source)
        self.tables[name] = source.columns
        joined = {used: (members[used], self.tables[used]) for used in cube.dimensions}
        with step(f"Loading {name}"):
            self._write(name, facts.rows(self.engine, name, cube, source, joined))
        assert self.files[name][0].rows == source.rows, "a join must neither add nor lose a fact"
        return cube

    def _catch_unmatched(self, name: str, dimension: Dimension, cubes: dict[str, Cube]) -> None:
        notes = []
        for table, cube in cubes.items():
            if foreign_key := cube.dimensions.get(name):
                count, example = facts.unmatched(self.engine, table, name, foreign_key)
                if count:
                    notes.append(
                        f"{counted(count, 'row')} of {table} found no {name}, for example "
                        f"{foreign_key[0]} {quoted(example)}. They count in every total, under "
                        f"{dimensions.UNKNOWN}."
                    )
        if notes:
            without = self.files[name][0].path
            self._write(name, dimensions.with_unknown(name, dimension, self.tables[name]))
            without.unlink()
            self.notes += notes

    def _write(self, name: str, query: sql.Node) -> None:
        path = self.folder / f"{secrets.token_hex(6)}.parquet"  # a table's name may not suit a file
        self.files[name] = [StoredFile(path, self.engine.write_parquet(query, path))]
        self.engine.add(name, [path])


def _refuse_reserved(columns: list[str], reserved: set[str], source: Staged) -> None:
    folded = {name.casefold() for name in reserved}
    if clashes := [quoted(name) for name in columns if name.casefold() in folded]:
        raise InputError(
            f"The warehouse needs {listing(clashes)} for itself. Rename it in the source "
            f"{source.name}."
        )


def _flush(path: Path) -> None:
    """The catalog must never name a file that a power cut could still lose."""
    for target in (path, path.parent, path.parent.parent) if os.name == "posix" else (path,):
        descriptor = os.open(target, os.O_RDONLY if target.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
