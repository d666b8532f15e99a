"""From what a user names (a file, a glob, a folder, a dataframe) to the sheets that it holds."""

import glob
import os
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from orebody.core.errors import InputError
from orebody.core.names import suggest
from orebody.table.formats.delimited import open_delimited
from orebody.table.formats.sheet import Sheet
from orebody.table.options import ReadOptions

Location = str | os.PathLike[str]

# Any other file is delimited text. A format's library is imported only when it is met.
_FORMATS = {".parquet": "parquet", ".pq": "parquet"}
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".basket")


def suffix_of(path: Path) -> str:
    """The extension that names the format: `.csv` for `sales.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def find_files(location: Location, base: Path = Path()) -> list[Path]:
    """The files that a path, a folder or a glob names, in name order."""
    pattern = Path(location).expanduser()
    path = base / pattern
    if path.is_dir():
        known = (*_FORMATS, *_TEXT_SUFFIXES)
        files = _visible(file for file in path.iterdir() if suffix_of(file) in known)
        if not files:
            raise InputError(f"The folder {path} has no data files.")
        return files
    if path.exists():
        return [path]
    matches = glob.glob(str(pattern), root_dir=base, recursive=True)  # noqa: PTH207
    if files := _visible(base / match for match in matches):
        return files
    nearby = [file.name for file in _visible(path.parent.glob("*"))]
    hint = suggest(path.name, nearby)
    raise InputError(f"No file '{path}'. {hint if hint.startswith('Did') else ''}".strip())


def _visible(files: Iterable[Path]) -> list[Path]:
    # `~$` starts the lock file that Office keeps beside an open workbook.
    return sorted(
        file for file in files if file.is_file() and not file.name.startswith((".", "~$"))
    )


def open_file(path: Path, options: ReadOptions, expect_baskets: bool = False) -> Sheet:
    try:
        if name := _FORMATS.get(suffix_of(path)):
            module = import_module(f"orebody.table.formats.{name}")
            opener: Callable[[Path, ReadOptions], Sheet] = getattr(module, f"open_{name}")
            return opener(path, options)
        return open_delimited(path, options, expect_baskets)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def open_frame(data: Any) -> Sheet:
    """A sheet over a Polars, pandas or Arrow table, or a list of rows, typed as it is."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    elif type(data).__module__.startswith("pandas") and hasattr(data, "columns"):
        named_index = any(name is not None for name in data.index.names)
        data = _from_pandas(data.reset_index() if named_index else data)
    elif isinstance(data, list) and data and all(isinstance(row, dict) for row in data):
        data = pl.DataFrame(data, infer_schema_length=None)
    elif not isinstance(data, pl.DataFrame):
        if not hasattr(data, "__arrow_c_stream__"):
            raise InputError(
                "The data must be a path, a Polars, pandas or Arrow table, or a cube slice, "
                f"not {type(data).__name__}."
            )
        data = pl.DataFrame(data)
    frame = data
    return Sheet("the table", lambda: iter([frame]))


def _from_pandas(data: Any) -> pl.DataFrame:
    try:
        frame: pl.DataFrame = pl.from_pandas(data.rename(columns=str))
    except (ValueError, TypeError) as error:
        raise InputError(f"The pandas table cannot be converted: {error}") from error
    return frame
