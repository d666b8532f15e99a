"""PageRank and HITS, as passes over a list of links."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orebody.core.kernels import Array, kernel
from orebody.core.pool import run_each, spans

TOLERANCE = 1e-8  # of the errors of all the ranks together

_TILE_BITS = 16
_MOST_PASSES, _PLAIN_PASSES = 100_000, 40


@kernel
def _tiled(starts: Array, ends: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """The links in tiles of nearby starts and nearby ends, so that a pass stays in the cache."""
    shift = _TILE_BITS
    while size >> shift > 64:
        shift += 1
    width = (size >> shift) + 1
    places = np.zeros(width * width + 1, np.int64)
    for link in range(len(starts)):
        places[np.uint64((ends[link] >> shift) * width + (starts[link] >> shift) + 1)] += 1
    places, pairs, own = places.cumsum(), np.empty((2, len(starts)), np.uint32), weights.copy()
    for link in range(len(starts)):
        tile = np.uint64((ends[link] >> shift) * width + (starts[link] >> shift))
        place = np.uint64(places[tile])
        places[tile] += 1
        pairs[0, place], pairs[1, place] = starts[link], ends[link]
        if len(weights):
            own[place] = weights[link]
    return pairs, own


@kernel
def _spread(starts: Array, ends: Array, weights: Array, given: Array, received: Array) -> None:
    received[:] = 0
    if len(weights):
        for link in range(len(starts)):
            received[ends[link]] += given[starts[link]] * weights[link]
    else:
        for link in range(len(starts)):
            received[ends[link]] += given[starts[link]]


@kernel
def _settle(
    parts: Array,
    damping: float,
    jumped: float,
    jumps: Array,
    shares: Array,
    ranks: Array,
    given: Array,
) -> tuple[float, float]:
    """Makes the new ranks, and what each page gives a link. Returns how far they moved, and how
    much lies on pages without links."""
    moved = stranded = 0.0
    for page in range(len(ranks)):
        total = 0.0
        for part in range(len(parts)):
            total += parts[part, page]
        rank = damping * total + jumped * jumps[page]
        moved += abs(rank - ranks[page])
        stranded += rank * (shares[page] == 0)
        ranks[page], given[page] = rank, rank * shares[page]
    return moved, stranded


@dataclass(frozen=True, eq=False)
class Graph:
    size: int
    starts: Array
    ends: Array
    weights: Array  # empty, if every link counts once

    @cached_property
    def _parts(self) -> list[tuple[Array, Array]]:
        def tiled(span: tuple[int, int]) -> tuple[Array, Array]:
            part = slice(*span)
            return _tiled(self.starts[part], self.ends[part], self.weights[part], self.size)

        return run_each(tiled, spans(len(self.starts), max(200_000, self.size)))

    def _passed(
        self, given: Array, is_forward: bool, received: Array, is_weighed: bool = True
    ) -> Array:
        """What each page receives along the links, from each part of them."""

        def spread(at: int) -> None:
            pairs, weights = self._parts[at]
            starts, ends = pairs[1 - is_forward], pairs[int(is_forward)]
            _spread(starts, ends, weights if is_weighed else weights[:0], given, received[at])

        run_each(spread, range(len(self._parts)))
        return received

    def passed(self, given: Array, is_forward: bool, is_weighed: bool = True) -> Array:
        received = np.empty((len(self._parts), self.size))
        return np.asarray(self._passed(given, is_forward, received, is_weighed).sum(axis=0))

    @cached_property
    def links_out(self) -> Array:
        return self.passed(np.ones(self.size), False, False)

    def page_ranks(
        self, damping: float, jumps: Array, watch: Callable[[Array], object] | None = None
    ) -> tuple[Array, int]:
        """With the passes that it took. A page without links passes its rank on as a jump does."""
        totals = self.passed(np.ones(self.size), False) if len(self.weights) else self.links_out
        shares = np.divide(1, totals, out=np.zeros(self.size), where=totals > 0)
        ranks, received = jumps.copy(), np.empty((len(self._parts), self.size))
        given, stranded = ranks * shares, float(ranks[totals == 0].sum())
        for passes in range(1, _MOST_PASSES):  # noqa: B007
            if watch:
                watch(ranks.copy())
            jumped = 1 - damping + damping * stranded
            self._passed(given, True, received)
            moved, stranded = _settle(received, damping, jumped, jumps, shares, ranks, given)
            if moved * damping < TOLERANCE * (1 - damping):
                break
        return ranks, passes

    def hubs_and_authorities(self) -> tuple[Array, Array]:
        """Kleinberg's, each scaled so that the highest is 1."""

        def onward(authorities: Array) -> Array:
            return self.passed(self.passed(np.ascontiguousarray(authorities), False), True)

        authorities = self.passed(np.ones(self.size), True)
        for _ in range(_PLAIN_PASSES if self.size > 200 else 5000):
            authorities /= authorities.max()
            before, authorities = authorities, onward(authorities)
            if np.abs(authorities / authorities.max() - before).max() < TOLERANCE / 20:
                break
        else:  # two communities are nearly as strong, which Lanczos's method parts far sooner
            from scipy.sparse.linalg import LinearOperator, eigsh

            product = LinearOperator((self.size, self.size), onward, dtype=float)
            authorities = np.abs(eigsh(product, 1, v0=authorities, tol=1e-12)[1][:, 0])
        hubs = self.passed(authorities, False)
        return hubs / hubs.max(), authorities / authorities.max()
