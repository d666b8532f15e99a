"""A Polars frame together with what reading it found out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.core.errors import InputError
from orebody.core.names import resolve, words_of
from orebody.core.words import PERCENT, PLAIN, Format, quoted
from orebody.table.cells.numbers import CURRENCY_SIGNS
from orebody.table.cells.parsed import first_stranger
from orebody.table.dictionary import Dictionary, dictionary
from orebody.table.kinds import Kind, judge_kind, named_as_code


@dataclass(frozen=True)
class Column:
    """What is known of a column beyond its values."""

    kind: Kind | None = None  # stated by the user or the format; otherwise judged when asked for
    unit: str = ""  # "$", "%" or "kg", as the cells had it
    doubt: str = ""  # why the cells can be read two ways; using the column raises this


@dataclass(frozen=True, eq=False)
class Table:
    frame: pl.DataFrame
    name: str = "the table"
    notes: Sequence[str] = ()
    known: Mapping[str, Column] = field(default_factory=dict)
    places: pl.Series | None = None  # of these rows among those that were read, from 0
    _judged: dict[str, Kind] = field(default_factory=dict, repr=False)
    _dictionaries: dict[str, Dictionary] = field(default_factory=dict, repr=False)

    @cached_property
    def names(self) -> dict[str, None]:
        """The columns in order. Polars lists them anew each time, which is slow in a wide table."""
        return dict.fromkeys(self.frame.columns)

    def about(self, column: str) -> Column:
        return self.known.get(column, Column())

    def kind(self, column: str) -> Kind:
        if column not in self._judged:
            self._judged[column] = self.about(column).kind or judge_kind(
                self.frame[column],
                members=lambda: self.dictionary(column).members,
                leading=self.frame.get_column_index(column) == 0,
            )
        return self._judged[column]

    def dictionary(self, column: str) -> Dictionary:
        if column not in self._dictionaries:
            self._dictionaries[column] = dictionary(self.frame[column])
        return self._dictionaries[column]

    def format(self, column: str) -> Format:
        dtype = self.frame[column].dtype
        if dtype.is_integer() and self.kind(column) == "identifier":
            return PLAIN
        return number_format(column, dtype, self.about(column).unit)

    def resolve(self, name: str) -> str:
        """The real name of the column that a user typed."""
        return resolve(name, self.names, "column", self.name)

    def use(self, name: str) -> pl.Series:
        """A column that an answer will rest on, so one in doubt is refused."""
        column = self.resolve(name)
        if doubt := self.about(column).doubt:
            raise InputError(doubt)
        return self.frame[column]

    def use_all(self) -> pl.DataFrame:
        return pl.DataFrame([self.use(column) for column in self.frame.columns])

    def numbers(self, name: str) -> pl.Series:
        """Like `use`, for a column that must hold numbers."""
        values = self.use(name)
        if not values.dtype.is_numeric() and values.count():
            raise InputError(not_of_kind(values, "number"))
        return values

    def finite(self, name: str) -> pl.Series:
        """A column of numbers as floats, with a blank in place of an infinity."""
        values = self.numbers(name).cast(pl.Float64)
        infinite = values.is_infinite()
        return values.set(infinite.fill_null(False), None) if infinite.any() else values

    def require_rows(self, least: int, purpose: str) -> None:
        if self.frame.height < least:
            found = f"only {self.frame.height}" if self.frame.height else "none"
            rows = "at least one row" if least == 1 else f"at least {least} rows"
            raise InputError(f"{purpose} needs {rows}, and {self.name} has {found}.")

    def row_numbers(self, places: NDArray[Any]) -> NDArray[Any]:
        """As a user would count the rows at these places, from the first under the header."""
        own: NDArray[Any] = places if self.places is None else self.places.to_numpy()[places]
        return np.asarray(own.astype(int) + 1)

    def with_frame(self, frame: pl.DataFrame, notes: Iterable[str] = ()) -> "Table":
        """Other rows of the same columns, which keep the kinds that the whole table gave them."""
        known = {
            name: replace(self.about(name), kind=self.kind(name))
            for name in frame.columns
            if name in self.names and frame[name].dtype == self.frame[name].dtype
        }
        return Table(frame, self.name, (*self.notes, *notes), known)

    def taking(self, places: pl.Series, notes: Iterable[str] = ()) -> "Table":
        """The rows at these places, or where these flags are set. They keep their numbers."""
        if places.dtype == pl.Boolean:
            frame, places = self.frame.filter(places), places.arg_true()
        else:
            frame = self.frame[places]
        places = places if self.places is None else self.places.gather(places)
        return replace(self.with_frame(frame, notes), places=places)


def number_format(name: str, dtype: pl.DataType, unit: str) -> Format:
    if unit == "%":
        return PERCENT
    if unit in CURRENCY_SIGNS:
        return Format("currency", unit)
    is_label = named_as_code(name) or words_of(name)[-1:] == ["year"]
    return PLAIN if is_label and dtype.is_integer() else Format()


def not_of_kind(values: pl.Series, kind: Kind) -> str:
    """The message for a column that is wanted as numbers or dates and holds something else."""
    if kind == "date" and values.dtype.is_numeric():
        return (
            f"Column {quoted(values.name)} holds numbers, not dates. If they are years or "
            f'spreadsheet serial numbers, pass --kind "{values.name}=date".'
        )
    stranger = first_stranger(values, kind) if values.dtype == pl.String else None
    evidence = f": it has {quoted(stranger)}" if stranger else ""
    return (
        f"Column {quoted(values.name)} does not hold {kind}s{evidence}. Correct the cells, or pass "
        f'--kind "{values.name}={kind}" to read those that are not {kind}s as blanks.'
    )
