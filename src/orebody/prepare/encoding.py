"""Raw columns as the arrays that a model takes: learned from one table, applied to any other."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.core.errors import InputError
from orebody.core.words import exact, label
from orebody.table.dictionary import dictionary
from orebody.table.kinds import natural_order
from orebody.table.read import read_cells
from orebody.table.table import Table, not_of_kind

EPOCH = datetime(1970, 1, 1)
MICROSECONDS_A_DAY = 86_400_000_000
PRESENCE = ("absent", "present")  # the members of a term

# One program saves a flag as yes and no, the next as true and false, or as 1 and 0.
_FLAGS = [("no", "yes"), ("false", "true"), ("0", "1"), ("n", "y"), ("f", "t")]


@dataclass(frozen=True)
class Term:
    """A word of a text column, in any of its forms."""

    column: str
    key: str  # its stem
    word: str
    language: str
    weight: float | None = None  # makes it a number: this, over the root of the row's terms


@dataclass(frozen=True)
class Feature:
    """One column that a model reads.

    Numbers become floats and dates become days, with NaN for a blank. A category becomes its
    position in `members`; a blank is `len(members)`, and one never seen is one more than that.
    """

    name: str
    type: Literal["number", "date", "category"]
    members: tuple[str, ...] = ()
    is_ordered: bool = False
    is_declared: bool = False  # the file lists its members, so some may have no rows
    is_zoned: bool = False
    term: Term | None = None

    @property
    def source(self) -> str:
        """The column that it is read from."""
        return self.term.column if self.term else self.name

    @cached_property
    def spellings(self) -> dict[str, int] | None:
        """The code of each trimmed, lower-case text; None if that would confuse members."""
        codes = {member.strip().lower(): code for code, member in enumerate(self.members)}
        if len(codes) < len(self.members) or "" in codes:
            return None
        for pair in _FLAGS:
            if codes.keys() == set(pair):
                codes |= {
                    text: codes[pair[at]]
                    for other in [*_FLAGS, ("0.0", "1.0")]
                    for at, text in enumerate(other)
                }
        if all(map(str.isdigit, self.members)):
            codes |= {f"{member}.0": code for code, member in enumerate(self.members)}
        return codes | {"": len(self.members)}

    def encode(self, table: Table) -> NDArray[Any]:
        if self.term:
            from orebody.prepare.text.features import index_of

            return index_of(table, self.source, self.term.language).column(self.term)
        values = table.use(self.name)
        if self.type == "category":
            return self.codes_of(values)
        if values.dtype == pl.String:  # as pandas leaves dates, and numbers with one odd blank
            table = read_cells(values)
            values = table.use(values.name)
        if not values.count():
            return np.full(len(values), np.nan)
        if self.type == "number" and values.dtype == pl.Boolean:
            return values.cast(pl.Float64).to_numpy()
        if self.type == "number":
            return table.numbers(self.name).cast(pl.Float64).to_numpy()
        if not isinstance(values.dtype, pl.Date | pl.Datetime):
            raise InputError(not_of_kind(values, "date"))
        return np.asarray(values.dt.epoch("us").to_numpy() / MICROSECONDS_A_DAY)

    def codes_of(self, values: pl.Series) -> NDArray[Any]:
        _refuse_lists(values)
        found, unseen = dictionary(values), len(self.members) + 1
        texts = map(label, found.members.to_list())
        if self.spellings is None:
            exactly = {member: code for code, member in enumerate(self.members)}
            codes = [exactly.get(text, unseen) for text in texts]
        else:
            codes = [self.spellings.get(text.strip().lower(), unseen) for text in texts]
        return np.array([*codes, len(self.members)], np.uint32).take(found.codes)

    def relearned(self, codes: NDArray[Any]) -> tuple["Feature", NDArray[Any] | None]:
        """The feature as these rows alone would give it, and the new code for each old one."""
        if self.type != "category" or self.is_declared:
            return self, None
        seen = np.flatnonzero(np.bincount(codes, minlength=len(self.members))[: len(self.members)])
        if len(seen) == len(self.members):
            return self, None
        new = np.full(len(self.members) + 2, len(seen) + 1, np.uint32)
        new[seen], new[len(self.members)] = np.arange(len(seen)), len(seen)
        return replace(self, members=tuple(self.members[code] for code in seen)), new

    def is_blank(self, column: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(
            column == len(self.members) if self.type == "category" else np.isnan(column)
        )

    def show(self, value: float) -> str:
        """An encoded number or date in the user's terms."""
        if self.type == "number":
            return exact(value, grouped=abs(value) >= 10_000)
        moment = EPOCH + timedelta(milliseconds=round(value * 86_400_000))
        return label(moment).removesuffix(" 00:00:00")


def learn_feature(table: Table, name: str) -> tuple[Feature, NDArray[Any]]:
    """The feature for a column, with the column encoded by it."""
    values, kind = table.use(name), table.kind(name)
    if kind in ("number", "date") or (values.dtype.is_numeric() and kind == "identifier"):
        is_zoned = bool(getattr(values.dtype, "time_zone", None))
        feature = Feature(name, "date" if kind == "date" else "number", is_zoned=is_zoned)
        return feature, feature.encode(table)
    _refuse_lists(values)
    found = table.dictionary(name)
    present = members = list(map(label, found.members.to_list()))
    is_declared = isinstance(values.dtype, pl.Enum)
    if isinstance(values.dtype, pl.Enum):
        members = values.dtype.categories.to_list()
    if kind == "ordered":
        is_sorted = is_declared or values.dtype.is_numeric()
        members = natural_order(members) or (
            members if is_sorted else sorted(members, key=_by_number)
        )
    feature = Feature(name, "category", tuple(members), kind == "ordered", is_declared)
    if members == present:
        return feature, found.codes
    place = {member: code for code, member in enumerate(members)}
    codes = np.array(
        [*map(place.get, present), len(members)], np.uint8 if len(members) < 256 else np.uint32
    )
    return feature, codes.take(found.codes)


def _by_number(text: str) -> list[Any]:
    """Sorts `9` before `10`, and `5-9 years` before `10-14 years`."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", text)
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]


def _refuse_lists(values: pl.Series) -> None:
    if values.dtype.is_nested():
        raise InputError(f"Column '{values.name}' holds lists, which a model cannot use.")
