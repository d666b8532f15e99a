"""The kernels that follow links from a basket's items to the best that it lacks."""

import numpy as np

from orebody.core.kernels import Array, helper, kernel
from orebody.mining.patterns.prefix_tree import ITEM

WAYS = ("rules", "similar", "hopfield")
_RULES, _SIMILAR, _HOPFIELD = range(3)

DAMPING = 0.5  # the similarity that a rater's own mean counts for

# For each item: its score, its links' weight in all, and the most that one link gave, and which.
_SCORE, _MASS, _BEST, _SOURCE = range(4)


@kernel
def are_strongest(starts: Array, weights: Array, most: int) -> Array:
    found = weights > 0
    for row in range(len(starts) - 1):
        own = weights[starts[row] : starts[row + 1]]
        if len(own) > most:
            least = np.partition(own, len(own) - most)[len(own) - most]
            ties = most - (own > least).sum()
            for at in range(len(own)):
                ties -= own[at] == least
                found[starts[row] + at] &= own[at] > least or (own[at] == least and ties >= 0)
    return found


@kernel
def suggest(
    start: int,
    stop: int,
    held: tuple[Array, Array, Array],
    links: tuple[Array, Array, Array, int, Array, Array],
    shares: Array,
    way: int,
    asked: Array,
    out: tuple[Array, Array, Array, Array],
) -> None:
    """Rules count their best link, and the others add theirs up. A Hopfield memory also switches
    on each item that it picks, which then has its say in the next."""
    offsets, ranks, strengths = held
    starts, targets, weights, singles, tree, children = links
    picks, scores, sources, departures = out
    items, top = len(shares), picks.shape[1]
    state, touched = np.zeros((items + 1, 4)), np.empty(items + 1, np.int64)
    is_taken = np.zeros(items + 1, np.bool_)
    for basket in range(start, stop):
        own, size = ranks[offsets[basket] : offsets[basket + 1]], 0
        for rank in own:
            is_taken[rank] = True
        for at, rank in enumerate(own):
            if rank < singles:
                strength = strengths[offsets[basket] + at]
                size = _follow(rank, strength, starts, targets, weights, way, state, touched, size)
                for pair in (
                    range(children[rank, 0], children[rank, 1]) if way == _RULES else range(0)
                ):
                    if is_taken[tree[pair, ITEM]]:
                        size = _follow(
                            pair, 1.0, starts, targets, weights, way, state, touched, size
                        )
        departures[basket, top] = state[asked[basket], _SCORE] / (
            state[asked[basket], _MASS] + DAMPING
        )
        popular = 0
        for place in range(top):
            while popular < items and is_taken[popular]:
                popular += 1
            if popular == items:
                break
            # Being in a share of all baskets is a rule too, with nothing given.
            best, score = -1, shares[popular] if way == _RULES else 0.0
            for rank in touched[:size]:
                if not is_taken[rank] and (
                    state[rank, _SCORE] > score or (state[rank, _SCORE] == score and rank < best)
                ):
                    best, score = rank, state[rank, _SCORE]
            if best >= 0:
                sources[basket, place] = state[best, _SOURCE]
            else:
                best = popular
            picks[basket, place], scores[basket, place], is_taken[best] = best, score, True
            departures[basket, place] = state[best, _SCORE] / (state[best, _MASS] + DAMPING)
            if way == _HOPFIELD and sources[basket, place] >= 0:
                size = _follow(best, 1.0, starts, targets, weights, way, state, touched, size)
        for rank in touched[:size]:
            state[rank] = 0
        for rank in own:
            is_taken[rank] = False
        for pick in picks[basket]:
            is_taken[pick] = False


@helper
def _follow(
    source: int,
    strength: float,
    starts: Array,
    targets: Array,
    weights: Array,
    way: int,
    state: Array,
    touched: Array,
    size: int,
) -> int:
    for link in range(starts[source], starts[source + 1]):
        target, pull = np.uint32(targets[link]), weights[link] * strength
        touched[size] = target
        size += state[target, _MASS] == 0
        state[target, _MASS] += abs(weights[link])
        if pull > state[target, _BEST]:
            state[target, _BEST], state[target, _SOURCE] = pull, source
        state[target, _SCORE] = (
            state[target, _BEST] if way == _RULES else state[target, _SCORE] + pull
        )
    return size
