"""CSV, TSV and their kin, as batches of text cells with every row checked."""

import csv
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.pool import read_ahead
from orebody.core.words import counted, listing
from orebody.table.formats.baskets import basket_batches, holds_baskets, lines_of_title
from orebody.table.formats.dialect import Dialect, find_dialect
from orebody.table.formats.layout import Layout, find_layout, without_filler, without_footnotes
from orebody.table.formats.sheet import Sheet
from orebody.table.formats.spmf import holds_sequences, sequence_batches
from orebody.table.formats.text import LONGEST_LINE, TextFile
from orebody.table.options import ReadOptions

_HEAD_BYTES = 1 << 18
_BINARY = re.compile(r"[\x00\x02-\x08\x0e-\x19]")
# The apostrophe that keeps a spreadsheet from running a cell, as our own files have it.
_GUARDED = r"^'('*[=+\-@])"
_ANY_GUARD = r"'[=+\-@]"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\r?\n')


def open_delimited(path: Path, options: ReadOptions, expect_baskets: bool = False) -> Sheet:
    file = TextFile.open(path, options.get("encoding"))
    block = b""
    with closing(file.blocks()) as blocks:
        while len(block) <= _HEAD_BYTES and (more := next(blocks, None)):
            block += more
    head = block[: block.find(b"\n", _HEAD_BYTES) + 1 or None].decode()
    if len(_BINARY.findall(head[:2000])) > 1 + len(head[:2000]) / 50:
        raise InputError(
            f"{path.name} is not a text file that Orebody can read. If it is UTF-16 text without "
            "a byte-order mark, pass --encoding utf-16-le."
        )
    notes = file.notes()
    if holds_sequences(head):
        return Sheet(path.name, partial(sequence_batches, file), notes=notes)
    separator, hint_lines = options.get("separator"), 0
    if hint := _EXCEL_HINT.match(head):
        separator, hint_lines, head = separator or hint[1], 1, head[hint.end() :]
    dialect = find_dialect(head, separator)

    title_lines = lines_of_title(head, dialect)
    below_title = head.split("\n", title_lines)[-1]
    if options.get("header") is not True and (
        basket_dialect := holds_baskets(path, below_title, dialect, expect_baskets)
    ):
        above = f", below {counted(title_lines, 'line')} of title" if title_lines else ""
        notes["baskets"] = f"{path.name} was read as one basket a line{above}."
        batches = partial(basket_batches, file, basket_dialect, hint_lines + title_lines, notes)
        return Sheet(path.name, batches, notes=notes)

    rows, line_ends = zip(*dialect.head(head) or [([], 0)], strict=True)
    rows = tuple(
        [re.sub(_GUARDED, r"\1", cell) if cell[:1] == "'" else cell for cell in row] for row in rows
    )
    layout = find_layout(rows, options.get("header"), path.name)
    notes |= layout.notes
    skipped = hint_lines + (line_ends[layout.first_row - 1] if layout.first_row else 0)
    reader = _Reader(file, dialect, layout, skipped, notes)
    return Sheet(
        path.name,
        reader.batches,
        typed_by_hand=True,
        separator=dialect.separator,
        unnamed=layout.unnamed,
        notes=notes,
    )


class _OpenQuoteError(Exception):
    """A block ended inside a quoted cell that starts on the line given."""


@dataclass(frozen=True)
class _Reader:
    file: TextFile
    dialect: Dialect
    layout: Layout
    skipped_lines: int
    notes: dict[str, str]

    def batches(self) -> Iterator[pl.DataFrame]:
        name, line = self.file.path.name, self.skipped_lines
        short_lines: list[int] = []
        blocks = read_ahead(self.file.blocks(self.skipped_lines))
        block: bytes | None = next(blocks, b"")
        for following in chain(blocks, [None]):
            assert block is not None
            block, carried = self._whole_rows(block) if following else (block, b"")
            try:
                batch, short = self._parse(block, line)
            except _OpenQuoteError as error:
                if following is None or len(block) > LONGEST_LINE:
                    failure = LimitError if following else InputError
                    raise failure(
                        f"A quote opens on line {error.args[0]:,} of {name} and never closes."
                    ) from None
                block += carried + following
                continue
            if b"'" in block and pl.Series([block]).cast(pl.String).str.contains(_ANY_GUARD).item():
                batch = batch.select(pl.all().str.replace(_GUARDED, "$1"))
            if following is None:
                batch = without_footnotes(batch, name, self.notes)
            short_lines += [number for row, number in short if row < batch.height]
            yield without_filler(batch, self.layout, name, self.notes)
            line += _count(block, "\n") if b'"' in block or b"\r" in block else batch.height
            block = following and carried + following
        if short_lines:
            self.notes["short"] = (
                f"{counted(len(short_lines), 'row')} of {name} ended early, and the cells left off "
                f"are blank: line {listing((f'{number}' for number in short_lines), most=5)}."
            )

    def _whole_rows(self, block: bytes) -> tuple[bytes, bytes]:
        """The block, less the first lines of a quoted cell that goes on in the next one."""
        if self.dialect.quoted and b'"' in block and _count(block, '"') % 2:
            end = len(block)
            for _ in range(1000):
                end = block.rfind(b"\n", 0, end - 1) + 1
                if end and block.count(b'"', end) % 2:
                    return block[:end], block[end:]
        return block, b""

    def _parse(self, block: bytes, line: int) -> tuple[pl.DataFrame, list[tuple[int, int]]]:
        """The block's cells, and the (row, line) of each row that has too few."""
        schema = dict.fromkeys(self.layout.names, pl.String)
        separator = self.dialect.separator
        # Polars is fast but cannot say where a row is broken, and pads short rows in silence.
        with suppress(pl.exceptions.PolarsError):
            if separator != " " and not self._has_padded_quotes(block):
                batch = pl.read_csv(
                    block,
                    has_header=False,
                    schema=schema,
                    separator=separator,
                    quote_char='"' if self.dialect.quoted else None,
                )
                if not self._was_padded(batch, block):
                    return batch, []
        return self._parse_with_care(block, line)

    def _has_padded_quotes(self, block: bytes) -> bool:
        head = block[:_HEAD_BYTES]
        return self.dialect.quoted and f'{self.dialect.separator} "'.encode() in head

    def _was_padded(self, batch: pl.DataFrame, block: bytes) -> bool:
        if batch.width == 1 or not batch.to_series(-1).has_nulls():
            return False
        separator, inside = self.dialect.separator, 0
        if b'"' in block:
            counts = batch.select(pl.all().str.count_matches(separator, literal=True).sum())
            inside = sum(counts.row(0))
        return _count(block, separator) - inside != batch.height * (batch.width - 1)

    def _parse_with_care(
        self, block: bytes, line: int
    ) -> tuple[pl.DataFrame, list[tuple[int, int]]]:
        width, name = len(self.layout.names), self.file.path.name
        rows: list[list[str]] = []
        short = []
        start = line + 1
        try:
            for row, end in self.dialect.rows(block.decode()):
                if any(row[width:]):
                    raise InputError(
                        f"Line {start:,} of {name} has {len(row)} cells, but the table has "
                        f"{counted(width, 'column')}. A cell that holds the separator needs quotes."
                    )
                if len(row) < width and any(row):
                    short.append((len(rows), start))
                rows.append(row if len(row) == width else (row + [""] * width)[:width])
                start = line + end + 1
        except csv.Error as error:
            if "end of data" in str(error):
                raise _OpenQuoteError(start) from None
            raise InputError(
                f"The row on line {start:,} of {name} has a stray quote. Inside a quoted cell, "
                'a quote is written twice: "5"" disk".'
            ) from None
        schema = dict.fromkeys(self.layout.names, pl.String)
        batch = pl.DataFrame(rows, schema=schema, orient="row")
        return batch.select(pl.all().replace("", None)), short


def _count(block: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))
