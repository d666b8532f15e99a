"""A project: a folder with `orebody.yaml`, and the warehouse built from it."""

import os
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from orebody.analysis.inputs import READ_OPTIONS
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError, SettingError
from orebody.core.names import distinct_names, resolve
from orebody.core.words import counted, listing, quoted
from orebody.cube.plan import make_plan
from orebody.cube.query import Query
from orebody.cube.sql import cells_query
from orebody.cube.star import Star
from orebody.table.decimals import as_plain_numbers
from orebody.table.duck import Duck, Engine
from orebody.table.options import ReadOptions
from orebody.table.sources import Location
from orebody.table.table import number_format
from orebody.warehouse.catalog import Catalog, Snapshot
from orebody.warehouse.schema import Schema

FILE_NAME = "orebody.yaml"


class Project:
    """The project in a folder. Queries see the latest snapshot; a query once made keeps its own.

    shop = Project("shop")
    shop.build()
    shop.cube("sales").where(country="UK").pivot(measure=["revenue"], rows=["category"])
    """

    def __init__(self, folder: str | os.PathLike[str] = ".") -> None:
        self.folder = Path(folder).expanduser()
        self._home = self.folder.resolve()  # the process may change its folder later
        self._catalog = Catalog(self._home / ".orebody")
        self._stars: tuple[int, dict[str, Star]] = 0, {}

    def __repr__(self) -> str:
        return f"Project({str(self.folder)!r})"

    def init(self, *sources: Location, **options: Unpack[ReadOptions]) -> Result:
        """Proposes `orebody.yaml`, with a cube for each source. It never replaces one."""
        from orebody.project.init import write_proposal

        checked: Any = READ_OPTIONS.check(options)
        return write_proposal(self.folder / FILE_NAME, sources, checked)

    def build(self) -> Result:
        """Loads every source and publishes the result as one snapshot, or changes nothing."""
        from orebody.project.file import ProjectFile
        from orebody.warehouse.build import build

        self._require_file()
        file = ProjectFile(self._home / FILE_NAME)
        with file.locating_errors():
            built = build(file.definition, self._home, self._catalog, _check_measures)
        cubes = file.definition.cubes
        rows = [
            (name, "cube" if name in cubes else "dimension", count)
            for name, count in built.rows.items()
        ]
        loaded = listing(f"{counted(built.rows[name], 'row')} of {name}" for name in cubes)
        result = Result(
            f"Built {file.definition.name or self._home.name}",
            findings=[f"Snapshot {built.snapshot} holds {loaded or 'no cubes'}."],
            notes=built.notes,
            metrics={"snapshot": built.snapshot, "rows": sum(built.rows[name] for name in cubes)},
            tables={"tables": pl.DataFrame(rows, schema=["table", "role", "rows"], orient="row")},
        )
        result.analysis = "build"
        return result

    def cube(self, name: str) -> Query:
        """A cube to slice and pivot, or a dimension's own table."""
        latest = self._latest_id()
        if self._stars[0] != latest:
            snapshot = self._catalog.snapshot(latest)
            engine, schema = _engine(snapshot), snapshot.schema
            self._stars = (
                latest,
                {each: Star(each, schema, engine) for each in (*schema.cubes, *schema.dimensions)},
            )
        stars = self._stars[1]
        return Query(stars[resolve(name, stars, "cube or table", f"the project in {self.folder}")])

    def sql(self, query: str) -> Result:
        """Runs one query that can read the warehouse's tables and nothing else."""
        found = _engine(self._catalog.snapshot(self._latest_id())).fetch_untrusted(query)
        names = distinct_names(found.columns)
        rows = pl.DataFrame(
            [
                as_plain_numbers(values).alias(name)
                for values, name in zip(found, names, strict=True)
            ]
        )
        formats = {
            name: number_format(name, dtype, "")
            for name, dtype in rows.schema.items()
            if dtype.is_numeric()
        }
        result = Result(
            counted(rows.height, "row"),
            metrics={"rows": rows.height},
            tables={"rows": rows},
            formats=formats,
            view=lambda: [Block("", table=rows, most_rows=50)],
        )
        result.analysis, result.options = "sql", {"query": query}
        return result

    def _require_file(self) -> None:
        if not (self._home / FILE_NAME).is_file():
            raise InputError(
                f"There is no {FILE_NAME} in {self._home}. Name the project's folder with -p, "
                "or start one with: orebody init DATA -p FOLDER"
            )

    def _latest_id(self) -> int:
        latest = self._catalog.latest_id()
        if latest is None:
            self._require_file()
            raise InputError(f"The project is not built yet. Run: orebody build -p {self.folder}")
        return latest


def _engine(snapshot: Snapshot) -> Duck:
    return Duck({name: [file.path for file in files] for name, files in snapshot.files.items()})


def _check_measures(schema: Schema, engine: Engine) -> None:
    """A measure that cannot be computed stops the build, not tomorrow's report."""
    for name, cube in schema.cubes.items():
        star = Star(name, schema, engine)
        for measure in cube.measures:
            try:
                engine.fetch(cells_query(make_plan(star, (), [measure], (), (), False)).limit(0))
            except InputError as error:
                message = f"In the measure {quoted(measure)}: {error}"
                raise SettingError(message, "cubes", name, "measures", measure) from None
