"""`init`: writing a project file for some data."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.names import words_of
from orebody.core.words import listing
from orebody.project.file import save_definition
from orebody.project.layout import FILE_NAME
from orebody.project.proposal.gather import PASSWORD_VARIABLE, gather
from orebody.project.proposal.stars import propose_stars
from orebody.table.formats.database import public_name
from orebody.table.options import ReadOptions
from orebody.table.sources import Location
from orebody.warehouse.definition import Definition


def write_proposal(folder: Path, locations: Sequence[Location], options: ReadOptions) -> Result:
    if (file := folder / FILE_NAME).exists():
        raise InputError(f"{file} already exists. Edit it, or name another folder with -p.")
    if not locations:
        raise InputError("Name at least one file to propose a project from.")
    offers, notes = gather(locations, options, folder)
    if not offers:
        raise InputError(" ".join(["There are no tables to propose a project from.", *notes]))
    stem = (
        Path(public_name(str(locations[0]))).name
        if "://" in str(locations[0])
        else Path(locations[0]).resolve().name
    )
    title = " ".join(words_of(stem.partition(".")[0])).capitalize()
    definition, unused = propose_stars(offers, title)
    remarks = []
    if unused:
        names = listing((offer.name for offer in unused), most=12)
        remarks.append(
            f"Left out, since no fact leads there and there is nothing to measure: {names}."
        )
    text = save_definition(definition, folder, remarks)
    notes += [note for offer in offers if offer not in unused for note in offer.table.notes]
    return _result(folder, definition, text, remarks + notes)


def _result(folder: Path, definition: Definition, text: str, notes: list[str]) -> Result:
    findings, rows = [], []
    for name, cube in definition.cubes.items():
        dated = f", dated by {cube.date}," if cube.date else ""
        findings.append(f"The cube {name}{dated} measures {listing(cube.measures, most=10)}.")
        for used in cube.dimensions:
            dimension = definition.dimensions[used]
            rows.append((name, used, dimension.hierarchy, dimension.attributes))
    for name, dimension in definition.dimensions.items():
        if len(dimension.hierarchy) > 1:
            findings.append(f"The dimension {name} runs {' → '.join(dimension.hierarchy)}.")
    if PASSWORD_VARIABLE in text:
        findings.append(
            f"The password is not in the file. Builds take it from {PASSWORD_VARIABLE}."
        )
    findings.append(
        f"Look over {folder / FILE_NAME}, then run: orebody build -p {shlex.quote(str(folder))}"
    )
    names = pl.List(pl.String)
    schema: dict[str, Any] = {
        "cube": pl.String,
        "dimension": pl.String,
        "hierarchy": names,
        "attributes": names,
    }
    return Result(
        f"Proposed a project in {folder}",
        findings=findings,
        notes=notes,
        metrics={"cubes": len(definition.cubes), "dimensions": len(definition.dimensions)},
        tables={"dimensions": pl.DataFrame(rows, schema, orient="row")},
        view=lambda: [Block(FILE_NAME, outline=text.rstrip())],
    )
