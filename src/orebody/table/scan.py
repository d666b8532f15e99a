"""The one reader: streams sheets into typed batches, with kinds decided from every row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.names import find, resolve
from orebody.core.words import listing, quoted
from orebody.table.cells.column import Decision
from orebody.table.cells.totals import Sum, calls_itself_total, is_total_row, sums_of
from orebody.table.cells.typist import Typist
from orebody.table.formats.sheet import MOST_COLUMNS, Sheet, column_names
from orebody.table.kinds import Kind
from orebody.table.options import ReadOptions
from orebody.table.table import Column

BatchKey = tuple[int, int]  # the sheet's number and the batch's; keys sort in row order
Keep = Callable[[BatchKey, pl.DataFrame], object]

_CLOSING_ROW = 1 << 40


@dataclass(frozen=True)
class Outline:
    """What a scan found. Batches may hold further, empty columns that are not listed here."""

    columns: dict[str, Column]
    notes: list[str]


def scan(sheets: Sequence[Sheet], options: ReadOptions, keep: Keep) -> Outline:
    """Reads the sheets as one table, in bounded memory, handing each typed batch to `keep`.

    A batch is typed by what the rows so far show. If later rows change that (a late `2.4`, `007`
    or `25/04/2025`), the batch is handed over again under the same key, to replace the first.
    """
    return _Scan(sheets, options, keep).run()


@dataclass
class _Scan:
    sheets: Sequence[Sheet]
    options: ReadOptions
    keep: Keep
    names: list[str] = field(default_factory=list)
    typed_under: dict[BatchKey, dict[str, Decision]] = field(default_factory=dict)
    sums: dict[BatchKey, dict[str, Sum]] = field(default_factory=dict)
    filled: set[str] = field(default_factory=set)
    typist: Typist = field(init=False)

    def run(self) -> Outline:
        closing_rows = {}
        for number in range(len(self.sheets)):
            for key, batch in self._batches(number):
                if key[1] == _CLOSING_ROW:
                    closing_rows[key] = batch
                else:
                    self._type(key, batch)
        self._retype_stale()
        # Only now are the sums known, and a total row must not have a say in the kinds.
        for key, row in closing_rows.items():
            sheet = self.sheets[key[0]]
            above = (sums for other, sums in self.sums.items() if other[0] == key[0])
            if is_total_row(row, above, self.typist):
                sheet.notes["total"] = (
                    f"Left out the last row of {sheet.name}, which holds the totals of the rows "
                    "above."
                )
            else:
                self._type(key, row)
                if calls_itself_total(row):
                    sheet.notes["total"] = (
                        f"The last row of {sheet.name} is called a total but is not the sum of the "
                        "rows above, so it was kept."
                    )
        self._retype_stale()

        first = self.sheets[0]
        known = self.typist.columns() | self._relabeled()
        kept = [name for name in self.names if name in self.filled or name not in first.unnamed]
        notes = [note for sheet in self.sheets for note in sheet.notes.values()]
        if len(notes) > 12:
            notes[10:] = [f"There are {len(notes) - 10:,} more notes like these on other files."]
        return Outline(
            {name: known.get(name, Column()) for name in kept}, notes + self.typist.notes()
        )

    def _batches(self, number: int) -> Iterator[tuple[BatchKey, pl.DataFrame]]:
        """A sheet's batches, with the last row of a hand-typed one as a batch of its own."""
        sheet = self.sheets[number]
        held: tuple[BatchKey, pl.DataFrame] | None = None
        for index, batch in enumerate(map(partial(_with_safe_names, sheet), sheet.batches())):
            if not self.names:
                self._start(batch)
            if held is None or batch.height:
                if held:
                    yield held
                held = (number, index), self._aligned(batch, sheet)
        assert held is not None
        key, batch = held
        if sheet.typed_by_hand and batch.height + key[1] > 1:
            yield key, batch.head(-1)
            yield (number, _CLOSING_ROW), batch.tail(1)
        else:
            yield held

    def _start(self, batch: pl.DataFrame) -> None:
        sheet = self.sheets[0]
        self.names = batch.columns
        self.forced: dict[str, Kind] = {
            resolve(name, self.names, "column", sheet.name): kind
            for name, kind in (self.options.get("kind") or {}).items()
        }
        to_type = {
            name: self.forced.get(name)
            for name, dtype in batch.schema.items()
            if self._is_untyped(name, dtype)
            or (name in self.forced and not _already_is(self.forced[name], dtype))
        }
        self.typist = Typist(to_type, self.options, sheet.separator)

    def _is_untyped(self, name: str, dtype: pl.DataType) -> bool:
        if any(sheet.typed_by_hand for sheet in self.sheets):
            # What one workbook holds as numbers, the next may hold as text.
            return dtype == pl.String or (len(self.sheets) > 1 and not dtype.is_nested())
        return dtype == pl.String and any(name in sheet.untyped for sheet in self.sheets)

    def _relabeled(self) -> dict[str, Column]:
        untouched = self.forced.keys() - self.typist.readers.keys()
        return {name: Column(self.forced[name]) for name in untouched}

    def _aligned(self, batch: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
        """The batch with the first sheet's columns, whatever their order and letter case here."""
        if batch.columns == self.names:
            return batch
        first = self.sheets[0]
        found = {name: find(name, batch.columns) for name in self.names}
        extra = [
            c.name
            for c in batch
            if c.name not in found.values() and (c.name not in sheet.unnamed or c.count())
        ]
        lacking = [name for name, match in found.items() if not match and name not in first.unnamed]
        if extra or lacking:
            difference = (
                f"has {listing(map(quoted, extra))}"
                if extra
                else f"lacks {listing(map(quoted, lacking))}"
            )
            raise InputError(
                f"{sheet.name} and {first.name} do not have the same columns: {sheet.name} "
                f"{difference}. Name only files that are alike."
            )
        return batch.select(
            (batch[match] if match else pl.lit(None, pl.String)).alias(name)
            for name, match in found.items()
        )

    def _type(self, key: BatchKey, batch: pl.DataFrame) -> None:
        typed = self.typist.convert(batch, key)
        typed = typed.with_columns(
            column.fill_nan(None)
            for column in typed
            if column.dtype.is_float()
            and column.name not in self.typist.readers
            and column.is_nan().any()
        )
        self.typed_under[key] = self.typist.decisions
        self.filled.update(column.name for column in typed if column.count())
        if self.sheets[key[0]].typed_by_hand:
            self.sums[key] = sums_of(typed)
        self.keep(key, typed)

    def _retype_stale(self) -> None:
        while stale := {
            key for key, used in self.typed_under.items() if used != self.typist.decisions
        }:
            for number in sorted({key[0] for key in stale}):
                for key, batch in self._batches(number):
                    if key in stale:
                        self._type(key, batch)


def _with_safe_names(sheet: Sheet, batch: pl.DataFrame) -> pl.DataFrame:
    """A dataframe may have both `a` and `A`, which SQL would take for one column."""
    if batch.width > MOST_COLUMNS:
        raise LimitError(
            f"{sheet.name} has {batch.width:,} columns; the limit is {MOST_COLUMNS:,}."
        )
    names = column_names(batch.columns)
    if renamed := {old: new for old, new in zip(batch.columns, names, strict=True) if old != new}:
        pairs = listing(f"{quoted(old)} to {quoted(new)}" for old, new in renamed.items())
        sheet.notes["names"] = f"Renamed {pairs}, so that every column can be told apart."
        batch = batch.clone()
        batch.columns = names
    return batch


def _already_is(kind: Kind, dtype: pl.DataType) -> bool:
    """Whether a stored column can take a kind without being read again from its text."""
    if kind == "number":
        return dtype.is_numeric()
    if kind == "date":
        return isinstance(dtype, pl.Date | pl.Datetime)
    return dtype == pl.Boolean if kind == "boolean" else True
