"""From what a user names (a file, a glob, a database, a dataframe) to the sheets that it holds."""

import glob
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from orebody.core.errors import InputError
from orebody.core.fence import require_gate, require_inside
from orebody.core.files import scratch_folder
from orebody.core.names import suggest
from orebody.core.words import label, listing
from orebody.table.formats.database import public_name
from orebody.table.formats.declared import Declared
from orebody.table.formats.delimited import open_delimited
from orebody.table.formats.sheet import Sheet
from orebody.table.options import ReadOptions

Location = str | os.PathLike[str]

STANDARD_INPUT = "-"

# Each is a module of `formats` with `open_sheet`, imported when it is first met.
_BY_FIRST_BYTES = {
    b"PAR1": "parquet",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"SQLite format 3\0": "sqlite",
}
_BY_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".basket"], "delimited"),
    ".xls": "delimited",  # unless it starts as a workbook: many programs give text this name
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".ods"], "workbook"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json_rows"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".sqlite", ".sqlite3", ".db"], "sqlite"),
    ".arff": "arff",
    ".log": "access_log",
}
_DOCUMENTS = (".txt", ".md", ".markdown", ".html", ".htm", ".xml", ".docx", ".pdf")
DATA_SUFFIXES = tuple(_BY_SUFFIX)
_BY_SCHEME = {
    "postgresql": "postgres",
    "postgres": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
}
_HIT = re.compile(rb'[^\s"{]+(?:,? \S+){2,5} \[\d\d/\w{3}/\d{4}:[\d:]{8} [-+]\d{4}\] "')
_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)


def suffix_of(path: Path) -> str:
    """The extension that names the format: `.csv` for `sales.CSV.gz`, `.log` for `a.log.2`."""
    return Path(re.sub(r"(?<=\.log)[-.][\d-]+$", "", path.name.lower().removesuffix(".gz"))).suffix


def names_file(text: str) -> bool:
    """For an option that takes a file or a value: whether the text ends as a table's name does."""
    return suffix_of(Path(text)) in _BY_SUFFIX


def find_files(location: Location, base: Path = Path()) -> list[Path]:
    """The files that a path, a folder or a glob names, in name order."""
    if is_server(location):
        raise InputError(
            f"{public_name(os.fspath(location))} is an address, where a file is wanted."
        )
    pattern = Path(as_path(location)).expanduser()
    is_fenced = require_inside(base / pattern)
    files = _matching(pattern, base)
    for file in files if is_fenced else ():  # a link may lead out
        require_inside(file)
    return files


def _matching(pattern: Path, base: Path) -> list[Path]:
    path = base / pattern
    if path.is_dir():
        files = _visible(file for file in path.iterdir() if suffix_of(file) in _BY_SUFFIX)
        files = [file for file in files if suffix_of(file) != ".log"] or files
        if not (files := files or _documents_under(path)):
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


def _documents_under(folder: Path) -> list[Path]:
    found = (file for file in folder.rglob("*") if file.suffix.lower() in _DOCUMENTS)
    return _visible(
        file for file in found if not any(part[0] == "." for part in file.relative_to(folder).parts)
    )


def documents_in(location: Location) -> list[Path]:
    """The documents that a path, a glob, or a folder and those below it hold; none among tables."""
    files, path = find_files(location), Path(location).expanduser()
    if not path.is_dir():
        return files if all(file.suffix.lower() in _DOCUMENTS for file in files) else []
    documents = _documents_under(path)
    for file in documents:
        require_inside(file)
    return (
        documents
        if len(documents) > sum(file.suffix.lower() not in _DOCUMENTS for file in files)
        else []
    )


def documents_meant(location: Location, files: list[Path], options: ReadOptions) -> list[Path]:
    """The documents to read instead of tables, given the location's `files`."""
    path = Path(location).expanduser()
    is_nested = path.is_dir() and any(file.parent != path for file in files)
    if all(file.suffix.lower() in _DOCUMENTS[not is_nested :] for file in files):
        return files
    is_prose = not path.is_file() and content_of_texts(files, options) == "prose"
    return documents_in(location) if is_prose else []


def content_of_texts(files: Sequence[Path], options: ReadOptions) -> str | None:
    """What the `.txt` files among these hold, if there are any: tables, prose, or unclear."""
    if not (texts := [file for file in files if file.suffix.lower() == ".txt"]):
        return None
    try:
        is_stated = options.get("separator") or options.get("header") is not None
        if is_stated or format_of(texts[0]) != "delimited":
            return "tables"
        return str(_module("prose").content_of(texts, options.get("encoding")))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror or error}.") from error


def open_documents_in(files: Sequence[Path], options: ReadOptions) -> Sheet:
    home = Path(os.path.commonpath([file.absolute().parent for file in files]))
    absolute = [file.absolute() for file in files]
    sheet: Sheet = _module("documents").open_documents(absolute, home, options.get("encoding"))
    return sheet


def _visible(files: Iterable[Path]) -> list[Path]:
    # `~$` starts the lock file that Office keeps beside an open workbook.
    return sorted(
        file for file in files if file.is_file() and not file.name.startswith((".", "~$"))
    )


def files_of(data: object) -> list[Path]:
    """The files behind some data; none for a dataframe, a database server or standard input."""
    if not isinstance(data, str | os.PathLike) or data == STANDARD_INPUT or is_server(data):
        return []
    return find_files(data)


def is_server(location: Location) -> bool:
    return bool(_URL.match(as_path(location)))


def as_path(location: Location) -> str:
    """A SQLite address is a path after its third slash: `sqlite:///shop.db`."""
    return re.sub(r"(?i)^sqlite:///", "", os.fspath(location))


def server_module(url: Location) -> Any:
    require_gate(os.fspath(url), "That database")
    scheme = os.fspath(url).partition("://")[0]
    if scheme.lower() not in _BY_SCHEME:
        raise InputError(
            f"Cannot read a {scheme}:// address. Give a file, or a postgresql://, mysql:// or "
            "sqlite:/// address."
        )
    return _module(_BY_SCHEME[scheme.lower()])


def open_location(
    location: Location, options: ReadOptions, expect_baskets: bool = False
) -> list[Sheet]:
    if is_server(location):
        return [server_module(location).open_sheet(str(location), options)]
    if location == STANDARD_INPUT:
        require_gate(STANDARD_INPUT, "Standard input")
        return [_open_stream(sys.stdin.buffer, "standard input", options, expect_baskets)]
    files = find_files(location)
    if documents := documents_meant(location, files, options):
        sheet = open_documents_in(documents, options)
        if others := sorted({*files} - {*documents}):
            names = listing(file.name for file in others)
            sheet.notes["tables"] = f"Left out {names}: most files there are documents."
        return [sheet]
    files, notes = without_strays(files)
    sheets = [open_file(path, options, expect_baskets) for path in files]
    sheets[0].notes.update(notes)
    return sheets


def without_strays(files: list[Path]) -> tuple[list[Path], dict[str, str]]:
    """Beside a server's logs lie its error log and empty rotated ones. A note names them."""
    try:
        formats = {file: format_of(file) for file in files} if len(files) > 1 else {}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    has_logs = any(
        name == "access_log" or (name == "json_rows" and suffix_of(file) == ".log")
        for file, name in formats.items()
    )
    strays = [file for file, name in formats.items() if has_logs and name == "delimited"]
    if not strays:
        return files, {}
    note = f"Left out {listing(file.name for file in strays)}: empty, or no access log."
    return [file for file in files if file not in strays], {"strays": note}


def open_file(path: Path, options: ReadOptions, expect_baskets: bool = False) -> Sheet:
    try:
        if not path.is_file():
            with path.open("rb") as pipe:
                return _open_stream(pipe, path.name, options, expect_baskets)
        name = format_of(path)
        _refuse_misplaced(options, name, path)
        if name == "delimited":
            return open_delimited(path, options, expect_baskets)
        sheet: Sheet = _module(name).open_sheet(path, options)
        return sheet
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def format_of(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(1 << 16)
        while start.startswith(bytes(1 << 15)):  # the hole in a log that was emptied while open
            start = start[1 << 15 :] + file.read(1 << 15)
    for magic, name in _BY_FIRST_BYTES.items():
        if start.startswith(magic):
            return name
    if start[:2] == b"\x1f\x8b":
        with suppress(zlib.error):
            start = zlib.decompressobj(31).decompress(start, len(start) * 4)
    if _is_log(start):
        return "access_log"
    if suffix_of(path) in _BY_SUFFIX and suffix_of(path) != ".log":
        return _BY_SUFFIX[suffix_of(path)]
    if re.match(rb'(?:\xef\xbb\xbf)?[\s\0]*(?:\{\s*"|\[\s*[\[{])', start):
        return "json_rows"
    return "arff" if re.match(rb"(?is)\s*(?:%[^\n]*+\s*+)*+@relation", start) else "delimited"


def _is_log(start: bytes) -> bool:
    """Most of its first lines look like hits."""
    lines = list(filter(bytes.strip, start.replace(b"\0", b"").split(b"\n")[:50]))
    return 3 * sum(bool(_HIT.match(line)) for line in lines) > max(len(lines) - 3, 0)


def table_names(path: Path) -> list[str]:
    """The sheets of a workbook or the tables of a SQLite file; none for any other file."""
    name = format_of(path) if path.is_file() else ""
    names: list[str] = _module(name).table_names(path) if name in ("workbook", "sqlite") else []
    return names


def declared_in(location: Location) -> tuple[Declared | None, str]:
    """The tables of a database or a workbook, and the option that names one of them."""
    if is_server(location):
        return server_module(location).declared(os.fspath(location)), "table"
    first, *others = find_files(location)
    name = format_of(first) if first.is_file() and not others else ""
    if name == "sqlite":
        return _module(name).declared(first), "table"
    return Declared(table_names(first)) if name == "workbook" else None, "sheet"


def _module(name: str) -> Any:
    return import_module(f"orebody.table.formats.{name}")


def _refuse_misplaced(options: ReadOptions, name: str, path: Path) -> None:
    """Ignoring one of these would answer from other rows than the user meant."""
    homes = {"sql": ["sqlite"], "sheet": ["workbook", "sqlite"], "table": ["workbook", "sqlite"]}
    for option, formats in homes.items():
        if options.get(option) is not None and name not in formats:
            kind = "a workbook" if option == "sheet" else "a database"
            raise InputError(f"--{option} is for {kind}, and {path.name} is not one.")


def _open_stream(stream: BinaryIO, name: str, options: ReadOptions, expect_baskets: bool) -> Sheet:
    """A pipe can be read only once, so it is copied to a file that lasts as long as the sheet."""
    folder = scratch_folder()
    with (path := Path(folder.name, name)).open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    sheet = open_file(path, options, expect_baskets)

    def batches(_kept: object = folder) -> Iterator[pl.DataFrame]:
        return sheet.batches()

    return replace(sheet, batches=batches)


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
        data = data.rename(columns=str)
        for name in data.select_dtypes("category"):  # whose members may be numbers or intervals
            if data[name].cat.categories.inferred_type not in ("string", "boolean", "empty"):
                data[name] = data[name].cat.rename_categories(label)
        frame: pl.DataFrame = pl.from_pandas(data)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"The pandas table cannot be converted: {error}") from error
    return frame
