"""CSV, TSV, JSON and JSON Lines, gzipped if the name ends in `.gz`."""

import gzip
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from orebody.core.files import replacing
from orebody.core.progress import step
from orebody.table.sources import suffix_of
from orebody.table.values import flattened, iso, json_lines
from orebody.table.writers import Formats, Tables

# Cells that a spreadsheet would run. One that already has apostrophes gains one, so that reading,
# which takes one off, gives back exactly what was written.
_FORMULA = r"^(\s*'*[=+\-@])"
_BATCH_CELLS = 2_000_000


def write(path: Path, tables: Tables, _formats: Formats) -> None:
    frame = next(iter(tables.values()))
    with step("Writing", frame.height) as progress:
        write_batches(path, iter([frame]), progress.advance)


def write_batches(
    path: Path, frames: Iterator[pl.DataFrame], advance: Callable[[int], object] = int
) -> None:
    first, suffix = next(frames), suffix_of(path)

    def batches() -> Iterator[pl.DataFrame]:
        for frame in chain([first], frames):
            for batch in frame.iter_slices(_BATCH_CELLS // max(frame.width, 1)):
                yield batch
                advance(batch.height)

    is_delimited = suffix.endswith("sv")
    texts = (
        _delimited(first.columns, batches(), suffix) if is_delimited else _json(batches(), suffix)
    )
    with replacing(path) as scratch, scratch.open("wb") as file:
        packed = path.suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else file as stream:
            for text in texts:
                stream.write(text.encode())


def _delimited(columns: list[str], batches: Iterator[pl.DataFrame], suffix: str) -> Iterator[str]:
    def inert(text: pl.Series) -> pl.Series:
        return text.str.replace(_FORMULA, "'$1") if text.str.contains(_FORMULA).any() else text

    separator = "\t" if suffix == ".tsv" else ","
    names = inert(pl.Series(columns, dtype=pl.String))
    yield pl.DataFrame(schema=dict.fromkeys(names, pl.String)).write_csv(separator=separator)
    for batch in map(flattened, batches):
        cells = pl.DataFrame(
            [inert(each) if each.dtype == pl.String else iso(each) for each in batch]
        )
        # Alone on its line, an unquoted separator would split the cell, and a blank be no row.
        lone = batch.width == 1 and (cells.dtypes[0] == pl.String or cells.to_series().has_nulls())
        if lone:
            cells = cells.cast(pl.String).fill_null("")
        yield cells.write_csv(
            separator=separator, include_header=False, quote_style="always" if lone else "necessary"
        )


def _json(batches: Iterator[pl.DataFrame], suffix: str) -> Iterator[str]:
    if suffix != ".json":
        yield from map(json_lines, batches)
        return
    yield "["
    for at, batch in enumerate(batches):
        yield (",\n" if at else "\n") + json_lines(batch)[:-1].replace("\n", ",\n")
    yield "\n]\n"
