"""The tables in what a user names: files, folders, workbooks and databases."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from orebody.core.errors import InputError
from orebody.core.names import find, fold, unused, unused_names, words_of
from orebody.core.words import listing
from orebody.table.formats.database import public_name
from orebody.table.formats.declared import Declared, Reference
from orebody.table.formats.sheet import Sheet
from orebody.table.options import ReadOptions
from orebody.table.precedent import Precedent
from orebody.table.read import read_sheets
from orebody.table.sources import (
    Location,
    declared_in,
    documents_meant,
    files_of,
    is_server,
    open_location,
    suffix_of,
    without_strays,
)
from orebody.table.table import Table
from orebody.warehouse.definition import Source
from orebody.warehouse.extract.parts import expanded, in_order, series_of

PASSWORD_VARIABLE = "OREBODY_DB_PASSWORD"

_ENOUGH_ROWS = 1_000_000  # to propose from; kinds are still decided from every row
_TELLING_WIDTH = 4  # tables of so many equal columns are parts of one
_OTHER_MATTER = re.compile(
    "refund|return|credit|cancel|budget|target|forecast|plan|quot|cost|purchas", re.IGNORECASE
)
_SECRET = re.compile(r"\b(password|passwd|secret|token|api key|ssn)\b")
_PASSWORD = re.compile(r"(://[^:/@]*:).+(?=@)|([?&]password=)[^&]+")


@dataclass(eq=False)
class Offer:
    """One table, and the sources that feed it."""

    name: str
    sources: dict[str, Source]
    table: Table
    is_named: bool  # by the user, and so never left out
    key: list[str] = field(default_factory=list)  # as its database declares
    references: list[Reference] = field(default_factory=list)  # whose parents are offers' names

    @property
    def is_whole(self) -> bool:
        return self.table.frame.height < _ENOUGH_ROWS


@dataclass(eq=False)
class _Unit:
    name: str
    source: Any
    sheets: list[Sheet]
    is_named: bool = False
    declared: Declared | None = None

    @property
    def header(self) -> frozenset[str]:
        return frozenset(map(fold, next(self.sheets[0].batches()).columns))


def gather(
    locations: Sequence[Location], options: ReadOptions, folder: Path
) -> tuple[list[Offer], list[str]]:
    """The tables, and notes on what could not be read."""
    notes: list[str] = []
    units = [unit for each in locations for unit in _units(os.fspath(each), options, folder, notes)]
    groups: dict[object, list[_Unit]] = {}
    for unit in units:
        header = None if unit.declared or len(units) == 1 else unit.header
        is_part = header and len(header) >= _TELLING_WIDTH and not _OTHER_MATTER.search(unit.name)
        groups.setdefault(header if is_part else unit, []).append(unit)
    offers: dict[_Unit, Offer] = {}
    taken: set[str] = set()
    for group in groups.values():
        offers[group[0]] = offer = _offer(group, options, taken, len(groups) == 1)
        if len(group) > 1:
            notes.append(
                f"{listing(unit.name for unit in group)} have the same columns, so they are one "
                f"table, {offer.name}."
            )
        taken |= {offer.name, *offer.sources}
    for unit, offer in offers.items():
        if declared := unit.declared:
            names = {
                each.source["table"]: offers[each].name
                for each in offers
                if each.declared is declared
            }
            offer.key = declared.keys.get(unit.source["table"], [])
            for each in declared.references:
                if each.table == unit.source["table"] and (parent := find(each.parent, names)):
                    key = each.key or declared.keys.get(parent, [])
                    offer.references.append(Reference(offer.name, each.columns, names[parent], key))
    return list(offers.values()), notes


def _units(location: str, options: ReadOptions, folder: Path, notes: list[str]) -> Iterator[_Unit]:
    real = expanded(location)
    if is_server(real):
        name = public_name(real).rpartition("/")[2]
        yield from _tables_in([real], name, {"url": _without_secret(location)}, options, notes)
    elif not (files := files_of(real)):
        raise InputError(
            "A project's source must be a file or a database. Save the rows with: orebody convert"
        )
    elif not (files := _without_documents(real, files, options, notes)):
        return
    elif Path(real).expanduser().is_dir():
        if all(suffix_of(file) == ".log" for file in files):
            files, strays = without_strays(files)
            notes += strays.values()
        series: dict[tuple[str, str], list[Path]] = {}
        for file in sorted(files, key=lambda file: in_order(file.name)):
            series.setdefault((series_of(file.name), file.suffix.lower()), []).append(file)
        for alike in series.values():
            paths = [_portable(each, folder) for each in _patterns(alike)]
            place: dict[str, Any] = {"path": paths}
            if len(alike) > 1 and not re.search(r"(19|20)\d\d", alike[0].name):
                place["later_wins"] = False  # the numbers may name shops, and the key is a guess
            name = series_of(alike[0].name, folded=False)
            for unit in _tables_in(list(map(str, alike)), name, place, options, notes):
                yield replace(unit, is_named=False)
    else:
        place = (
            {"url": location}
            if "${" in location
            else {"path": [_portable(files[0] if "://" in real else real, folder)]}
        )
        stem = Path(real).name.partition(".")[0] if "${" not in location else files[0].stem
        yield from _tables_in([real], stem, place, options, notes)


def _without_documents(
    location: str, files: list[Path], options: ReadOptions, notes: list[str]
) -> list[Path]:
    """A build reads each file as a table, which a document is not."""
    if documents := documents_meant(location, files, options):
        notes.append(
            f"Left out {listing(file.name for file in documents)}: a project reads no documents. "
            "Save them as a table with: orebody convert"
        )
    return sorted({*files} - {*documents})


def _tables_in(
    locations: list[str], name: str, place: dict[str, Any], options: ReadOptions, notes: list[str]
) -> Iterator[_Unit]:
    def sheets_of(options: Any) -> list[Sheet]:
        return [sheet for each in locations for sheet in open_location(each, options)]

    chosen = options.get("table") or options.get("sheet")
    declared, option = (None, "") if chosen or options.get("sql") else declared_in(locations[0])
    if not declared or (len(declared.tables) == 1 and option == "sheet"):
        yield _Unit(chosen or name, place, sheets_of(options), is_named=True)
        return
    for table in declared.tables:
        try:
            sheets = sheets_of({**options, option: table})
        except InputError as error:
            notes.append(f"Left out {table}. {error}")
        else:
            yield _Unit(
                table,
                place | {option: table},
                sheets,
                declared=declared if option == "table" else None,
            )


def _offer(group: list[_Unit], options: ReadOptions, taken: set[str], is_alone: bool) -> Offer:
    first, own = group[0], dict(options)
    if not is_alone and (kinds := options.get("kind")):
        own["kind"] = {name: kind for name, kind in kinds.items() if fold(name) in first.header}
    settings: Any = {name: value for name, value in own.items() if value != {}}
    names = [_plain_name(unit.name) for unit in group]
    name = unused(_shared_start(names).strip("_") or "facts", taken)
    if all(unit.source.keys() == {"path"} for unit in group):
        places = {name: {"path": [path for unit in group for path in unit.source["path"]]}}
    else:
        places = dict(zip(unused_names(names, taken), (unit.source for unit in group), strict=True))
    sources: Any = {each: place | settings for each, place in places.items()}
    sheets = [sheet for unit in group for sheet in unit.sheets]
    table = read_sheets(sheets, settings, name, _ENOUGH_ROWS, Precedent())
    if secrets := [each for each in table.names if _SECRET.search(" ".join(words_of(each)))]:
        table = Table(table.frame.drop(secrets), table.name, table.notes, table.known)
        sources = {
            each: source | {"recipe": [{"drop": secrets}]} for each, source in sources.items()
        }
    return Offer(name, sources, table, is_alone or any(unit.is_named for unit in group))


def _shared_start(names: list[str]) -> str:
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in alike)


def _plain_name(name: str) -> str:
    return "_".join(words_of(name)) or "facts"


def _patterns(files: list[Path]) -> list[Path]:
    """A glob that will also take the next file of a series, if one matches just these."""
    first = files[0]
    if len(files) == 1 and series_of(first.name) == first.name.partition(".")[0].upper():
        return files
    start = re.split(r"\d", _shared_start([file.name for file in files]))[0]
    ending = "".join(first.suffixes[-2 if first.suffix == ".gz" else -1 :])
    pattern = first.with_name(f"{glob.escape(start.removesuffix(ending))}*{ending}")
    return [pattern] if set(first.parent.glob(pattern.name)) == set(files) else files


def _portable(location: Location, folder: Path) -> str:
    """Relative where the data lies in or beside the project, so that they can move together."""
    path, folder = Path(location).expanduser().resolve(), folder.resolve()
    nearby = path.is_relative_to(folder.parent)
    return Path(os.path.relpath(path, folder) if nearby else path).as_posix()


def _without_secret(url: str) -> str:
    """The address as a project file may hold it."""
    if "${" in url:
        return url
    if holder := next((name for name, value in os.environ.items() if value == url), None):
        return f"${{{holder}}}"
    return _PASSWORD.sub(lambda match: f"{match[1] or match[2]}${{{PASSWORD_VARIABLE}}}", url)
