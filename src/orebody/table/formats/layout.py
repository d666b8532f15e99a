"""Finding the table in a sheet that people have typed: titles above it, footnotes below."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.words import counted, quoted
from orebody.table.cells.missing import is_missing
from orebody.table.cells.numbers import UNIT
from orebody.table.formats.sheet import MOST_COLUMNS, column_names

Row = Sequence[str]  # trimmed cells; an empty one is ""

HEAD_ROWS = 200  # how much of a sheet decides its layout

_FIGURE = re.compile(r"[-+−(]?[$€£¥₹]? ?[-+(]?\.?\d[\d.,:/' \xa0TZ+-]*(?:[eE][-+]?\d+)? ?[%$€£)]?")
_FOOTNOTE = re.compile(r"(sources?|notes?) ?:|©|[*†#]+ ?[a-z]+ ", re.IGNORECASE)
_SIGN_OFF = re.compile(
    r"(generated|exported|printed|copyright|end of|data as)\b|[-=_*`~]{3,}$|\(\d+ rows?\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    first_row: int  # the index of the first row of data
    header: Row = ()
    unnamed: frozenset[str] = frozenset()
    notes: dict[str, str] = field(default_factory=dict)


def find_layout(rows: Sequence[Row], has_header: bool | None, place: str) -> Layout:
    """Where the data starts and what its columns are called, from the first rows of a sheet."""
    if not any(map(any, rows)):
        raise InputError(f"{place} is empty: it has no rows.")
    top = _table_start(rows) if has_header is not False else 0
    body = [row for row in rows[top + 1 :] if any(row)]
    width = len(rows[top]) if has_header is not False else max(map(len, rows))
    if width > MOST_COLUMNS:
        raise LimitError(f"{place} has {width:,} columns; the limit is {MOST_COLUMNS:,}.")
    notes = {}
    if titles := [row for row in rows[:top] if any(row)]:
        title = next(filter(None, titles[0]))
        notes["title"] = (
            f"Left out {counted(len(titles), 'row')} above the table in {place}, "
            f"starting {quoted(title)}."
        )
    if has_header is None and _is_data(rows[top], body):
        has_header = False
        notes["header"] = (
            f"{place} seems to have no header row, so its columns are column1, column2 and so on. "
            "Pass --header if it has one."
        )
    header, first_row = ([], top) if has_header is False else (list(rows[top]), top + 1)
    labels = header
    if header and first_row < len(rows) and _is_subheader(header, rows[first_row], body[1:]):
        labels = _joined(header, rows[first_row])
        first_row += 1
        notes["subheader"] = f"The first two rows of the table in {place} were read as its header."
    elif header and top and _is_group_row(rows[top - 1], header):
        labels = _joined(rows[top - 1], header)
    labels = [" ".join(label.split()) for label in labels] + [""] * (width - len(labels))
    names = column_names(labels)
    unnamed = frozenset(name for name, label in zip(names, labels, strict=True) if not label)
    return Layout(names, first_row, header, unnamed, notes)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell))


def _figure_columns(body: Sequence[Row]) -> list[int]:
    """The columns whose filled cells are nearly all numbers or dates."""
    figures: Counter[int] = Counter()
    words: Counter[int] = Counter()
    for row in body[:50]:
        for at, cell in enumerate(row):
            if not is_missing(cell):
                (figures if _is_figure(cell) else words)[at] += 1
    return [at for at, count in figures.items() if count > 4 * words[at]]


def _names_figures(row: Row, body: Sequence[Row]) -> list[bool]:
    """For each column of figures in `body`, whether `row` has a word over it."""
    cells = [row[at] if at < len(row) else "" for at in _figure_columns(body)]
    return [not is_missing(cell) and not _is_figure(cell) for cell in cells]


def _table_start(rows: Sequence[Row]) -> int:
    counts = [_filled(row) for row in rows if any(row)]
    usual = max(Counter(counts).items(), key=lambda pair: (pair[1], pair[0]))[0]

    def spans_table(row: Row) -> bool:
        if _filled(row) == 1 and usual > 1:
            return usual == 2 and len(row) == 2 and not row[0]  # an unnamed index column
        is_detail = _filled(row) == 2 and (row[0].endswith(":") or row[0].startswith("#"))
        return _filled(row) * 2 > usual and not is_detail

    top = next((at for at, row in enumerate(rows) if spans_table(row)), 0)
    # A title with a comma, or export details, can be about as wide as a narrow table.
    for later in range(top + 1, min(top + 12, len(rows))):
        above, row = rows[top:later], rows[later]
        widest, is_set_apart = max(map(_filled, above)), not any(above[-1])
        if _filled(row) < usual or widest > 2 or any(map(_is_figure, row)):
            continue
        named = _names_figures(row, rows[later + 1 :])
        is_narrower = widest < _filled(row) and not any(any(each[2:]) for each in above)
        # Any two of these three signs mark the real header.
        if is_set_apart + is_narrower + (bool(named) and all(named)) >= 2:
            return later
    return top


def _is_data(row: Row, body: Sequence[Row]) -> bool:
    """Whether the first row is plainly like those below it, and so no header."""
    if not body or any(_names_figures(row, body)):
        return False
    cells = [cell for cell in row if cell]
    if all(map(_is_figure, cells)):
        numbering = [str(at) for at in range(len(cells))]
        are_years = all(re.match(r"(19|20)\d\d(-\d\d)*$", cell) for cell in cells)
        return not (len(cells) > 1 and (cells == numbering or are_years))
    others = [other for other in body if other != row]
    recurrences = (
        sum(at < len(other) and other[at] == cell for other in others)
        for at, cell in enumerate(row)
        if cell
    )
    return max(recurrences) >= max(2, len(others) / 10)


def _is_subheader(header: Row, row: Row, body: Sequence[Row]) -> bool:
    """Whether `row` continues the header: names under group names, or units under names."""
    figures = _figure_columns(body)
    named = _names_figures(row, body)
    if any(row) and not "".join(row).strip("-"):
        return True  # a rule under the names
    if any(map(_is_figure, row)) or not any(named):
        return False
    if any(not above and below for above, below in zip(header[1:], row[1:], strict=False)):
        return True
    over_figures = all(at in figures for at, cell in enumerate(row) if not is_missing(cell))
    return over_figures and any(re.fullmatch(rf"{UNIT}|[\[(].*[\])]", cell) for cell in row)


def _is_group_row(row: Row, header: Row) -> bool:
    """Group names are needed only where the names below them repeat."""
    return _filled(row) >= 2 and len(set(filter(None, header))) < _filled(header)


def _joined(upper: Row, lower: Row) -> list[str]:
    width = max(len(upper), len(lower))
    upper, lower = ([*row, *[""] * (width - len(row))] for row in (upper, lower))
    is_grouped = not all(upper[at] for at, cell in enumerate(lower) if cell)
    if not is_grouped:
        return upper  # `lower` holds units
    if len(set(filter(None, lower))) == _filled(lower) and all(lower):
        return lower
    names, group = [], ""
    for above, below in zip(upper, lower, strict=True):
        group = above or (group if below else "")
        names.append(f"{group} {below}".strip())
    return names


def without_footnotes(batch: pl.DataFrame, place: str, notes: dict[str, str]) -> pl.DataFrame:
    """The last batch of a sheet without the remarks typed below its table."""
    tail = [
        ["" if cell is None else str(cell).strip() for cell in row] for row in batch.tail(20).rows()
    ]
    end = len(tail)
    while end and batch.width > 1:
        if any(tail[end - 1]):
            if not _is_remark(tail[end - 1], tail[: end - 1]):
                break
            remark = next(filter(None, tail[end - 1]))
            notes["footnote"] = f"Left out the remark below the table in {place}: {quoted(remark)}."
        end -= 1
    return batch.head(batch.height - len(tail) + end)


def _is_remark(row: Row, above: Sequence[Row]) -> bool:
    at, text = next((at, cell) for at, cell in enumerate(row) if cell)
    data = [other for other in above if _filled(other) > 1]
    if any(other[at].split(" ")[0] == text.split(" ")[0] for other in data):
        return False  # it reads like the cells above it
    if _FOOTNOTE.match(text):
        return _filled(row) == 1 or _filled(row) < len(row)
    if _filled(row) > 1 or _is_figure(text) or any(other[:at] != row[:at] for other in data):
        return False
    longest = max((len(other[at].split()) for other in data), default=0)
    set_apart = bool(above) and not any(above[-1]) and " " in text
    among_figures = at in _figure_columns(data) and " " in text and not text[0].isdigit()
    return (
        bool(_SIGN_OFF.match(text)) or set_apart or among_figures or len(text.split()) > longest + 3
    )


def without_filler(
    batch: pl.DataFrame, layout: Layout, place: str, notes: dict[str, str]
) -> pl.DataFrame:
    """A batch without blank rows, and without the header where it is printed again."""
    cells = pl.all().cast(pl.String).str.strip_chars().fill_null("")
    header = [*layout.header, *[""] * (batch.width - len(layout.header))]
    # Nearly every row is cleared by its first cell alone.
    first = batch.to_series().cast(pl.String)
    suspects = ((first < "!") | first.str.starts_with(header[0] or " ")).fill_null(True).arg_true()
    if suspects.is_empty():
        return batch
    rows = batch[suspects].select(cells)
    blank = rows.select(pl.all_horizontal(pl.all() == "")).to_series()
    repeats = rows.select(
        pl.all_horizontal(pl.nth(at) == cell for at, cell in enumerate(header))
    ).to_series()
    repeats &= ~blank & (_filled(header) > 1)
    if batch.width == 1:  # a quoted nothing is a row with a blank, where an empty line is no row
        blank &= batch.to_series().gather(suspects).cast(pl.String).ne_missing("")
    if repeats.any():
        notes["repeats"] = f"Left out the rows of {place} that only repeat its header."
    keep = pl.repeat(True, batch.height, eager=True).scatter(
        suspects.filter(blank | repeats), False
    )
    return batch.filter(keep)
