"""Whether `.txt` files hold tables or prose, judged from how a few of them start."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

from orebody.table.formats.dialect import find_dialect
from orebody.table.formats.html import decoded

Content = Literal["tables", "prose", "unclear"]

_MOST_FILES, _HEAD_BYTES = 9, 1 << 14
_LABEL = re.compile(r"(?:\S+ ){0,3}\S*[^\s.,:!?]")
_TIGHT_SEPARATOR = re.compile(r"[\t|]|;(?=\S)|,(?=\S)(?!\d{3}\b)")  # prose has a space after a mark


def content_of(files: Iterable[Path], encoding: str | None) -> Content:
    heads = list(islice(_heads(files, encoding), _MOST_FILES))
    if 2 * sum(map(_is_delimited, heads)) >= max(len(heads), 1):
        return "tables"
    if len(heads) > 1 and len({lines[0] for lines in heads}) == 1 and _LABEL.fullmatch(heads[0][0]):
        return "unclear"  # the name of a single column, or a letterhead
    return "prose" if 2 * sum(map(_is_wordy, heads)) >= len(heads) else "unclear"


def _heads(files: Iterable[Path], encoding: str | None) -> Iterator[list[str]]:
    """The first lines with any text, of each file that has some."""
    for path in files:
        with path.open("rb") as file:
            text = decoded(file.read(_HEAD_BYTES), encoding, is_markup=False)
        if lines := [line.strip() for line in text.splitlines() if line.strip()]:
            yield lines


def _is_delimited(lines: list[str]) -> bool:
    text = "\n".join(lines)
    rows = [row for row, _ in find_dialect(text, None).head(text)]
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width < 2 or count < 2 or 2 * count <= len(rows):
        return False
    first = next(row for row in rows if len(row) == width)
    is_tight = 2 * sum(bool(_TIGHT_SEPARATOR.search(line)) for line in lines) > len(lines)
    return is_tight or all(map(_LABEL.fullmatch, first))


def _is_wordy(lines: list[str]) -> bool:
    """Not numbers, lists of items, or a word a line."""
    text = "\n".join(lines)
    spaces = text.count(" ")
    return (
        sum(map(str.isalpha, text)) > 2 * sum(map(str.isdigit, text))
        and 10 * len(_TIGHT_SEPARATOR.findall(text)) <= spaces
        and 2 * text.count(", ") <= spaces + 1
        and (len(lines) == 1 or spaces >= len(lines) or len(text) > 20 * len(lines))
    )
