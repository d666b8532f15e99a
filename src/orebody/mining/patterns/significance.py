"""How sure one can be that a rule is more than chance."""

import math
from statistics import NormalDist

import numpy as np

from orebody.core.kernels import Array
from orebody.mining.patterns.eclat import LENGTH
from orebody.mining.patterns.frequent import Frequent

_FALSE_ALARM = 0.05


def evidence_for(counts: Array, baskets: int) -> Array:
    """The G-test of independence as a z-score, negative where the items avoid each other.

    Lift alone would put flukes among rare items first. Confidence breaks the tie between A → B
    and B → A.
    """

    def term(count: Array) -> Array:
        return count * np.log(np.maximum(count, 1))

    given, then, both = counts.astype(np.float64).T
    cells = (
        term(both) + term(given - both) + term(then - both) + term(baskets - given - then + both)
    )
    margins = term(given) + term(baskets - given) + term(then) + term(baskets - then)
    g = np.maximum(2 * (cells - margins + baskets * np.log(baskets)), 0)
    return np.round(np.sign(both * baskets - given * then) * np.sqrt(g), 4) + both / given * 1e-5  # type: ignore[no-any-return]


def are_significant(frequent: Frequent, rules: Array, all_rules: int) -> list[bool]:
    """Whether each rule beats chance, allowing for how many were tried and for basket sizes."""
    # Every pair of frequent items was a chance for a fluke, whether or not it made a rule.
    tried = max(len(frequent.code_of) ** 2 // 2, len(frequent), all_rules, 1)
    bar = NormalDist().inv_cdf(1 - _FALSE_ALARM / tried)
    by_size = np.bincount(np.diff(frequent.baskets.offsets)) / len(frequent.baskets)
    plain = evidence_for(frequent.counts[rules], len(frequent.baskets))
    return [
        bool(min(z, _beyond_size(frequent, rule, by_size)) > bar)
        for rule, z in zip(rules, plain, strict=True)
    ]


def _beyond_size(frequent: Frequent, rule: Array, by_size: Array) -> float:
    """A z-score against what large baskets alone explain, since they hold more of everything.

    Were items drawn at random, a basket of s items would hold k given ones in proportion to
    s(s-1)...(s-k+1), until that chance reaches one.
    """

    def ways(items: int, taken: int = 0) -> Array:
        room = np.arange(len(by_size), dtype=float) - taken
        return np.asarray(np.prod([np.maximum(room - at, 0) for at in range(items)], axis=0))

    given, then, _ = frequent.sets[rule, LENGTH].tolist()
    trials, anywhere, hits = frequent.counts[rule].tolist()
    usual = anywhere / len(frequent.baskets)
    rate = usual / (by_size @ ways(then))
    for _ in range(20):  # makes up for the baskets whose chance is capped
        rate *= usual / (by_size @ np.minimum(rate * ways(then), 1))
    holders = by_size * ways(given)
    chance = max(usual, holders @ np.minimum(rate * ways(then, given), 1) / holders.sum())
    if hits <= trials * chance:
        return 0.0
    misses = trials - hits
    surprise = hits * math.log(hits / (trials * chance))
    surprise += misses * math.log(misses / (trials * (1 - chance))) if misses else 0
    return math.sqrt(2 * max(surprise, 0))
