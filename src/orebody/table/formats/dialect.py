"""Which separator and quoting a delimited file uses, judged from its first rows together."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice

from orebody.core.errors import InputError
from orebody.table.formats.layout import HEAD_ROWS
from orebody.table.formats.text import LONGEST_LINE

_SEPARATORS = "\t;|,"  # on a tie the rarer character wins: commas turn up inside cells
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_NONE = "\x1f"  # the separator of a file with one column

csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_LINE))


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True

    def rows(self, text: str, strict: bool = True) -> Iterator[tuple[list[str], int]]:
        """Each row's trimmed cells, with the number of the line that it ends on."""
        # Spaces may follow a closing quote, which the strict parser would not allow.
        padding = (
            rf'(?<=[^"{re.escape(self.separator)} \n]") +(?=[{re.escape(self.separator)}\r\n])'
        )
        reader = csv.reader(
            io.StringIO(re.sub(padding, "", text) if '" ' in text else text, newline=""),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        for row in reader:
            yield [cell.strip() for cell in row], reader.line_num

    def head(self, text: str) -> list[tuple[list[str], int]]:
        return list(islice(self.rows(text, strict=False), HEAD_ROWS))


def find_dialect(text: str, separator: str | None) -> Dialect:
    if separator is None:
        separator = _likeliest_separator(text)
    separator = _NAMED.get(separator.lower(), separator)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise InputError(
            f"--separator takes one plain character, 'tab' or 'space', not '{separator}'."
        )
    return Dialect(separator, quoted=not _quotes_are_text(text, separator))


def _likeliest_separator(text: str) -> str:
    best, best_score = _NONE, 0.0
    for separator in _SEPARATORS:
        if separator not in text:
            continue
        rows = [row for row, _ in Dialect(separator).head(text) if row and row != [""]]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths or _splits_one_column(rows, separator):
            continue
        # A title above the table has no separator, so the end of the sample counts for more.
        share = max(widths.total() / len(rows), _share_split(rows[len(rows) // 2 :]))
        score = (widths.total() + max(widths.values())) / len(rows)
        if (share > 0.5 or len(rows[0]) > 1) and score > best_score:
            best, best_score = separator, score
    return best


def _share_split(rows: list[list[str]]) -> float:
    return sum(len(row) > 1 for row in rows) / len(rows) if len(rows) > 1 else 0


def _splits_one_column(rows: list[list[str]], separator: str) -> bool:
    """Whether the commas are those of numbers or dates in one column under one name."""
    if separator != "," or len(rows[0]) > 1:
        return False
    figure = r"[-(]?\D?[\d.,]+ ?\D?|[A-Za-z]+\.? \d\d?,\d{4}"
    return all(re.fullmatch(figure, ",".join(row)) for row in rows[1:])


def _quotes_are_text(text: str, separator: str) -> bool:
    """True where most opening quotes break the rules of CSV, and the lines split evenly without."""
    if '"' not in text:
        return False
    with suppress(csv.Error):
        for _ in Dialect(separator).rows(text):
            pass
        return False
    rows = [row for row, _ in Dialect(separator, quoted=False).rows(text) if any(row)]
    table = list(dropwhile(lambda row: len(row) < len(rows[-1]), rows))
    opened = [cell for row in table for cell in row if cell.startswith('"')]
    closed = sum(len(cell) > 1 and cell.endswith('"') for cell in opened)
    return len(set(map(len, table))) == 1 and (separator == "\t" or closed * 2 <= len(opened))
