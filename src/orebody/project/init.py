"""`init`: writing a project file for some data."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.files import write_bytes
from orebody.core.names import unused, words_of
from orebody.core.words import listing
from orebody.project.file import to_yaml
from orebody.project.propose import propose
from orebody.table.options import ReadOptions
from orebody.table.read import read_table
from orebody.table.sources import Location, files_of
from orebody.warehouse.definition import Cube, Definition, Dimension, Source

_ENOUGH_ROWS = 1_000_000  # to propose from; kinds are still decided from every row
_IGNORED = ".orebody/"


def write_proposal(file: Path, locations: Sequence[Location], options: ReadOptions) -> Result:
    if file.exists():
        raise InputError(f"{file} already exists. Edit it, or name another folder with -p.")
    if not locations:
        raise InputError("Name at least one file to propose a project from.")
    sources: dict[str, Source] = {}
    dimensions: dict[str, Dimension] = {}
    cubes: dict[str, Cube] = {}
    notes: list[str] = []
    for location in locations:
        if not files_of(location):
            raise InputError(
                "A project's source must be a file. Copy the rows to one with: orebody convert"
            )
        table = read_table(location, options, enough_rows=_ENOUGH_ROWS)
        table.require_rows(1, "Proposing a project")
        table.use_all()
        stem = "_".join(words_of(Path(location).name.partition(".")[0])) or "facts"
        name = unused(stem, {*cubes, *dimensions})
        proposal = propose(
            table, name, {name, *cubes, *dimensions}, table.frame.height < _ENOUGH_ROWS
        )
        sources[name] = Source(path=_portable(location, file.parent), **options)
        cubes[name] = proposal.cube
        dimensions |= proposal.dimensions
        notes += table.notes
    title = next(iter(cubes)).replace("_", " ").capitalize()
    definition = Definition(name=title, sources=sources, dimensions=dimensions, cubes=cubes)
    text = to_yaml(definition)
    write_bytes(file, text.encode())
    ignore_warehouse(file.parent)
    return _result(file, definition, text, notes)


def ignore_warehouse(folder: Path) -> None:
    """Keeps the warehouse out of git, adding to a `.gitignore` that is already there."""
    path = folder / ".gitignore"
    lines = path.read_bytes().splitlines() if path.exists() else []
    if _IGNORED.encode() not in lines:
        write_bytes(path, b"\n".join([*lines, _IGNORED.encode(), b""]))


def _portable(location: Location, folder: Path) -> str:
    """Relative where the data lies in or beside the project, so that they can move together."""
    path, folder = Path(location).expanduser().resolve(), folder.resolve()
    nearby = path.is_relative_to(folder.parent)
    return Path(os.path.relpath(path, folder) if nearby else path).as_posix()


def _result(file: Path, definition: Definition, text: str, notes: list[str]) -> Result:
    findings, rows = [], []
    for name, cube in definition.cubes.items():
        dated = f", dated by {cube.date}," if cube.date else ""
        findings.append(f"The cube {name}{dated} measures {listing(cube.measures, most=10)}.")
        for used in cube.dimensions:
            dimension = definition.dimensions[used]
            findings.append(f"Its dimension {used} runs {' → '.join(dimension.hierarchy)}.")
            rows.append((name, used, dimension.hierarchy, dimension.attributes))
    findings.append(f"Look over {file}, then run: orebody build -p {shlex.quote(str(file.parent))}")
    names = pl.List(pl.String)
    schema: dict[str, Any] = {
        "cube": pl.String,
        "dimension": pl.String,
        "hierarchy": names,
        "attributes": names,
    }
    result = Result(
        f"Proposed a project in {file.parent}",
        findings=findings,
        notes=notes,
        metrics={"cubes": len(definition.cubes), "dimensions": len(definition.dimensions)},
        tables={"dimensions": pl.DataFrame(rows, schema, orient="row")},
        view=lambda: [Block(file.name, outline=text.rstrip())],
    )
    result.analysis = "init"
    return result
