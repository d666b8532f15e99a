"""Saving a result in the format that a file's extension names."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.files import write_bytes
from orebody.core.words import listing
from orebody.table.writers import WRITERS, holds_several, write_batches, write_tables, writer_of

_PICTURES = (".png", ".svg", ".pdf")
_PAGES = (".html", *_PICTURES)


def check_destination(
    location: str | os.PathLike[str], inputs: Sequence[Path], pages: Collection[str] = _PAGES
) -> Path:
    """The path, if it names a table format or one of `pages`, and is none of the inputs."""
    path = Path(location).expanduser()
    if path.suffix.lower() not in pages and not writer_of(path):
        kinds = listing([*pages, *WRITERS], most=20, joiner="or")
        raise InputError(f"Cannot tell what to write to '{location}'. End its name in {kinds}.")
    return apart_from(path, inputs)


def check_recipe_destination(location: str | os.PathLike[str], inputs: Sequence[Path]) -> Path:
    path = Path(location).expanduser()
    if path.suffix.lower() not in (".yaml", ".yml") or path.name == "orebody.yaml":
        raise InputError(
            f"A recipe cannot be saved as '{location}'. Give it a name such as recipe.yaml."
        )
    return apart_from(path, inputs)


def apart_from(path: Path, inputs: Sequence[Path]) -> Path:
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise InputError(f"'{path}' is the input, and would be overwritten. Choose another name.")
    return path


def save(result: Result, location: str | os.PathLike[str]) -> Path:
    path = check_destination(location, result.inputs)
    suffix, main = path.suffix.lower(), next(iter(result.tables))
    if suffix in _PICTURES:
        write_bytes(path, _picture(result, suffix))
    elif suffix == ".html":
        write_bytes(path, result.to_html().encode())
    elif suffix == ".json" and not result.is_data:
        write_bytes(path, result.to_json().encode())
    elif result.live_sheets and suffix == ".xlsx":
        from orebody.table.writers.workbook import write

        write(
            path, {**result.tables, "findings": _prose(result)}, result.formats, result.live_sheets
        )
    elif result.may_cut_text and suffix == ".xlsx":
        from orebody.table.writers.workbook import with_text_cut

        tables, notes = with_text_cut(result.tables)
        result.notes += [note for note in notes if note not in result.notes]
        write_tables(path, {**tables, "findings": _prose(result)}, result.formats)
    elif holds_several(path) and not result.is_data:
        write_tables(path, {**result.tables, "findings": _prose(result)}, result.formats)
    elif result.batches:
        write_batches(path, main, result.batches(), result.formats)
    else:
        write_tables(path, {main: result.tables[main]}, result.formats)
    return path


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
