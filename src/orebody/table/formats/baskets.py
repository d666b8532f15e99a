"""Files with one basket a line and no header: `milk,bread`, or FIMI's `12 40 7`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from orebody.table.cells.spellings import Spellings, merge_note
from orebody.table.formats.dialect import Dialect
from orebody.table.formats.text import TextFile

ITEMS = "items"

_FEWEST_TO_TELL = 8  # lines; fewer could as well be a table with blanks


def lines_of_title(head: str, dialect: Dialect) -> int:
    """The lines above any baskets: `#` comments, or a few words that a blank line sets apart."""
    if comments := re.match(r"(?:(?:# |```).*\n)+", head):
        return comments[0].count("\n")
    rows = dialect.head(head)
    blanks = [at for at, (row, _) in enumerate(rows[:-1]) if not any(row)]
    if len(blanks) != 1 or not 0 < blanks[0] <= 3 or len(rows) < _FEWEST_TO_TELL:
        return 0
    above, below = (
        {cell for row, _ in part for cell in row if cell}
        for part in (rows[: blanks[0]], rows[blanks[0] :])
    )
    is_title = above.isdisjoint(below) and all(not any(row[1:]) for row, _ in rows[: blanks[0]])
    return rows[blanks[0]][1] if is_title else 0


def holds_baskets(path: Path, head: str, dialect: Dialect, expected: bool) -> Dialect | None:
    """The dialect to split baskets with, or None for a file that is a table."""
    if re.fullmatch(r"[\d\s]*\d \d[\d\s]*", head) and (expected or ".dat" in path.suffixes):
        return Dialect(" ")
    if not dialect.separator.isprintable() and dialect.separator != "\t":
        dialect = Dialect(",")  # most baskets may have one item, which hides the separator
    if {".basket", ".baskets"} & set(path.suffixes):
        return dialect
    rows = [row for row, _ in dialect.head(head) if any(row)]
    baskets = [[cell.casefold() for cell in row if cell] for row in rows]
    if len(baskets) < 2:
        return None
    # In a table a value keeps to its column, a header is never a value, and blanks leave gaps.
    positions = defaultdict(set)
    for basket in baskets:
        for at, item in enumerate(basket):
            positions[item].add(at)
    later = [item for basket in baskets[1:] for item in basket]
    first_recurs = not set(baskets[0]).isdisjoint(later)
    if expected and first_recurs:
        return dialect
    has_gaps = any(not all(row[: len(each)]) for row, each in zip(rows, baskets, strict=True))
    if has_gaps or len(set(baskets[0])) < len(baskets[0]):
        return None
    lengths = [len(basket) for basket in baskets]
    if len(baskets) < _FEWEST_TO_TELL and lengths[0] == max(lengths):
        return None
    is_ragged = max(map(lengths.count, set(lengths))) < 0.75 * len(lengths)
    wandering = sum(len(positions[item]) > 1 and not item[-1].isdigit() for item in later)
    has_no_header = first_recurs or (lengths[0] > 1 and lengths[0] < max(lengths))
    mixes = wandering > 0.3 * len(later) or (expected and lengths[0] < max(lengths))
    return dialect if is_ragged and has_no_header and mixes else None


def basket_batches(
    file: TextFile, dialect: Dialect, skip_lines: int, notes: dict[str, str]
) -> Iterator[pl.DataFrame]:
    """One batch with a list of items for each line that has any."""
    parts = [pl.Series(ITEMS, [], pl.List(pl.String))]
    for block in file.blocks(skip_lines):
        text = block.decode().removesuffix("```\n")
        if '"' in text and dialect.quoted:
            rows = [row for row, _ in dialect.rows(text, strict=False)]
            parts.append(pl.Series(ITEMS, rows, pl.List(pl.String)))
        else:
            lines = pl.Series(ITEMS, [text]).str.split("\n").explode()
            parts.append(lines.str.split(dialect.separator))
    baskets, merges = tidy_lists(pl.concat(parts))
    if merges:
        notes["spellings"] = merge_note(file.path.name, merges)
    yield baskets.filter(baskets.list.len() > 0).to_frame()


def tidy_lists(lists: pl.Series) -> tuple[pl.Series, dict[str, str]]:
    """Lists of items trimmed, without blanks and in one spelling, and the spellings merged."""
    spellings = Spellings()
    spellings.add(lists.explode())
    merges = spellings.merges()
    item = pl.element().str.strip_chars()
    item = item.replace(merges) if merges else item
    return lists.list.eval(item).list.filter(pl.element() != ""), merges
