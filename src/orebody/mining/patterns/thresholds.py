"""How common a pattern must be: as given, as the top few need, or so that few enough are left."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Generic, Protocol, TypeVar

import numpy as np

from orebody.analysis.options import option
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.words import PERCENT, counted

MinSupport = Annotated[
    float | None,
    option("The least support, as a fraction such as 0.01. Chosen if unset.", gt=0, le=1),
]
MinCount = Annotated[int | None, option("The least count, in place of a share.", ge=1)]
MinLength = Annotated[int, option("The fewest items in a pattern.", ge=1)]
MaxLength = Annotated[int | None, option("The most items in a pattern.", ge=1)]
Top = Annotated[int | None, option("Keep only this many of the commonest.", ge=1, le=1_000_000)]

MOST_PATTERNS = 10_000_000
READABLE = 2000  # patterns of two or more items

_SUPPORTS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)


class Patterns(Protocol):
    @property
    def counts(self) -> Array: ...

    @property
    def lengths(self) -> Array: ...


Found = TypeVar("Found", bound=Patterns)


def require_lengths(min_length: int, max_length: int | None) -> None:
    if max_length is not None and min_length > max_length:
        raise InputError(f"--min-length {min_length} is more than --max-length {max_length}.")


def least_count(support: float, population: int) -> int:
    """The least count whose share is at least `support`; 0.07 × 100 must not round up to 8."""
    count = math.ceil(support * population)
    return count - 1 if count > 1 and (count - 1) / population >= support else count


@dataclass(frozen=True)
class Threshold:
    count: int
    population: int
    noun: str
    is_chosen: bool = False

    def __str__(self) -> str:
        share = PERCENT(self.count / self.population)
        return f"at least {self.count:,} of the {counted(self.population, self.noun)} ({share})"

    @property
    def notes(self) -> list[str]:
        note = (
            f"Looked for patterns in {self}, to keep them readable. --min-support or --min-count "
            "sets another threshold."
        )
        return [note] * self.is_chosen


@dataclass(frozen=True)
class Cut:
    """How many of the commonest patterns are kept."""

    size: int
    threshold: Threshold
    tied: int | None = None  # for a top list: those left out, though as common as its last

    @property
    def notes(self) -> list[str]:
        note = f"{counted(self.tied or 0, 'more is', 'more are')} as common as the last one listed."
        return self.threshold.notes + [note] * bool(self.tied)

    def summary(self, noun: str) -> str:
        if not self.size:
            return (
                f"No such {noun} is in {self.threshold}. Try a lower --min-support or --min-count."
            )
        top = "" if self.tied is None else "The top "
        return f"{top}{counted(self.size, f'{noun} is', f'{noun}s are')} in {self.threshold}."


@dataclass(frozen=True)
class Search(Generic[Found]):
    mine: Callable[[int, int], Found | None]  # at a count; None past so many longer patterns
    population: int
    noun: str
    way_out: str

    def at(
        self,
        min_support: float | None,
        min_count: int | None,
        choose: Callable[[], int] | None = None,
    ) -> tuple[Found, Threshold]:
        given = self._given(min_support, min_count)
        count = given or (choose() if choose else self.readable_count(READABLE))
        return self._whole(count), Threshold(count, self.population, self.noun, not given)

    def lengthy(
        self, min_support: float | None, min_count: int | None, min_length: int, top: int | None
    ) -> tuple[Found, Cut]:
        def counts(found: Found) -> Array:
            return found.counts[found.lengths >= min_length] if min_length > 1 else found.counts

        if top is None:
            found, threshold = self.at(min_support, min_count)
            return found, Cut(len(counts(found)), threshold)
        floor = self._given(min_support, min_count) or 1
        found = self._enough(top, lambda found: len(counts(found)), floor)
        ranked = -np.sort(-counts(found))
        last = int(ranked[:top][-1]) if len(ranked) else floor
        threshold = Threshold(last, self.population, self.noun)
        return found, Cut(len(ranked[:top]), threshold, int((ranked[top:] == last).sum()))

    def _enough(self, top: int, size: Callable[[Found], int], floor: int) -> Found:
        """At some count that `top` patterns reach, or else at the least one allowed."""
        low, high, found = floor, max(floor, self.population), None
        while low <= high and found is None:
            count = math.isqrt(low * high)
            found = self.mine(count, max(20 * top, 100_000))
            if found is None:
                low = count + 1
            elif size(found) < top:
                high, found = count - 1, None
        while found is None:  # one step down leads from too few to very many
            count = max(high, floor)
            found, high = self._whole(count), count - 1
            found = found if size(found) >= top or count == floor else None
        return found

    def readable_count(self, most: int, among: int | None = None) -> int:
        """The lowest round threshold that gives no more than so many patterns.

        `among` is how many could hold one, if not all.
        """
        among = self.population if among is None else among
        floor = min(max(2, min(10, among // 20)), self.population)
        counts = sorted({max(floor, least_count(support, among)) for support in _SUPPORTS})
        readable = bisect_left(counts, True, key=lambda count: self.mine(count, most) is not None)
        return counts[min(readable, len(counts) - 1)]

    def _given(self, min_support: float | None, min_count: int | None) -> int | None:
        if min_support is not None and min_count is not None:
            raise InputError("Give --min-support or --min-count, not both.")
        return min_count if min_support is None else least_count(min_support, self.population)

    def _whole(self, count: int) -> Found:
        if (found := self.mine(min(count, self.population + 1), MOST_PATTERNS)) is None:
            raise LimitError(
                f"More than {MOST_PATTERNS:,} patterns are in at least "
                f"{counted(count, self.noun)}. {self.way_out}"
            )
        return found
