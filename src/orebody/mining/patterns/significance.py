"""How sure one can be that a rule is more than chance, and more than a simpler rule."""

import math

import numpy as np

from orebody.core.kernels import Array, helper, kernel
from orebody.core.pool import run_each, spans
from orebody.mining.patterns.frequent import Frequent
from orebody.mining.patterns.prefix_tree import COUNT, LENGTH, subset, trace

FALSE_ALARM = math.log(0.05)  # like every probability here, as its logarithm

_LEAST_GAIN = 1.1


def log_p_values(counts: Array, population: Array) -> Array:
    """Fisher's exact test, one-sided, for rows of the counts with A, with B and with both."""
    counts, population = counts.astype(np.int64), np.broadcast_to(population, len(counts)).copy()
    parts = (slice(*span) for span in spans(len(counts), 5000))
    return np.concatenate(run_each(lambda at: _each_tail(counts[at], population[at]), parts))


def log_tried(items: int, longest: int) -> Array:
    """By length: what to multiply a rule's p by, since so many could have come up by chance.

    Every split of every set of frequent items counts, whether or not it passed the thresholds.
    Pairs get half of the allowance, triples a quarter, and so on (Webb, 2008).
    """
    tried = (
        math.comb(items, size) * (2 ** (size - 1) - 1) * 2 ** (size - 1) if size else 0
        for size in range(longest + 1)
    )
    return np.array([math.log(max(each, 1)) for each in tried])


@kernel
def _each_tail(counts: Array, population: Array) -> Array:
    found = np.empty(len(counts))
    for at in range(len(counts)):
        found[at] = _log_tail(population[at], counts[at, 0], counts[at, 1], counts[at, 2])
    return found


@helper
def _log_choose(total: int, taken: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(taken + 1) - math.lgamma(total - taken + 1)


@helper
def _log_tail(total: int, one: int, other: int, both: int) -> float:
    """Of the hypergeometric law, from `both` up. Terms are added on the side where they fall."""
    is_upper = both * total > one * other
    if not is_upper:
        other, both = total - other, one - both + 1
        if both > min(one, other):
            return 0.0
    one, other = min(one, other), max(one, other)  # so that A → B and B → A tie exactly
    first = _log_choose(other, both) + _log_choose(total - other, one - both)
    term = terms = 1.0
    while term > 1e-12 * terms and both < one:
        term *= (one - both) / (both + 1) * (other - both) / (total - one - other + both + 1)
        terms, both = terms + term, both + 1
    tail = min(first - _log_choose(total, one) + math.log(terms), 0.0)
    return tail if is_upper else math.log1p(-math.exp(tail))


@kernel
def are_productive(
    sets: Array, children: Array, baskets: int, rules: Array, is_required: Array, tried: Array
) -> Array:
    """Whether each item adds to the rule without it, both beyond chance and enough to matter."""
    found, path, own = np.ones(len(rules), np.bool_), np.empty(64, np.int64), np.empty(64, np.int64)
    for at in range(len(rules)):
        length, both = trace(sets, rules[at, 2], path), int(sets[rules[at, 2], COUNT])
        found[at] = _matters(both / sets[rules[at, 0], COUNT], sets[rules[at, 1], COUNT] / baskets)
        for side in rules[at, :2]:
            size, held, places, is_free = (
                trace(sets, side, own),
                int(sets[side, COUNT]),
                0,
                False,
            )
            for item in own[:size]:
                is_free |= not is_required[item]
                for place in range(length):
                    places |= (path[place] == item) << place
            for place in range(length if size > 1 and is_free else 0):
                if found[at] and places >> place & 1:
                    without = ~(1 << place)
                    wider = int(sets[subset(sets, children, path, length, places & without), COUNT])
                    hits = int(sets[subset(sets, children, path, length, without), COUNT])
                    rate, before = both / held, hits / wider
                    found[at] = (
                        _matters(rate, before)
                        and _log_tail(wider, held, hits, both) + tried[length] < FALSE_ALARM
                    )
    return found


@helper
def _matters(rate: float, before: float) -> bool:
    """A tenth more hits, or half the misses."""
    return rate >= min(_LEAST_GAIN * before, (1 + before) / 2)


def log_p_beyond_size(frequent: Frequent, rule: Array, by_size: Array) -> float:
    """Against what large baskets alone explain, since they hold more of everything.

    Were items drawn at random, a basket of s items would hold k given ones in proportion to
    s(s-1)...(s-k+1), until that chance reaches one. The p is Chernoff's bound.
    """

    def ways(items: int, taken: int = 0) -> Array:
        room = np.arange(len(by_size), dtype=float) - taken
        return np.asarray(np.prod([np.maximum(room - at, 0) for at in range(items)], axis=0))

    given, then, _ = frequent.sets[rule, LENGTH].tolist()
    trials, anywhere, hits = frequent.counts[rule].tolist()
    usual = anywhere / by_size.sum()
    by_size = by_size / by_size.sum()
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
    return -surprise  # type: ignore[no-any-return]
