"""Hits from an access log, JSON lines or a table of clicks, in one form."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load_in_parts
from orebody.analysis.options import Common
from orebody.core.errors import InputError
from orebody.core.interning import Interned
from orebody.core.names import fold
from orebody.core.words import counted, listing, quoted
from orebody.table.dictionary import dictionary
from orebody.table.formats.access_log import Hits, Misses, read_hits
from orebody.table.formats.clients import are_addresses, clients_of
from orebody.table.formats.json_log import is_json_log, open_json_logs
from orebody.table.formats.pseudonyms import masked
from orebody.table.read import Parts, read_cells, read_sheets, read_sheets_in_parts
from orebody.table.sources import files_of, format_of, without_strays
from orebody.table.table import Table, not_of_kind
from orebody.table.values import texts

Made = TypeVar("Made")

_FIELDS = ("client", "method", "path", "referrer", "agent")
_NAMES = {
    "time": "time timestamp @timestamp ts datetime timelocal timeiso8601 eventtime msec date when",
    "client": "visitor visitorid userid clientid cookie client remoteaddr clientip remoteip ip "
    "clienthost ipaddress user customerid customer sessionid session",
    "path": "page path pagepath url uri requesturi pageurl pagelocation requestpath request",
    "method": "method requestmethod httpmethod verb",
    "status": "status statuscode response responsecode downstreamstatus",
    "bytes": "bytes bodybytessent bytessent size",
    "referrer": "referrer referer httpreferer httpreferrer pagereferrer requestreferer",
    "agent": "agent useragent httpuseragent requestuseragent ua",
    "robot": "isrobot",
    "forwarded": "httpxforwardedfor xforwardedfor",
    "site": "vhost servername httphost requesthost",
}
_NEARLY_ALL = 0.99
_SPREADSHEET_DAYS = 30_000, 60_000  # 1982 to 2064, which must not pass for seconds
_OPTIONS = {"time": "--time", "client": "--visitor", "path": "--page"}


class Source:
    def __init__(self, data: Data, given: dict[str, str | None], common: Common) -> None:
        self.data, self.given, self.common = data, given, common
        self.files, strays = without_strays(files_of(data))
        self.misses, self.notes = Misses(), list(strays.values())
        self.has_rows = False  # once it is read as a table, and filtered
        self.sites = set[str]()  # the virtual hosts that the hits name
        self.name = (
            self.files[0].name if len(self.files) == 1 else str(data) if self.files else "the table"
        )
        self._formats = {format_of(file) if file.is_file() else "" for file in self.files}
        self.is_log = self._formats == {"access_log"}

    @property
    def _is_read_directly(self) -> bool:
        return (
            self.is_log
            and not any(self.given.values())
            and not self.common.keys() & {"where", "kind", "as_of"}
        )

    @property
    def is_hashed(self) -> bool:
        return self.is_log and not self._is_read_directly

    @property
    def size(self) -> int:
        """About how many bytes of text there are."""
        return sum(file.stat().st_size * (15 if file.suffix == ".gz" else 1) for file in self.files)

    def read(self, then: Callable[[Hits], Made]) -> Iterator[Made]:
        def noted(hits: Hits) -> Made:
            self._note_sites(hits)
            return then(hits)

        return (
            self._of_logs(_FIELDS, noted)
            if self._is_read_directly
            else map(noted, self._of_table())
        )

    def _note_sites(self, hits: Hits) -> None:
        if sites := hits.texts.get("site"):
            names = sites.texts.str.to_lowercase().str.replace_all(r"^www\.|:\d+$", "")
            self.sites.update(set(names) - {"", "-", "_"})

    def _of_logs(self, fields: tuple[str, ...], then: Callable[[Hits], Made]) -> Iterator[Made]:
        for file in self.files:
            yield from read_hits(file, self.common.get("encoding"), self.misses, fields, then)

    def _parts(self) -> Parts:
        common, encoding = self.common, self.common.get("encoding")
        if self._formats != {"json_rows"} or not all(
            is_json_log(file, encoding) for file in self.files
        ):
            return load_in_parts(self.data, common)
        sheets = [open_json_logs(self.files, encoding, self.misses)]
        if common.get("where") or common.get("as_of"):
            return load_in_parts(read_sheets(sheets, common, self.name), common)
        return read_sheets_in_parts(sheets, common, self.name)

    def _of_table(self) -> Iterator[Hits]:
        if self.is_log:  # the table has only the hits, and the rest must still be counted
            list(self._of_logs((), self._note_sites))
        parts = self._parts()
        outline = parts.outline
        self.name, columns = outline.name, _columns(parts, self.given)
        self.notes += [] if self.is_log else outline.notes
        if not self.is_log and not all(self.given.values()):
            roles = (f"{flag} is {columns[part]}" for part, flag in _OPTIONS.items())
            self.notes.append(f"The columns were taken by their names: {listing(roles)}.")
        missed = 0
        for part in parts:
            self.has_rows |= not part.frame.is_empty()
            moments = _moments(part, columns["time"])
            is_whole = (
                moments.is_not_null()
                & _is_name(part.use(columns["path"]))
                & _is_name(part.use(columns["client"]))
            )
            missed += len(is_whole) - int(is_whole.sum()) if not self.is_log else 0
            is_whole = moments.is_not_null() if self.is_log else is_whole
            own = {role: part.use(name).filter(is_whole) for role, name in columns.items()}
            yield _hits(moments.filter(is_whole), own)
        if missed:
            self.misses.count += missed
            self.notes.append(f"Left out {counted(missed, 'row')} with no time, visitor or page.")


def _is_name(values: pl.Series) -> pl.Series:
    return values.is_finite().fill_null(False) if values.dtype.is_float() else values.is_not_null()


def _columns(parts: Parts, given: dict[str, str | None]) -> dict[str, str]:
    """A nested name, such as `request.uri`, goes by its last part."""
    table = parts.outline
    found = {part: table.resolve(name) for part, name in given.items() if name}
    free = [name for name in reversed(table.names) if name not in found.values()]
    known = {fold(name.rpartition(".")[2]): name for name in free} | {
        fold(name): name for name in free
    }
    for part, names in _NAMES.items():
        if part not in found and (fitting := list(filter(None, map(known.get, names.split())))):
            found[part] = _first_filled(parts, fitting) if part == "client" else fitting[0]
    if given["client"]:
        found.pop("forwarded", None)
    if missing := [flag for part, flag in _OPTIONS.items() if part not in found]:
        # In a log of another kind, these names are the pieces of its first line.
        shown = (
            quoted(masked(name) if " " in name or name[0].isdigit() else name)
            for name in table.names
        )
        raise InputError(
            f"{table.name} is no access log, and its rows need {listing(missing)} to be read as "
            f"clicks. It has {listing(shown, 12)}."
        )
    return found


def _first_filled(parts: Parts, names: list[str]) -> str:
    """A column such as `user_id` is blank for those who are not signed in, so it is passed over."""
    if len(names) == 1:
        return names[0]
    counts = np.zeros(len(names), int)
    for part in parts:
        counts += [part.frame[name].count() for name in names]
    return names[int(np.argmax(counts >= _NEARLY_ALL * counts.max()))]


def _moments(table: Table, name: str) -> pl.Series:
    values = table.use(name)
    if values.dtype == pl.String and values.count():
        as_logged = values.str.strip_chars("[]").str.to_datetime(
            "%d/%b/%Y:%H:%M:%S %z", strict=False
        )
        values = as_logged if as_logged.count() else read_cells(values).use(name)
    if values.dtype in (pl.Date, pl.Datetime):
        return values.dt.epoch("us")
    if not values.count():
        return values.cast(pl.Int64)
    if (
        not values.dtype.is_numeric()
        or values.cast(pl.Float64).is_between(*_SPREADSHEET_DAYS).all()
    ):
        raise InputError(not_of_kind(values, "date"))
    seconds = values.cast(pl.Float64)  # or thousandths, or millionths, since 1970
    unit = (
        pl.when(pl.first() < 1e11)
        .then(1e6)
        .when(pl.first() < 1e14)
        .then(1e3)
        .when(pl.first() < 1e17)
        .then(1)
        .otherwise(1e-3)
    )
    moments = seconds.to_frame().select(pl.first() * unit).to_series()
    return moments.set(~moments.is_between(0, 2e17).fill_null(False), None).cast(pl.Int64)


def _hits(moments: pl.Series, columns: dict[str, pl.Series]) -> Hits:
    count, found = len(moments), {}
    for name in (*_FIELDS, *columns.keys() & {"forwarded", "site"}):
        values = columns.get(name, pl.repeat(None, count, dtype=pl.String, eager=True))
        is_header = values.dtype == pl.List  # Caddy logs each as a list
        own = dictionary(texts(values.list.first() if is_header else values))
        found[name] = Interned(own.codes.astype(np.uint32), own.members.extend_constant("", 1))
    forwarded = found.pop("forwarded", None)
    is_by_address = forwarded and are_addresses(found["client"].texts).any()
    found["client"] = clients_of(found["client"], forwarded if is_by_address else None)
    # A whole request line, as nginx's $request, has the method too.
    codes, requests = found["path"]
    if "method" not in columns:
        found["method"] = Interned(codes, requests.str.extract(r"^([A-Z]+) \S").fill_null(""))
    found["path"] = Interned(codes, requests.str.replace(r"^[A-Z]+ (\S+)(?: HTTP/\S+)?$", "$1"))
    if "robot" in columns and columns["robot"].dtype == pl.Boolean:  # as a log's own table has it
        codes, agents = found["agent"]
        is_unnamed = columns["robot"].fill_null(False).to_numpy() & (codes == len(agents) - 1)
        found["agent"] = Interned(
            np.where(is_unnamed, len(agents), codes), agents.extend_constant("-", 1)
        )

    def numbers(name: str, otherwise: int) -> Any:
        own = columns.get(name, pl.Series([None] * count, dtype=pl.Int64))
        own = own if own.dtype.is_numeric() else texts(own)
        return own.cast(pl.Int64, strict=False).fill_null(otherwise).to_numpy()

    return Hits(moments.to_numpy(), numbers("status", 200), numbers("bytes", 0), found)
