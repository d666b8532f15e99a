"""The terms of an equation, and their values for some rows.

A term is a product of variables. It is worked with centered, as (x − 60)², which keeps high powers
apart, and is shown multiplied out into the user's own units.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Literal, Self, TypeVar

import numpy as np
from pydantic import FiniteFloat, model_validator

from orebody.core.pool import run_each, spans
from orebody.core.progress import stop_if_cancelled
from orebody.models.goal import Array
from orebody.models.reasons import value_text
from orebody.models.storable import Stored, require
from orebody.prepare.encoding import Feature

INTERCEPT = "(intercept)"

Columns = Mapping[str, Array]
Term = tuple[int, ...]  # places among the variables, in order; a square has one twice
Group = tuple[tuple[str, bool], ...]  # of the terms that come or go together: columns, and if logs
Outcome = TypeVar("Outcome")

_BLOCK_CELLS = 250_000  # what a core's cache holds


class Variable(Stored):
    """One number that is read off a column."""

    name: str
    kind: Literal["value", "log", "blank", "member"]
    usual: FiniteFloat  # its mean, which stands in for a blank or a new member
    low: FiniteFloat = 0.0
    high: FiniteFloat = 1.0
    has_gaps: bool = True  # in the training rows
    member: int = 0
    unseen: tuple[int, ...] = ()  # the codes that no training row had

    @property
    def is_scale(self) -> bool:
        return self.kind in ("value", "log")

    def read(self, column: Array) -> Array:
        """With what it cannot use left infinite or NaN."""
        if self.kind == "log":
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.asarray(np.log(column))
        if self.kind == "member":
            return np.asarray(column == self.member)
        return column if self.kind == "value" else ~np.isfinite(column)

    def values(self, column: Array, is_training: bool = False) -> Array:
        found = self.read(column)
        if self.kind == "blank" or (is_training and not self.has_gaps):
            return found
        is_known = np.isfinite(found) if self.is_scale else ~np.isin(column, self.unseen)
        return np.where(is_known, found, self.usual)

    def label(self, feature: Feature) -> str:
        if self.kind == "member":
            return f"{self.name}={value_text(feature, self.member)}"
        return {"log": f"log({self.name})", "blank": f"{self.name} is blank"}.get(
            self.kind, self.name
        )


class Design(Stored):
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]  # the intercept first, and each after those that it is a multiple of

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        places = {at for term in self.terms for at in term}
        require(self.terms[:1] == ((),) and places <= set(range(len(self.variables))), "terms")
        require(len(set(self.terms)) == len(self.terms) and max(map(len, self.terms)) < 99, "terms")
        return self

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def names(self) -> list[str]:
        """Of the columns that it reads."""
        return list(dict.fromkeys(each.name for each in self.variables))

    @cached_property
    def is_dummy(self) -> list[bool]:
        return [not any(self.variables[at].is_scale for at in term) for term in self.terms]

    @cached_property
    def centers(self) -> list[float]:
        """A variable is centered only where that multiplies out into terms that are there."""
        there = set(self.terms)
        stuck = {
            at
            for term in self.terms
            for place, at in enumerate(term)
            if term[:place] + term[place + 1 :] not in there
        }
        return [0.0 if at in stuck else each.usual for at, each in enumerate(self.variables)]

    @cached_property
    def expansion(self) -> Array:
        """Takes the coefficients of the centered terms to those of the plain ones."""
        place, found = {term: at for at, term in enumerate(self.terms)}, np.eye(len(self))
        for at, term in enumerate(self.terms):
            parts: Counter[Term] = Counter({(): 1})
            for factor in term:
                parts, before = Counter(), parts
                for (kept, size), is_taken in product(before.items(), (True, False)):
                    if is_taken:
                        parts[(*kept, factor)] += size
                    elif self.centers[factor]:
                        parts[kept] -= size * self.centers[factor]  # type: ignore[assignment]
            found[[place[each] for each in parts], at] = list(parts.values())
        return found

    @cached_property
    def groups(self) -> dict[Group, list[int]]:
        """A category's dummies are one group, and so are a number and the flag for its blanks."""
        logged = {each.name for each in self.variables if each.kind == "log"}
        logged -= {each.name for each in self.variables if each.kind == "value"}
        found: dict[Group, list[int]] = {}
        for at, term in enumerate(self.terms):
            own = (self.variables[each] for each in term)
            key = sorted((each.name, each.kind == "log" or each.name in logged) for each in own)
            found.setdefault(tuple(key), []).append(at)
        return found

    def keeping(self, places: Sequence[int] | Array) -> "Design":
        terms = [self.terms[at] for at in places]
        used = {old: new for new, old in enumerate(sorted({at for term in terms for at in term}))}
        return Design(
            variables=tuple(self.variables[at] for at in used),
            terms=tuple(tuple(used[at] for at in term) for term in terms),
        )

    def labels(self, features: Sequence[Feature]) -> list[str]:
        by_name = {each.name: each for each in features}
        names = [each.label(by_name[each.name]) for each in self.variables]
        return [
            " × ".join(names[at] + f"^{power}" * (power > 1) for at, power in Counter(term).items())
            or INTERCEPT
            for term in self.terms
        ]

    def fill(self, out: Array, columns: Columns, rows: slice, is_training: bool) -> Array:
        """The centered terms (down) of these rows (across), in the first rows of `out`."""
        ready: dict[Term, Array] = {}

        def centered(at: int, room: Array | None = None) -> Array:
            if (at,) not in ready:
                own = self.variables[at]
                values = own.values(columns[own.name][rows], is_training)
                ready[at,] = np.subtract(values, self.centers[at], out=room)
            return ready[at,]

        out[0] = 1
        for room, term in zip(out[1:], self.terms[1:], strict=False):
            if len(term) == 1 and term not in ready:
                centered(term[0], room)
                continue
            room[:] = centered(term[0])
            for at in term[1:]:
                room *= centered(at)
        return out

    def over_blocks(
        self,
        columns: Columns,
        count: int,
        work: Callable[[Array, slice], Outcome],
        is_training: bool = True,
        spare: int = 0,
    ) -> list[Outcome]:
        """`work` on each block of terms by rows, which it may spoil. `spare` rows follow those."""
        height = len(self) + spare
        size = max(_BLOCK_CELLS // height, 4 * height)

        def run(span: tuple[int, int]) -> list[Outcome]:
            room, found = np.empty(height * min(size, span[1] - span[0])), []
            for start in range(span[0], max(span[1], 1), size):
                stop_if_cancelled()
                rows = slice(start, min(start + size, span[1]))
                out = room[: height * (rows.stop - start)].reshape(height, -1)
                with np.errstate(over="ignore", invalid="ignore"):  # callers check the outcome
                    found.append(work(self.fill(out, columns, rows, is_training), rows))
            return found

        return [each for part in run_each(run, spans(count, 2 * size)) for each in part]

    def outside(self, columns: Columns, count: int) -> Array:
        """The rows with a number or a member beyond those of the training rows."""
        found = np.zeros(count, bool)
        for each in self.variables:
            column = columns[each.name]
            if each.is_scale:
                values = each.read(column)
                found |= ~np.isnan(column) & ~((each.low <= values) & (values <= each.high))
            elif each.kind == "member":
                found |= np.isin(column, each.unseen)
        return found


def group_label(group: Group) -> str:
    parts = Counter(f"log({name})" if is_log else name for name, is_log in group)
    return " × ".join(name + f"^{power}" * (power > 1) for name, power in parts.items())


def is_within(group: Group, other: Group) -> bool:
    """As x is within x², and within x × z."""
    return group != other and not Counter(group) - Counter(other)
