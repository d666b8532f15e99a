"""`mart`: some cubes, cut down to a slice, with only the members that its facts point to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl
from sqlglot import exp

from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.files import new_folder
from orebody.core.names import distinct_names, resolve, words_of
from orebody.core.progress import step
from orebody.core.words import counted, listing, quoted
from orebody.cube.levels import Levels
from orebody.cube.query import Query
from orebody.cube.sql import from_facts
from orebody.project.file import save_definition
from orebody.project.upkeep.mart_project import MartProject
from orebody.table import sql
from orebody.table.duck import Duck
from orebody.table.writers import writer_of
from orebody.table.writers.sqlite import write_batches
from orebody.warehouse.load.identity import Identity
from orebody.warehouse.schema import CALENDAR, KEY, Schema, key_to

MartFormat = Literal["project", "sqlite", "parquet"]


@dataclass(frozen=True, eq=False)
class Mart:
    schema: Schema
    engine: Duck
    slices: Mapping[str, Query]
    left_out: set[tuple[str, str]]  # columns, with their tables

    @classmethod
    def of(cls, slices: Mapping[str, Query], ignore: Sequence[str]) -> "Mart":
        star = next(iter(slices.values())).star
        left_out = {pair for name in ignore for pair in _columns_named(name, slices)}
        return cls(star.schema, star.engine, slices, left_out)

    def tables(self) -> dict[str, exp.Select]:
        """The warehouse's own tables, with its surrogate keys."""
        facts = {}
        for name, query in self.slices.items():
            levels = Levels(query.star, query.question)
            filters = levels.filters(query.conditions)
            if unmatched := [note for note in levels.notes if note.startswith("No ")]:
                raise InputError(" ".join(unmatched))  # a misspelling would give an empty mart
            facts[name] = from_facts(query.star, [sql.all_columns(name)], [], filters)
        tables = dict(facts)
        for name, dimension in self.schema.dimensions.items():
            users = [each for each in facts if name in self.schema.cubes[each].dimensions]
            picked = (
                [sql.named(sql.column(key_to(name)), KEY)]
                if dimension.key
                else list(map(sql.column, dimension.levels))
            )
            if not users:
                continue
            used = sql.stacked(
                [sql.select(sql.aliased(facts[each], each), *picked).copy() for each in users]
            )
            members = Identity([KEY]).among(sql.select(sql.table(name)), used)
            tables[name] = (
                members if dimension.key else sql.select(sql.aliased(used, name)).distinct()
            )
        for name, rows in tables.items():
            hidden = [
                sql.column(column) for table, column in sorted(self.left_out) if table == name
            ]
            tables[name] = sql.select(sql.aliased(rows, name), exp.Star(except_=hidden))
        if (
            CALENDAR
            in self.schema.tables.keys() - self.schema.cubes.keys() - self.schema.dimensions.keys()
        ):
            tables[CALENDAR] = sql.select(sql.table(CALENDAR))
        return tables

    def write(self, out: Path, format: MartFormat | None) -> dict[str, int]:
        """Returns the rows of each table."""
        format = format or {"sqlite": "sqlite", "parquet": "parquet"}.get(
            writer_of(out) or "", "project"
        )  # type: ignore[assignment]
        tables = self.tables()
        with step(f"Writing {out.name}"):
            if format == "sqlite":
                if out.exists():
                    raise InputError(f"{out} already exists. Name a new file.")
                return write_batches(
                    out, {name: self.engine.batches(rows) for name, rows in tables.items()}
                )
            with new_folder(out) as folder:
                if format == "parquet":
                    return self._write_files(tables, folder)
                return self._write_project(tables, folder)

    def _write_files(self, tables: Mapping[str, exp.Select], folder: Path) -> dict[str, int]:
        folder.mkdir(exist_ok=True)
        files = _file_names(list(tables))
        return {
            name: self.engine.write_parquet(rows, folder / files[name])
            for name, rows in tables.items()
        }

    def _write_project(self, tables: Mapping[str, exp.Select], folder: Path) -> dict[str, int]:
        from orebody.project.project import Project

        stars = {name: query.star for name, query in self.slices.items()}
        project = MartProject(
            self.schema, stars, self.left_out | MartProject.repeated_amounts(stars)
        )
        sources = project.sources(tables)
        counts = self._write_files(sources, folder / "data")
        paths = {name: f"data/{file}" for name, file in _file_names(list(sources)).items()}
        save_definition(project.definition(paths), folder)
        Project(folder).build()
        return counts


def _file_names(tables: list[str]) -> dict[str, str]:
    stems = distinct_names("_".join(words_of(name)) or "table" for name in tables)
    return {name: f"{stem}.parquet" for name, stem in zip(tables, stems, strict=True)}


def _columns_named(name: str, slices: Mapping[str, Query]) -> set[tuple[str, str]]:
    """Every column of that name, in any table of the mart. `store.city` names just one."""
    schema = next(iter(slices.values())).star.schema
    tables = {*slices, *(used for query in slices.values() for used in query.star.dimensions)}
    choices: dict[str, set[tuple[str, str]]] = {}
    for table in sorted(tables):
        for column in schema.tables[table]:
            for spelling in (column.casefold(), f"{table}.{column}".casefold()):
                choices.setdefault(spelling, set()).add((table, column))
    found = choices[resolve(name, choices, "column", "the mart")]
    for table, column in found:
        cube = schema.cubes.get(table)
        needed = (
            [*cube.key, cube.date, *(each for key in cube.dimensions.values() for each in key)]
            if cube
            else schema.dimensions[table].key
        )
        if column in needed:
            raise InputError(f"{quoted(column)} is a key or the date of {table}, so it must stay.")
    return found


def slices_for(
    cubes: Mapping[str, Query], asked: Sequence[str], where: Any
) -> tuple[dict[str, Query], list[str]]:
    """A cube that cannot be filtered is left out, or all its rows would be handed on."""
    names = [resolve(name, cubes, "cube", "the project") for name in asked]
    slices, refusals = {}, {}
    for name in names or cubes:
        try:
            slices[name] = cubes[name].where(where)
        except InputError as error:
            refusals[name] = error
    if refusals and (names or not slices):
        raise next(iter(refusals.values()))
    if not slices:
        raise InputError("The project has no cubes.")
    return slices, [f"Left out {name}, which the filter does not apply to." for name in refusals]


def mart_result(
    out: Path, counts: Mapping[str, int], cubes: Sequence[str], notes: list[str]
) -> Result:
    held = listing(f"{counted(counts[name], 'row')} of {name}" for name in cubes)
    return Result(
        f"Wrote the mart {out}",
        findings=[f"It holds {held}, and only the members that they point to."],
        notes=notes,
        metrics={"rows": sum(counts[name] for name in cubes), "tables": len(counts)},
        tables={"tables": pl.DataFrame({"table": list(counts), "rows": list(counts.values())})},
    )
