"""The links to rank: from an edge list, a crawl or a folder of pages."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common
from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.kernels import Array, kernel, looked_up, read_only
from orebody.core.names import fold
from orebody.core.pool import run_each
from orebody.core.words import counted, listing, quoted
from orebody.mining.web.addresses import resolved
from orebody.mining.web.ranking import Graph
from orebody.table.dictionary import dictionary
from orebody.table.sources import documents_in, files_of, format_of, table_names
from orebody.table.table import Table
from orebody.table.values import texts

_NAMES = (
    ("from", "source", "src", "fromnodeid", "frompage", "fromurl", "origin", "page"),
    ("to", "target", "dst", "tonodeid", "topage", "tourl", "destination", "dest", "next", "links"),
)
_FOLDER = "http://folder/"
_NO_HEADER = "The first row names pages, so it was read as a link. Pass --header if it is not one."


class Web(NamedTuple):
    name: str
    pages: pl.Series
    graph: Graph
    notes: list[str]


def read_web(
    data: Data | Result, ends: list[str | None], weight: str | None, common: Common
) -> Web:
    table = _table(data, ends, weight, common)
    table.require_rows(1, "Ranking pages")
    start, end = _columns(table, ends, weight)
    if not any((*ends, weight)) and _is_header_a_link(data, table, [start, end], common):
        table = _table(data, ends, weight, common | {"header": False})
        start, end = _columns(table, ends, weight)
        table = replace(table, notes=[*table.notes, _NO_HEADER])
    notes = [*table.notes]
    if not all(ends) and table.frame.width > 2:
        notes.append(f"The links go from {start} to {end}.")
    own = {"start": table.use(start), "end": table.use(end)}
    frame = pl.DataFrame(own | ({"weight": table.finite(weight)} if weight else {}))
    if fold(end) == "links" and frame["end"].dtype == pl.String:  # a crawl's pages, saved as text
        frame = frame.with_columns(pl.col("end").str.extract_all(r"\S*[^\s,;]"))
    frame = (
        frame.explode("end", empty_as_null=True)
        if isinstance(frame["end"].dtype, pl.List)
        else frame
    )
    if any(each.is_nested() for each in frame.dtypes):
        raise InputError(f"{quoted(start)} must name one page in each row.")
    if weight and not frame["weight"].is_between(0, 1e70).fill_null(False).all():
        raise InputError(f"Each link needs a {table.resolve(weight)} of 0 or more.")
    sides = [_as_names(frame["start"], start), _as_names(frame["end"], end)]
    is_numbered = all(each.dtype.is_integer() for each in sides)
    pages, codes = _numbered(sides if is_numbered else list(map(texts, sides)))
    weights = frame["weight"].to_numpy() if weight else np.zeros(0)
    if any(each.has_nulls() for each in sides):  # a page may stand alone, to say that it exists
        is_link = (sides[0].is_not_null() & sides[1].is_not_null()).to_numpy()
        codes, weights = [each[is_link] for each in codes], weights[is_link] if weight else weights
    if not len(codes[0]) or (weight and not weights.any()):
        raise InputError(f"No row of {table.name} links one page to another.")
    weights = weights / weights.max() if weight else weights
    return Web(table.name, pages, Graph(len(pages), *map(read_only, (*codes, weights))), notes)


def _is_header_a_link(data: Data | Result, table: Table, names: list[str], common: Common) -> bool:
    """It is if a column's name is also a page, and the two are not the usual names."""
    files = files_of(data)
    if (
        common.get("header") is not None
        or all(fold(name) in usual for name, usual in zip(names, _NAMES, strict=True))
        or not files
        or not all(
            each.is_file() and format_of(each) in ("delimited", "workbook") for each in files
        )
    ):
        return False
    sides = (table.frame[name] for name in names)
    return any(
        (side == page).any()
        for side in sides
        if side.dtype == pl.String or side.dtype.is_integer()
        for page in pl.Series(names).cast(side.dtype, strict=False).drop_nulls()
    )


def _as_names(values: pl.Series, column: str) -> pl.Series:
    """pandas makes floats of numbered pages as soon as one is blank."""
    if not values.dtype.is_float():
        return values
    whole = values.cast(pl.Int64, strict=False)
    if not whole.cast(values.dtype).eq_missing(values).all():
        raise InputError(f"{quoted(column)} holds amounts, not pages. For a weight, use --weight.")
    return whole


def _numbered(sides: list[pl.Series]) -> tuple[pl.Series, list[Array]]:
    if all(each.dtype.is_integer() and not each.has_nulls() for each in sides):
        numbers = [each.to_numpy() for each in sides]
        highest = max(int(each.max()) for each in numbers)
        if min(each.min() for each in numbers) >= 0 and highest < min(4 * len(numbers[0]), 2**31):
            is_used = np.zeros(highest + 1, bool)
            codes = [
                each.view(np.uint32) if each.itemsize == 4 else each.astype(np.uint32)
                for each in numbers
            ]
            run_each(lambda each: _mark(read_only(each), is_used), codes)
            if not is_used.all():
                new = (is_used.cumsum() - 1).astype(np.uint32)
                codes = run_each(lambda each: looked_up(new, each), codes)
            return pl.Series(np.flatnonzero(is_used)), codes
    both = pl.concat([each.alias("page").to_frame() for each in sides], how="vertical_relaxed")
    found = dictionary(both.to_series())
    return found.members, np.split(found.codes.astype(np.uint32), 2)


@kernel
def _mark(codes: Array, is_used: Array) -> None:
    for code in codes:
        is_used[code] = True


def _columns(table: Table, given: list[str | None], weight: str | None) -> list[str]:
    found = [name and table.resolve(name) for name in given]
    free = [name for name in table.names if name not in (*found, weight and table.resolve(weight))]
    known = {fold(name): name for name in reversed(free)}
    for side, names in enumerate(_NAMES):
        found[side] = found[side] or next(filter(None, map(known.get, names)), None)
    free = [name for name in free if name not in found]
    if (
        found.count(None) > len(free)
        or (any(found) and None in found and len(free) > 1)
        or found[0] == found[1] is not None
    ):
        raise InputError(
            "Name the two ends of a link with --from-column and --to-column. "
            f"{table.name} has {listing(map(quoted, table.names), 12)}."
        )
    return [name or free.pop(0) for name in found]


def _table(
    data: Data | Result, ends: list[str | None], weight: str | None, common: Common
) -> Table:
    if isinstance(data, Result):
        if data.analysis != "crawl":
            raise InputError("Of results, only a crawl has links to rank.")
        data = data.tables["pages"].select("page", "links")
    files = files_of(data)
    pages = (
        [each for each in documents_in(str(data)) if each.suffix.lower() in (".html", ".htm")]
        if files
        else []
    )
    if pages:
        return load(_of_pages(pages, Path(str(data)), common.get("encoding")), common)
    own: Any = common
    if (
        len(files) == 1
        and "sheet" not in common
        and {"pages", "broken"} <= set(table_names(files[0]))
    ):
        own = common | {"sheet": "pages"}
    return load(data, own, [*ends, *[weight] * bool(weight)] if all(ends) else None)  # type: ignore[list-item]


def _of_pages(files: list[Path], given: Path, encoding: str | None) -> Table:
    """Links that lead out of the folder, to no file, or back to their own page are left out."""
    from orebody.table.formats.html import decoded, page_of

    home = (
        given.expanduser()
        if given.expanduser().is_dir()
        else Path(os.path.commonpath([each.absolute().parent for each in files]))
    )
    names = {each.absolute().relative_to(home.absolute()).as_posix(): each for each in files}
    rows, lost = [], 0
    for name, file in names.items():
        page, targets = (
            page_of(decoded(file.read_bytes(), encoding, is_markup=True)),
            dict[str | None, None](),
        )
        base = resolved(_FOLDER + quote(name), page.base) or ""
        for address in filter(None, (resolved(base, link) for link in page.links)):
            path = unquote(address.removeprefix(_FOLDER).partition("?")[0])
            forms = (path, f"{path}.html", f"{path.rstrip('/')}/index.html".lstrip("/"))
            target = next((each for each in forms if each in names), None)
            targets[target] = None
            lost += (
                address.startswith(_FOLDER)
                and not target
                and path.lower().endswith((".html", ".htm"))
            )
        rows.append((name, [each for each in targets if each and each != name]))
    frame = pl.DataFrame(rows, {"page": pl.String, "links": pl.List(pl.String)}, orient="row")
    notes = [f"Left out {counted(lost, 'link')} to files that are not there."] * bool(lost)
    return Table(frame, home.name or "the folder", notes)
