"""The files, or the database table, that a source holds now, and a digest of each one's content."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

import polars as pl

from orebody.core.errors import InputError
from orebody.core.fence import require_gate
from orebody.core.files import sha256_of, write_bytes
from orebody.core.pool import run_each
from orebody.core.words import listing
from orebody.table.formats.database import public_name
from orebody.table.formats.sheet import Sheet
from orebody.table.options import ReadOptions
from orebody.table.sources import (
    find_files,
    format_of,
    is_server,
    open_file,
    open_location,
    without_strays,
)
from orebody.table.values import flattened
from orebody.warehouse.definition import Source
from orebody.warehouse.state import digest_of

VARIABLE = re.compile(r"\$\{(\w+)\}(@?)")
# A date that starts with its year, or a short serial number: these sort in the order of time.
_SERIAL = re.compile(r"[-_ .(]*(?<!\d)(?:(?:19|20)\d\d(?:[-_./TQWtqw ]{0,2}\d+)*|\d{1,5})(?!\d)\)?")
# But 1231 may be a day of one year, and 0101 the day after it.
_MONTH, _DAY = "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_YEARLESS = re.compile(rf"\D*(?!(?:19|20)\d\d)(?:{_MONTH}{_DAY}|{_DAY}{_MONTH})\)?")
_SETTLING_NS = 2_000_000_000  # a file this new can change again within its clock's tick


@dataclass(frozen=True)
class Part:
    name: str
    digest: str
    open: Callable[[], Sheet]
    modified_at: datetime | None = None
    is_unchanged: Callable[[], bool] = lambda: True  # since the digest was taken


def expanded(text: str) -> str:
    """The text with the environment's value for each `${NAME}`."""

    def value(match: re.Match[str]) -> str:
        require_gate(match[1], f"The variable {match[1]}")
        if not (found := os.environ.get(match[1])):
            raise InputError(f"The environment variable {match[1]} is not set.")
        before = text[: match.start()]
        is_password = "://" in before and (match[2] or before.endswith("password="))
        return (quote(found, safe="") if is_password else found) + match[2]

    return VARIABLE.sub(value, text)


def place_of(source: Source) -> str:
    """Where a source is, as written, but without a user or a password."""
    url = source.get("url", "")
    place = public_name(url) if "://" in url else url or listing(source["path"])
    within = source.get("table") or source.get("sheet") or (source.get("sql") and "a query")
    return f"{within} in {place}" if within else place


def read_options(source: Source) -> ReadOptions:
    return {name: source[name] for name in ReadOptions.__annotations__ if name in source}  # type: ignore[return-value,literal-required]


def in_order(name: str) -> list[tuple[str, int]]:
    """Sorts `sales.csv` before `sales-2.csv`, and that before `sales-10.csv`."""
    pieces = re.findall(r"(\D+|(?=\d))(\d*)", _stem(name).upper())
    return [(text, int(number or -1)) for text, number in pieces]


def series_of(name: str, folded: bool = True) -> str:
    """What is left of a name without its date or serial number."""
    stem = _stem(name)
    last = [*_SERIAL.finditer(stem)][-1:]
    rest = stem[: last[0].start()] + stem[last[0].end() :] if last else stem
    return rest.upper() if folded else rest


def ordered_series_of(name: str) -> str:
    """Files that share this have an order."""
    serials = _SERIAL.findall(_stem(name))
    return name if serials and _YEARLESS.fullmatch(serials[-1]) else series_of(name)


def _stem(name: str) -> str:
    return re.sub(r"(\.[A-Za-z]\w*)+$", "", name)


class Survey:
    """Lists parts. A file whose size and times are as they were is not read for its digest."""

    def __init__(self, base: Path, memory: Path, trusting: bool) -> None:
        self._base, self._memory = base, memory
        self._known: dict[str, str] = {}
        self._seen: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._known = json.loads(memory.read_bytes()) if trusting else {}

    def parts(self, source: Source) -> list[Part]:
        options = read_options(source)
        if url := source.get("url"):
            return [self._database(url, place_of(source), options)]
        files: dict[Path, Path] = {}
        for pattern in source["path"]:
            found = find_files(expanded(pattern), self._base)
            if any(not path.stat().st_size for path in found):  # as a log is, just after rotation
                logs = set(without_strays(found)[0])
                found = [path for path in found if path in logs or path.stat().st_size]
            for path in sorted(found, key=lambda path: (in_order(self._name(path)), path)):
                files.setdefault(path.resolve(), path)
        return run_each(lambda path: self.file(path, options), files.values())

    def file(self, path: Path, options: ReadOptions) -> Part:
        opened = partial(open_file, path, options)
        stamp = _stamp(path)
        modified = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        if format_of(path) != "sqlite":
            digest = self._remembered(path, stamp, None, partial(sha256_of, path))
            return Part(self._name(path), digest, opened, modified, lambda: _stamp(path) == stamp)
        once = cache(opened)
        if options.get("sql"):  # whose answer may depend on the clock
            digest = _rows_digest(once())
        else:
            digest = self._remembered(path, stamp, options, lambda: _rows_digest(once()))
        return Part(self._name(path), digest, once, modified)

    def remember(self) -> None:
        if self._seen != self._known or not self._memory.exists():
            with suppress(InputError):  # it only saves time
                write_bytes(self._memory, json.dumps(self._seen).encode())

    def _database(self, written: str, name: str, options: ReadOptions) -> Part:
        url = expanded(written)
        if is_server(url):
            (sheet,) = open_location(url, options)
            return Part(name, _rows_digest(sheet), lambda: sheet)
        try:
            (path,) = find_files(url, self._base)
        except (ValueError, OSError):
            # It may be a mistyped address with a password, so it is not repeated.
            raise InputError(
                "Its url is neither a postgresql:// or mysql:// address nor a SQLite file that "
                "exists."
            ) from None
        part = self.file(path, options)
        return Part(name, part.digest, part.open, part.modified_at)

    def _remembered(
        self, path: Path, stamp: list[list[int]], within: object, digest: Callable[[], str]
    ) -> str:
        key = digest_of(str(path), stamp, within)
        is_settled = all(time.time_ns() - each[0] > _SETTLING_NS for each in stamp)
        found = self._known.get(key) or digest()
        if is_settled:
            self._seen[key] = found
        return found

    def _name(self, path: Path) -> str:
        return (
            path.relative_to(self._base) if path.is_relative_to(self._base) else path
        ).as_posix()


def _stamp(path: Path) -> list[list[int]]:
    """No program can put back the time of a file's last change, as it can the modified time."""
    files = [path, *(log for log in [path.with_name(f"{path.name}-wal")] if log.exists())]
    stats = (file.stat() for file in files)
    return [[each.st_ctime_ns, each.st_mtime_ns, each.st_size, each.st_ino] for each in stats]


def _rows_digest(sheet: Sheet) -> str:
    """The same for the same rows in any order, since a database promises none."""
    sums, schema = [0, 0], ""
    for batch in sheet.batches():
        schema, flat = str(batch.schema), flattened(batch)
        for seed in range(len(sums)):
            sums[seed] += int(flat.hash_rows(seed).cast(pl.Int128).sum())
    return hashlib.sha256(f"{schema}{sums}".encode()).hexdigest()
