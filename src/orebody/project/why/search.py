"""The few slices whose change is furthest from what their size predicts.

A slice's strength is the chi-square of the table "it or the rest" by "before or after", with
amounts in place of counts. That peaks at the slice that really moved: a wider one dilutes the move,
and a narrower one leaves some of it in the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array
from orebody.core.progress import stop_if_cancelled
from orebody.project.why.pieces import Pieces

_MOST_COMBINED = 200_000  # members, multiplied
_FOR_EACH_LEVEL = 0.8  # one more level must make a slice a quarter stronger
_WEAKEST = 0.02  # of the strongest slice
_SMALLEST = 0.02  # of the whole change
_MOST_FAINT = 3  # slices that are named where none is clear
_WIDENED = 3  # the pairs of levels that a third is tried on
_FEWEST_TO_COMPARE = 8  # slices, to tell how far they usually stray
_MEDIAN_CHI_SQUARE = 0.455


class Driver(NamedTuple):
    members: tuple[tuple[int, int], ...]  # a level's place and a code
    pieces: Array  # its own, without those of an earlier driver
    is_cut: bool  # whether an earlier driver took some
    is_clear: bool  # whether it strays further than the furthest of so many would by chance


class _Found(NamedTuple):
    strength: float
    excess: float
    levels: tuple[int, ...]
    code: int
    slices: int = 0
    scatter: float | None = None  # the strength that these levels' slices usually have

    @property
    def merit(self) -> float:
        """Rounded, so that of levels that say the same, the first is named."""
        return float(f"{self.strength * _FOR_EACH_LEVEL ** len(self.levels):.9g}")


@dataclass(eq=False)
class Search:
    pieces: Pieces

    def __post_init__(self) -> None:
        self._is_open = np.ones(len(self.pieces.changes), bool)
        self._tallies: dict[tuple[int, ...], Array] = {}

    def _shape(self, levels: tuple[int, ...]) -> list[int]:
        return [len(self.pieces.levels[at].members) for at in levels]

    def _codes(self, levels: tuple[int, ...], among: Array | slice) -> Array:
        own = tuple(self.pieces.levels[at].codes[among] for at in levels)
        return np.asarray(np.ravel_multi_index(own, self._shape(levels)))

    def _tally(self, levels: tuple[int, ...], among: Array) -> Array:
        codes, count = self._codes(levels, among), prod(self._shape(levels))
        weights = self.pieces.changes[among], self.pieces.sizes[among]
        return np.array([np.bincount(codes, each, count) for each in weights], float)

    def _strongest(self, levels: tuple[int, ...]) -> _Found:
        stop_if_cancelled()
        if levels not in self._tallies:
            self._tallies[levels] = self._tally(levels, self._is_open)
        changes, sizes = self._tallies[levels]
        change, size, floor = changes.sum(), sizes.sum(), 1e-9 * self.pieces.sizes.sum()
        is_part = (sizes > floor) & (size - sizes > floor)
        with np.errstate(all="ignore"):
            excess = changes - change * sizes / size
            strength = excess**2 / sizes * (size / (size - sizes))
            # A slice and all the rest are as strong, and then the one that moved is named.
            moved = np.abs(changes / sizes) > np.abs((change - changes) / (size - sizes))
            strength *= 1 + 1e-6 * moved
            beyond = excess * (size / (size - sizes))
        best = int(np.where(is_part, strength, 0).argmax())
        if not is_part[best] or abs(beyond[best]) <= floor:
            return _Found(0, 0, levels, best)
        count = int(is_part.sum())
        usual = float(np.median(strength[is_part])) / _MEDIAN_CHI_SQUARE
        scatter = usual if count >= _FEWEST_TO_COMPARE else None
        return _Found(strength[best], beyond[best], levels, best, count, scatter)

    def _candidates(self) -> list[_Found]:
        def tried(sets: list[tuple[int, ...]]) -> list[_Found]:
            fitting = (each for each in sets if prod(self._shape(each)) <= _MOST_COMBINED)
            return list(map(self._strongest, fitting))

        places = range(len(self.pieces.levels))
        pairs = tried(list(combinations(places, 2)))
        leading = sorted(pairs, key=lambda each: -each.strength)[:_WIDENED]
        triples = {tuple(sorted({*each.levels, at})) for each in leading for at in places}
        singles = [self._strongest((at,)) for at in places]
        return [*singles, *pairs, *tried(sorted(each for each in triples if len(each) == 3))]

    def _inside(self, found: _Found) -> Array:
        return np.asarray(self._codes(found.levels, slice(None)) == found.code)

    def _moved_as_one(self, found: _Found, bar: float) -> bool:
        """Whether its pieces agree more than coins tossed for their signs would."""
        changes, sizes, is_open = self.pieces.changes, self.pieces.sizes, self._is_open
        own = self._inside(found) & is_open
        strays = changes[own] - sizes[own] * changes[is_open].sum() / sizes[is_open].sum()
        return bool(strays.sum() ** 2 > bar * (strays @ strays))

    def _stands_apart(self, found: _Found, usual: float, bar: float) -> bool:
        """From the scatter of other slices. A ratio's slices scatter unevenly, so there its own
        pieces must also be even."""
        if found.strength <= bar * max(found.scatter or 0, usual):
            return False
        own = self._inside(found) & self._is_open
        changes, sizes = self.pieces.changes[own], self.pieces.sizes[own]
        strays = changes - sizes * changes.sum() / sizes.sum()
        return self.pieces.bases is None or bool(found.excess**2 > bar * (strays @ strays))

    def _is_mostly_mix(self, found: _Found) -> bool:
        """A shift in one level's mix shows again in each of its pairs, with signs that cancel."""
        if self.pieces.bases is None or len(found.levels) == 1:
            return False
        own = self._inside(found) & self._is_open
        rate = self.pieces.rate_effects(own.astype(int))[1]
        return bool(abs(rate) < abs(self.pieces.changes[own].sum() - rate))

    def drivers(self) -> Iterator[Driver]:
        """Each is sought among the pieces that the earlier ones left."""
        first, whole, faint = 0.0, abs(self.pieces.changes.sum()), 0
        while faint < _MOST_FAINT:
            tried = self._candidates()
            scatters = [each.scatter for each in tried if each.scatter is not None]
            usual = float(np.median(scatters)) if scatters else 0
            # Of n slices that only scatter, the strongest has about 2 ln n times the usual.
            bar = 2 * np.log(5 * sum(each.slices for each in tried) + 1)
            large = [
                each
                for each in sorted(tried, key=lambda each: -each.merit)
                if abs(each.excess) > _SMALLEST * whole and each.merit > _WEAKEST * first
            ]
            tests = (
                each
                for each in large
                if not self._is_mostly_mix(each)
                and (self._stands_apart(each, usual, bar) or self._moved_as_one(each, bar))
            )
            clear = next(tests, None)
            simple = (each for each in large if len(each.levels) == 1 and (faint or not first))
            if not (best := clear or next(simple, None)):
                return
            first, faint = first or best.merit, faint + (not clear)
            own = (is_inside := self._inside(best)) & self._is_open
            codes = np.unravel_index(best.code, self._shape(best.levels))
            members = tuple(zip(best.levels, map(int, codes), strict=True))
            yield Driver(members, own, bool((is_inside != own).any()), bool(clear))
            self._is_open &= ~own
            places = np.flatnonzero(own)
            for levels, tally in self._tallies.items():
                tally -= self._tally(levels, places)
