"""A web server's access log as a table: a row for each hit."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody.core.interning import Bytes, Interned, interned
from orebody.core.kernels import Array
from orebody.core.pool import read_ahead, run_each, threads
from orebody.core.words import counted
from orebody.table.formats.clients import clients_of
from orebody.table.formats.log_lines import FIELDS, cut_lines
from orebody.table.formats.pseudonyms import masked, pseudonyms
from orebody.table.formats.sheet import Sheet
from orebody.table.formats.text import TextFile, raw_blocks
from orebody.table.options import ReadOptions

MOST_SHOWN = 100  # unparsed lines

_BLOCK_BYTES, _LONGEST_SHOWN = 8 << 20, 500
_COLUMNS = FIELDS[:6]
_ESCAPE = re.compile(rb'\\(x[0-9a-fA-F]{2}|["\\])')
_ROBOT = (
    r"(?i)(?:^|[^u]|[^c]u)bot\b|bot[-_/]|crawl|spider|slurp|archiv|scrap|fetch|monitor|preview|headless|"
    r"feed|rss|https?://|^(?:curl|wget|python|java|go-http|okhttp|libwww|ruby|php|axios|node|apache)|"
    r"facebookexternalhit|pingdom|lighthouse|validator|scanner|nmap|zgrab|^-$"
)
_ASSET = (
    r"(?i)\.(?:css|m?js|map|png|jpe?g|gif|ico|svg|webp|avif|bmp|woff2?|[ot]tf|eot|swf|webmanifest)$"
    r"|^/(?:robots\.txt|sitemap[^/]*\.xml)$"
)


def are_robots(agents: pl.Series) -> pl.Series:
    """A browser always names itself, so `-` is a robot. A log without agents has none."""
    return agents.str.contains(_ROBOT).fill_null(False)


def are_assets(paths: pl.Series) -> pl.Series:
    return paths.str.contains(_ASSET).fill_null(False)


class Hits(NamedTuple):
    """Each text is held once, so that what depends on it is worked out once."""

    moments: Array  # microseconds since 1970, in UTC
    statuses: Array
    sizes: Array
    texts: dict[str, Interned]  # an empty one is missing


@dataclass(eq=False)
class Misses:
    """The lines that are no hits."""

    count: int = 0
    shown: list[tuple[str, int, str]] = field(default_factory=list)  # file, line, text

    def add(self, path: Path, count: int, lines: Iterable[tuple[int, str]]) -> None:
        self.count += count
        room = MOST_SHOWN - len(self.shown)
        self.shown += [(path.name, at, text[:_LONGEST_SHOWN]) for at, text in islice(lines, room)]

    def table(self, keeps_addresses: bool) -> pl.DataFrame:
        schema: Any = {"file": pl.String, "line": pl.Int64, "text": pl.String}
        rows = [(*place, text if keeps_addresses else masked(text)) for *place, text in self.shown]
        return pl.DataFrame(rows, schema, orient="row")


def _unescaped(texts: pl.Series) -> pl.Series:
    def plain(match: re.Match[bytes]) -> bytes:
        return bytes.fromhex(match[1][1:].decode()) if len(match[1]) > 1 else match[1]

    if len(places := texts.str.contains("\\", literal=True).arg_true()):
        own = (_ESCAPE.sub(plain, each.encode()) for each in texts.gather(places))
        texts.scatter(places, [each.decode(errors="replace") for each in own])
    return texts


def log_blocks(path: Path, encoding: str | None) -> Generator[bytes, None, None]:
    """A log has whatever bytes a client sent, so they are decoded field by field."""
    with path.open("rb") as file:
        is_wide = file.read(2) in (BOM_UTF16_LE, BOM_UTF16_BE)
    if encoding or is_wide:
        return TextFile.open(path, encoding).blocks()
    blocks = raw_blocks(path, f"Reading {path.name}", _BLOCK_BYTES)
    return (each.removeprefix(BOM_UTF8) + b"\n" * (not each.endswith(b"\n")) for each in blocks)


def read_hits(
    path: Path, encoding: str | None, misses: Misses, fields: tuple[str, ...], then: Any
) -> Iterator[Any]:
    """What `then` makes of each block's `Hits`, which it does on all cores."""

    def parse(block: bytes) -> tuple[Any, int, int, list[tuple[int, str]]]:
        content = Bytes.of(block)
        lines, missed = cut_lines(content, MOST_SHOWN)
        spans = dict(zip(FIELDS, lines.spans, strict=True))
        # Most logs have neither of these, or only a dash, and are spared the work.
        rare = [name for name in FIELDS[6:] if (spans[name][:, 1] - spans[name][:, 0] > 1).any()]
        found = {name: interned(content, spans[name]) for name in (*fields, *rare)}
        if "client" in found:
            found["client"] = clients_of(found["client"], found.pop("forwarded", None))
        texts = (
            {name: Interned(each.codes, _unescaped(each.texts)) for name, each in found.items()}
            if b"\\" in block
            else found
        )
        shown = [
            (at, block[start:end][:_LONGEST_SHOWN].decode(errors="replace").strip())
            for at, start, end in lines.unparsed.tolist()
        ]
        return (
            then(Hits(lines.seconds * 1_000_000, lines.statuses, lines.sizes, texts)),
            lines.total,
            missed,
            shown,
        )

    blocks, before = log_blocks(path, encoding), 1
    for some in read_ahead(iter(lambda: list(islice(blocks, 2 * threads())), [])):
        for made, total, missed, shown in run_each(parse, some):
            misses.add(path, missed, ((before + at, text) for at, text in shown))
            before += total
            yield made


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    def as_frame(hits: Hits) -> pl.DataFrame:
        own = {name: each.texts.replace(["", "-"], None) for name, each in hits.texts.items()}
        if not options.get("keep_addresses"):
            own["client"] = pseudonyms(own["client"])
        columns = {name: texts.gather(hits.texts[name].codes) for name, texts in own.items()}
        agents, paths = hits.texts["agent"], hits.texts["path"]
        return pl.DataFrame(
            {
                "time": pl.Series(hits.moments).cast(pl.Datetime("us", "UTC")),
                **{name: columns[name] for name in _COLUMNS[:4]},
                "status": hits.statuses.copy(),
                "bytes": np.array(hits.sizes),
                **{name: columns[name] for name in _COLUMNS[4:]},
                "is_robot": are_robots(agents.texts).gather(agents.codes),
                "is_asset": are_assets(paths.texts).gather(paths.codes),
            }
        )

    def batches() -> Iterator[pl.DataFrame]:
        misses = Misses()
        yield from read_hits(path, options.get("encoding"), misses, _COLUMNS, as_frame)
        if misses.count:
            sheet.notes["unparsed"] = (
                f"Left out {counted(misses.count, 'line')} of {path.name} that cannot be read as a "
                f"hit, the first being line {misses.shown[0][1]:,}."
            )

    sheet = Sheet(path.name, batches)
    return sheet
