"""The one reader: streams sheets into typed batches, with kinds decided from every row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.names import distinct_names, find, resolve
from orebody.core.words import listing, quoted
from orebody.table.cells.column import Decision
from orebody.table.cells.totals import Sum, calls_itself_total, is_total_row, sums_of
from orebody.table.cells.typist import Typist
from orebody.table.formats.sheet import MOST_COLUMNS, Sheet, column_names
from orebody.table.kinds import Kind
from orebody.table.options import ReadOptions
from orebody.table.precedent import Precedent
from orebody.table.table import Column

BatchKey = tuple[int, int]  # the sheet's number and the batch's; keys sort in row order
Keep = Callable[[BatchKey, pl.DataFrame], object]

_CLOSING_ROW = 1 << 40


@dataclass(frozen=True)
class Outline:
    """What a scan found. Batches may hold further, empty columns that are not listed here."""

    columns: dict[str, Column]
    notes: list[str]
    names_by_sheet: list[list[str]]
    precedent: Precedent | None  # for later files, if the scan was given one


def scan(
    sheets: Sequence[Sheet], options: ReadOptions, keep: Keep, precedent: Precedent | None = None
) -> Outline:
    """Reads the sheets as one table, in bounded memory, handing each typed batch to `keep`.

    A batch is typed by what the rows so far show. If later rows change that (a late `2.4`, `007`
    or `25/04/2025`), the batch is handed over again under the same key, to replace the first.
    """
    return _Scan(sheets, options, keep, precedent).run()


@dataclass
class _Scan:
    sheets: Sequence[Sheet]
    options: ReadOptions
    keep: Keep
    precedent: Precedent | None
    names: list[str] = field(default_factory=list)
    names_by_sheet: dict[int, list[str]] = field(default_factory=dict)
    unnamed: set[str] = field(default_factory=set)
    forced: dict[str, Kind] = field(default_factory=dict)
    typed_under: dict[BatchKey, dict[str, Decision]] = field(default_factory=dict)
    sums: dict[BatchKey, dict[str, Sum]] = field(default_factory=dict)
    filled: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        earlier = self.precedent or Precedent()
        self.typist = Typist(self.options, self.sheets[0].separator, earlier)

    def run(self) -> Outline:
        closing_rows = {}
        for number in range(len(self.sheets)):
            for key, batch in self._batches(number):
                if key[1] == _CLOSING_ROW:
                    closing_rows[key] = self._aligned(batch, self.sheets[number])
                else:
                    self._type(key, batch)
        self._retype_stale()
        if self.precedent:
            self._require_forced([*self.names, *self.precedent.names])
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

        known = self.typist.columns() | self._relabeled()
        empty = self.unnamed - self.filled
        kept = [name for name in self.names if name not in empty]
        notes = [note for sheet in self.sheets for note in sheet.notes.values()]
        if len(notes) > 12:
            notes[10:] = [f"There are {len(notes) - 10:,} more notes like these on other files."]
        return Outline(
            {name: known.get(name, Column()) for name in kept},
            notes + self.typist.notes(),
            [[name for name in each if name not in empty] for each in self.names_by_sheet.values()],
            self.precedent and self.typist.precedent(kept),
        )

    def _batches(self, number: int) -> Iterator[tuple[BatchKey, pl.DataFrame]]:
        """A sheet's batches, with the last row of a hand-typed one as a batch of its own."""
        sheet = self.sheets[number]
        held: tuple[BatchKey, pl.DataFrame] | None = None
        for index, batch in enumerate(map(partial(_with_safe_names, sheet), sheet.batches())):
            if self.precedent:
                batch = self._renamed(batch, sheet, self.precedent)
            if number not in self.names_by_sheet:
                self.names_by_sheet[number] = batch.columns
                if self.precedent or not self.names:
                    self._take_in(batch, sheet)
            if held is None or batch.height:
                if held:
                    yield held
                held = (number, index), batch
        assert held is not None
        key, batch = held
        if sheet.typed_by_hand and batch.height + key[1] > 1:
            yield key, batch.head(-1)
            yield (number, _CLOSING_ROW), batch.tail(1)
        else:
            yield held

    def _renamed(self, batch: pl.DataFrame, sheet: Sheet, precedent: Precedent) -> pl.DataFrame:
        """The batch with each column under the name that the table knows it by."""
        known = dict.fromkeys([*precedent.names, *self.names])
        renames = {find(old, batch.columns): new for old, new in precedent.renames.items()}
        own = [renames.get(name, name) for name in batch.columns]
        taken = set(own)
        matches = (find(name, known) or name for name in own)
        names = [
            name if match in taken else match for name, match in zip(own, matches, strict=True)
        ]
        for name, distinct in zip(names, distinct_names(names), strict=True):
            if name != distinct:
                raise InputError(f"Two columns of {sheet.name} would be named {quoted(name)}.")
        return batch.rename(dict(zip(batch.columns, names, strict=True)))

    def _take_in(self, batch: pl.DataFrame, sheet: Sheet) -> None:
        """Adds the batch's new columns to the table."""
        known = set(self.names)
        new = {name: dtype for name, dtype in batch.schema.items() if name not in known}
        self.names = [*self.names, *new]
        self.unnamed |= sheet.unnamed & new.keys()
        if not self.precedent:
            self._require_forced(self.names)
        self.forced = {
            found: kind
            for name, kind in self._stated().items()
            if (found := find(name, self.names))
        }
        for name, dtype in new.items():
            forced = self.forced.get(name)
            if self._is_untyped(name, dtype) or (forced and not _already_is(forced, dtype)):
                self.typist.add(name, forced)

    def _stated(self) -> dict[str, Kind]:
        """The kinds that the user gave, under either name of a renamed column."""
        renames = self.precedent.renames if self.precedent else {}
        return {
            renames.get(find(name, renames) or "", name): kind
            for name, kind in (self.options.get("kind") or {}).items()
        }

    def _require_forced(self, names: list[str]) -> None:
        optional = getattr(self.options.get("kind"), "optional", ())
        for name in (name for name in self._stated() if name not in optional):
            resolve(name, dict.fromkeys(names), "column", self.sheets[0].name)

    def _is_untyped(self, name: str, dtype: pl.DataType) -> bool:
        if any(sheet.typed_by_hand for sheet in self.sheets):
            # What one workbook holds as numbers, the next may hold as text.
            has_others = len(self.sheets) > 1 or (
                self.precedent and name in self.precedent.readings
            )
            return dtype == pl.String or bool(has_others and not dtype.is_nested())
        return dtype == pl.String and any(name in sheet.untyped for sheet in self.sheets)

    def _relabeled(self) -> dict[str, Column]:
        untouched = self.forced.keys() - self.typist.readers.keys()
        return {name: Column(self.forced[name]) for name in untouched}

    def _aligned(self, batch: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
        """The batch with the first sheet's columns, whatever their order and letter case here."""
        if batch.columns == self.names:
            return batch
        first = self.sheets[0]
        own = dict.fromkeys(batch.columns)
        found = {
            name: name if name in own else None if self.precedent else find(name, own)
            for name in self.names
        }
        extra = [
            c.name
            for c in batch
            if c.name not in found.values() and (c.name not in sheet.unnamed or c.count())
        ]
        lacking = [name for name, match in found.items() if not match and name not in first.unnamed]
        if (extra or lacking) and not self.precedent:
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
            (batch[match] if match else pl.repeat(None, batch.height, dtype=pl.String)).alias(name)
            for name, match in found.items()
        )

    def _type(self, key: BatchKey, batch: pl.DataFrame) -> None:
        typed = self.typist.convert(self._aligned(batch, self.sheets[key[0]]), key)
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
            key
            for key, used in self.typed_under.items()
            if any(self.typist.decisions[name] != each for name, each in used.items())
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
