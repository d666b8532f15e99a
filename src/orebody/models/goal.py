"""What a model predicts: a class, with the costs of its mistakes, or an amount."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.core.errors import InputError, LimitError
from orebody.core.names import find, resolve
from orebody.core.words import NUMBER, Format, label, quoted
from orebody.prepare.encoding import Feature
from orebody.table.dictionary import dictionary

Array = NDArray[Any]

MOST_CLASSES = 1000
LARGEST_AMOUNT = 1e70  # the square of its square must still be a float

_TIE = 1e-12  # settles equal costs for the first class, however they were rounded


@dataclass(frozen=True, eq=False)
class Goal:
    """An outcome is a position in `classes`, or where there are none, the amount itself."""

    name: str
    classes: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    positive: int = 0
    costs: Array | None = None  # by actual class, then predicted
    shown_as: Format = NUMBER
    cuts: tuple[float, ...] = ()  # where a column of numbers is cut into the classes

    @property
    def is_amount(self) -> bool:
        return self.classes.is_empty()

    @cached_property
    def names(self) -> list[str]:
        return [label(value) for value in self.classes.to_list()]

    @cached_property
    def feature(self) -> Feature:
        return Feature(self.name, "number" if self.is_amount else "category", tuple(self.names))

    @property
    def source(self) -> Feature:
        """The target as a file holds it."""
        return Feature(self.name, "number") if self.cuts else self.feature

    def merits(self, shares: Array) -> Array:
        """For rows of class shares, how good each answer is. This is linear in the shares."""
        gains = shares if self.costs is None else shares @ (-self.costs / self.costs.max())
        return np.asarray(gains - _TIE * np.arange(len(self.classes)))

    def decide(self, estimates: Array) -> Array:
        """The outcome of least expected cost, for rows of class shares or of one mean."""
        return np.asarray(
            estimates[:, 0] if self.is_amount else self.merits(estimates).argmax(axis=1)
        )

    def values(self, outcomes: Array) -> pl.Series:
        return pl.Series(outcomes) if self.is_amount else self.classes.gather(outcomes)

    def show(self, outcome: float) -> str:
        return self.shown_as.brief(outcome) if self.is_amount else self.names[int(outcome)]

    def read(self, values: pl.Series) -> tuple["Goal", Array]:
        """The outcomes in a column without blanks, and the goal with any classes new to it."""
        if self.is_amount:
            return self, checked_amounts(values)
        codes = self.feature.codes_of(values).astype(np.int64)
        strange = codes >= len(self.classes)
        if not strange.any():
            return self, codes
        new = dictionary(values.filter(strange))
        codes[strange] = len(self.classes) + new.codes.astype(np.int64)
        added = plain_classes(new.members, values.name)
        both = [self.classes, added]
        if added.dtype != self.classes.dtype:
            both = [pl.Series(list(map(label, each.to_list()))) for each in both]
        classes, costs = plain_classes(pl.concat(both), values.name), self.costs
        if costs is not None:
            costs = np.pad(costs, (0, len(added)), constant_values=1)
            np.fill_diagonal(costs, 0)
        return replace(self, classes=classes, costs=costs), codes

    def with_costs(self, stated: Mapping[str, float]) -> "Goal":
        """A key is an actual class, or `ACTUAL>PREDICTED`. Any other mistake costs 1."""
        if not stated:
            return self
        if self.is_amount:
            raise InputError(f"--error-cost is for classes, and {quoted(self.name)} is an amount.")
        costs = 1 - np.eye(len(self.classes))
        pairs = ((self._mistake(key), cost) for key, cost in stated.items())
        for (actual, predicted), cost in sorted(pairs, key=lambda pair: pair[0][1] is not None):
            if not 1e-6 <= cost <= 1e9 or actual == predicted:
                raise InputError(
                    "--error-cost takes a mistake, and a cost between 0.000001 and 1,000,000,000."
                )
            costs[actual, slice(None) if predicted is None else predicted] = cost
        np.fill_diagonal(costs, 0)
        return replace(self, costs=costs)

    def _mistake(self, key: str) -> tuple[int, int | None]:
        def position(name: str) -> int:
            alike = (self.feature.spellings or {}).get(name.strip().lower(), len(self.names))
            if alike < len(self.names):
                return alike
            return self.names.index(resolve(name.strip(), self.names, "class", self.name))

        arrows = [] if find(key, self.names) else [at for at, sign in enumerate(key) if sign == ">"]
        fitting = [at for at in arrows if find(key[:at].strip(), self.names)] or arrows
        if not fitting:
            return position(key), None
        return position(key[: fitting[0]]), position(key[fitting[0] + 1 :])


def plain_classes(members: pl.Series, name: str) -> pl.Series:
    """Classes as text, whole numbers, floats or flags, which files and SQL can all hold."""
    if len(members) > MOST_CLASSES:
        raise LimitError(
            f"{quoted(name)} has {len(members):,} classes; the limit is {MOST_CLASSES:,}. "
            "Choose a coarser column."
        )
    if members.dtype in (pl.String, pl.Boolean):
        return members
    if members.dtype.is_numeric():
        plain = members.cast(pl.Int64 if members.dtype.is_integer() else pl.Float64, strict=False)
        if not plain.has_nulls() and plain.is_finite().all() and members.dtype != pl.Decimal:
            return plain
    return pl.Series(members.name, list(map(label, members.to_list())), pl.String)


def checked_amounts(values: pl.Series) -> Array:
    amounts = values.cast(pl.Float64).to_numpy()
    if np.abs(amounts).max(initial=0) > LARGEST_AMOUNT:
        raise LimitError(
            f"{quoted(values.name)} has amounts past {LARGEST_AMOUNT:g}. Scale it down."
        )
    return amounts
