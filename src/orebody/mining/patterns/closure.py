"""The kernels for closed and maximal itemsets, which never list the others.

An itemset takes in every item that all its baskets hold. If one of those had its turn earlier, the
closed set is reached from there, and this branch is dropped (Uno's prefix-preserving closure).
"""

import numpy as np

from orebody.core.kernels import Array, helper, kernel, popcount
from orebody.mining.patterns.eclat import is_under
from orebody.mining.patterns.prefix_tree import subset

# The columns of a candidate, and of a level of the search.
_SLOT, _COUNT = range(2)
_FIRST, _TURN, _STOP, _CHOSEN = range(4)


@kernel
def mine_under(
    tops: Array,
    packed: Array,
    ends: Array,
    firsts: Array,
    min_count: int,
    max_length: int,
    kin: Array,
    is_maximal: bool,
    most: int,
    found: Array,
) -> tuple[int, int]:
    """Writes each set whose rarest item is one of `tops` as its count, its length and its ranks.

    Returns the closed sets that were met, or -1 if they are too many, and the numbers written.
    """
    met, filled = 0, 0
    slots = np.zeros(len(firsts), np.int32)
    for top in tops:
        items, counts, bits = _project(
            top, packed, ends[firsts[top] : firsts[top + 1]], min_count, slots
        )
        if not len(items):
            continue
        own = np.searchsorted(items, top)
        # Candidates of all levels share one stack. The first level has every item up to `top`.
        pool, about = bits[: own + 1].copy(), np.empty((own + 1, 2), np.int64)
        about[:, _SLOT], about[:, _COUNT] = np.arange(own + 1), counts[: own + 1]
        levels, chosen = np.empty((own + 2, 4), np.int64), np.empty(own + 1, np.int64)
        is_chosen, size, depth = np.zeros(len(items), np.bool_), 0, 0
        levels[0, _FIRST], levels[0, _TURN], levels[0, _STOP], levels[0, _CHOSEN] = (
            0,
            own,
            own + 1,
            0,
        )
        while depth >= 0:
            first, turn, stop = levels[depth, _FIRST], levels[depth, _TURN], levels[depth, _STOP]
            if turn == stop:
                depth -= 1
                continue
            levels[depth, _TURN] += 1
            while size > levels[depth, _CHOSEN]:
                size -= 1
                is_chosen[chosen[size]] = False
            slot, count = about[turn, _SLOT], about[turn, _COUNT]
            if _is_covered(pool, turn, count, bits, counts, is_chosen, slot + 1):
                continue
            if stop + turn - first > len(pool):
                pool, about = np.concatenate((pool, pool)), np.concatenate((about, about))
            chosen[size], is_chosen[slot], size, born = slot, True, size + 1, stop
            for sibling in range(first, turn):
                shared = _intersect(pool, turn, sibling, born)
                if shared == count:
                    chosen[size] = about[sibling, _SLOT]
                    is_chosen[chosen[size]], size = True, size + 1
                elif shared >= min_count:
                    about[born, _SLOT], about[born, _COUNT] = about[sibling, _SLOT], shared
                    born += 1
            met += 1
            if met > most or filled + size + 2 > len(found):
                return -1, 0
            if not is_maximal or (
                born == stop and not _can_grow(pool, turn, bits, is_chosen, slot + 1, min_count)
            ):
                length = _write(items, is_chosen, kin, found[filled + 2 :])
                if length <= max_length:
                    found[filled], found[filled + 1], filled = count, length, filled + length + 2
            if born > stop and (size < max_length or len(kin)):
                depth += 1
                levels[depth, _FIRST], levels[depth, _TURN] = stop, stop
                levels[depth, _STOP], levels[depth, _CHOSEN] = born, size
    return met, filled


@kernel
def _project(
    top: int, packed: Array, occurrences: Array, min_count: int, slots: Array
) -> tuple[Array, Array, Array]:
    """The items frequent beside `top`, their counts, and for each a bitset of `top`'s baskets.

    There are none if a rarer item is in all those baskets. `slots` is all zeros, before and after.
    """
    for row in range(len(occurrences)):
        for at in range(occurrences[row, 0], occurrences[row, 1]):
            slots[packed[at]] += 1
    items = np.flatnonzero(slots >= min_count)
    counts = slots[items]
    slots[:] = 0
    if (counts[np.searchsorted(items, top) + 1 :] == len(occurrences)).any():
        return items[:0], counts, np.zeros((0, 0), np.uint64)
    for slot, item in enumerate(items):
        slots[item] = slot + 1
    bits = np.zeros((len(items) + 1, (len(occurrences) + 63) // 64), np.uint64)
    for row in range(len(occurrences)):
        for at in range(occurrences[row, 0], occurrences[row, 1]):
            bits[np.uint32(slots[packed[at]]), row >> 6] |= np.uint64(1) << np.uint64(row & 63)
    slots[:] = 0
    return items, counts, bits[1:]


@helper
def _intersect(pool: Array, one: int, other: int, both: int) -> int:
    count = 0
    for word in range(np.uint64(pool.shape[1])):
        shared = pool[np.uint64(one), word] & pool[np.uint64(other), word]
        pool[np.uint64(both), word] = shared
        count += popcount(shared)
    return count


@helper
def _is_covered(
    pool: Array, own: int, count: int, bits: Array, counts: Array, is_chosen: Array, first: int
) -> bool:
    """Whether an item from slot `first` on, not yet chosen, is in every one of these baskets."""
    start, words = 0, pool.shape[1]
    while not pool[own, start]:
        start += 1
    for slot in range(first, len(counts)):
        if counts[slot] >= count and not is_chosen[slot]:
            word = start
            while word < words and not pool[own, word] & ~bits[slot, word]:
                word += 1
            if word == words:
                return True
    return False


@helper
def _can_grow(pool: Array, own: int, bits: Array, is_chosen: Array, first: int, least: int) -> bool:
    for slot in range(first, len(bits)):
        if not is_chosen[slot]:
            count = 0
            for word in range(np.uint64(pool.shape[1])):
                count += popcount(pool[np.uint64(own), word] & bits[np.uint64(slot), word])
            if count >= least:
                return True
    return False


@helper
def _write(items: Array, is_chosen: Array, kin: Array, out: Array) -> int:
    """The chosen items, the rarest first, but for the groups that others among them belong to."""
    length = 0
    for slot in range(len(items) - 1, -1, -1):
        if is_chosen[slot]:
            is_implied = False
            for other in range(len(items) if len(kin) else 0):
                is_implied |= is_chosen[other] and is_under(kin, items[other], items[slot])
            out[length] = items[slot]
            length += not is_implied
    return length


@kernel
def unpacked(found: Array) -> tuple[Array, Array, Array]:
    """The ranks, the counts and the lengths."""
    ranks, about = np.empty(len(found), np.int32), np.empty((2, len(found) // 3), np.int32)
    at = sets = size = 0
    while at < len(found):
        about[0, sets], about[1, sets] = found[at], found[at + 1]
        for place in range(at + 2, at + 2 + found[at + 1]):
            ranks[size], size = found[place], size + 1
        at, sets = at + 2 + found[at + 1], sets + 1
    return ranks[:size], about[0, :sets], about[1, :sets]


@kernel
def rows_in(tree: Array, children: Array, ranks: Array, lengths: Array) -> Array:
    """Where these itemsets are in the tree of all the frequent ones."""
    rows, start = np.empty(len(lengths), np.int64), 0
    for at, length in enumerate(lengths):
        rows[at] = subset(tree, children, ranks[start:], length, -1)
        start += length
    return rows
