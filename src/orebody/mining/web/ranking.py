"""PageRank and HITS, as passes over a list of links."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orebody.core.kernels import Array, kernel
from orebody.core.pool import run_each, spans

TOLERANCE = 1e-8  # of the errors of all the ranks together

_MOST_PASSES, _PLAIN_PASSES = 100_000, 40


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
    def _parts(self) -> list[slice]:
        return [slice(*each) for each in spans(len(self.starts), max(200_000, self.size))]

    def _passed(
        self, given: Array, is_forward: bool, received: Array, is_weighed: bool = True
    ) -> Array:
        """What each page receives along the links, from each part of them."""
        ways = (self.starts, self.ends) if is_forward else (self.ends, self.starts)

        def spread(at: int) -> None:
            part = self._parts[at]
            weights = self.weights[part] if is_weighed else self.weights[:0]
            _spread(ways[0][part], ways[1][part], weights, given, received[at])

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
