"""Saving a result in the format that a file's extension names."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.files import replacing
from orebody.core.words import listing
from orebody.table.write import WRITERS, write_tables

_PICTURES = (".png", ".svg", ".pdf")
_SUFFIXES = (".html", *WRITERS, *_PICTURES)


def check_destination(
    location: str | os.PathLike[str], inputs: Sequence[Path], suffixes: Collection[str] = _SUFFIXES
) -> Path:
    path = Path(location).expanduser()
    if path.suffix.lower() not in suffixes:
        kinds = listing(suffixes, most=20, joiner="or")
        raise InputError(f"Cannot tell what to write to '{location}'. End its name in {kinds}.")
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise InputError(
            f"'{location}' is the input, and would be overwritten. Choose another name."
        )
    return path


def save(result: Result, location: str | os.PathLike[str]) -> Path:
    path = check_destination(location, result.inputs)
    suffix = path.suffix.lower()
    if suffix in _PICTURES:
        _write(path, _picture(result, suffix))
    elif suffix == ".html":
        _write(path, result.to_html().encode())
    elif suffix == ".json":
        _write(path, result.to_json().encode())
    elif suffix == ".xlsx":
        write_tables(path, {**result.tables, "findings": _prose(result)}, result.formats)
    else:
        main = next(iter(result.tables))
        write_tables(path, {main: result.tables[main]})
    return path


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _picture(result: Result, suffix: str) -> bytes:
    from orebody.charts.export import to_picture

    if not result.charts:
        raise InputError("This result has no chart to draw. Write it as .html or .xlsx instead.")
    return to_picture(next(iter(result.charts.values())), suffix)


def _prose(result: Result) -> pl.DataFrame:
    rows = [("finding", text) for text in result.findings] + [
        ("note", text) for text in result.notes
    ]
    return pl.DataFrame(rows, schema={"kind": pl.String, "text": pl.String}, orient="row")
