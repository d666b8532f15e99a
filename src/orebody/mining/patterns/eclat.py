"""The itemset kernels: occurrence delivery (Uno's LCM) for the first item, bitset Eclat below it.

Items are ranks, 0 the most frequent. An itemset is mined under its rarest item: the baskets that
hold that item are few, so its bitsets are short however many baskets there are.
"""

import numpy as np

from orebody.core.kernels import Array, copy_sixteen, helper, kernel, popcount
from orebody.mining.patterns.prefix_tree import ITEM, LENGTH, record

OVERRUN = 16  # items that may be read past the end of `packed`

_SHORT_BASKET = 48
_SPARE_SLOTS = 16
_BLOCK_WORDS = 32


@kernel
def count_items(offsets: Array, codes: Array, kinds: int) -> Array:
    """How many of these baskets hold each item."""
    counts, last_seen = np.zeros(kinds, np.int64), np.full(kinds, -1)
    for basket in range(len(offsets) - 1):
        for at in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
            code = codes[at]
            counts[code] += last_seen[code] != basket
            last_seen[code] = basket
    return counts


@kernel
def lay_out(
    offsets: Array,
    cursors: Array,
    codes: Array,
    rank_of: Array,
    is_whole: bool,
    packed: Array,
    ends: Array,
) -> None:
    """Writes each basket's frequent ranks, ascending, into its own stretch of `packed`, and lists
    for each rank where its baskets start and where they end: whole, or cut off after it."""
    ranks = len(cursors)
    last_seen = np.full(ranks + 1, -1)  # the extra rank stands for every infrequent item
    kept = np.empty(ranks + 1, np.int32)
    start = np.uint64(offsets[0])
    for basket in range(len(offsets) - 1):
        size, last_seen[ranks] = np.uint64(0), basket
        for at in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
            rank = rank_of[codes[at]]
            kept[size] = rank
            size += np.uint64(last_seen[rank] != basket)
            last_seen[rank] = basket
        if size > _SHORT_BASKET:
            kept[:size].sort()
        for at in range(size):
            rank, place = np.uint32(kept[at]), np.uint64(at)
            if size <= _SHORT_BASKET:  # counting the smaller ones has no branch to mispredict
                place = np.uint64(0)
                for other in range(size):
                    place += np.uint64(kept[other] < kept[at])
            packed[start + place] = rank
            end = start + (size if is_whole else place + np.uint64(1))
            ends[cursors[rank], 0], ends[cursors[rank], 1] = start, end
            cursors[rank] += 1
        start += size


@kernel
def mine_under(
    tops: Array,
    packed: Array,
    ends: Array,
    firsts: Array,
    min_count: int,
    max_length: int,
    kin: Array,
    found: Array,
) -> int:
    """Fills `found` with the itemsets of two or more items whose rarest is one of `tops`.

    Returns their number, or -1 if there is no room. A parent that is a single item is written as
    `-1 - rank`, any other as its row in `found`.
    """
    total = 0
    for top in tops[tops > 0]:
        occurrences = ends[firsts[top] : firsts[top + 1]]
        run = _gather(packed, occurrences)
        items, counts, bits = _project(top, run, len(occurrences), min_count, max_length, kin)
        total = _search(top, items, counts, bits, min_count, max_length, kin, found, total)
        if total < 0:
            break
    return total


@kernel
def _gather(packed: Array, occurrences: Array) -> Array:
    """These stretches of `packed` in one run.

    Copying a fixed number of items and then advancing by the true length leaves no branch to
    mispredict, so the processor fetches many scattered baskets at once.
    """
    total = np.uint64(0)
    for row in range(np.uint64(len(occurrences))):
        total += np.uint64(occurrences[row, 1] - occurrences[row, 0])
    run, end = np.empty(np.int64(total) + OVERRUN, packed.dtype), np.uint64(0)
    for row in range(np.uint64(len(occurrences))):
        start, size = (
            np.uint64(occurrences[row, 0]),
            np.uint64(occurrences[row, 1] - occurrences[row, 0]),
        )
        copy_sixteen(packed, start, run, end)
        for at in range(np.uint64(OVERRUN), size):
            run[end + at] = packed[start + at]
        end += size
    return run[: np.int64(total)]


@kernel
def _project(
    top: int, run: Array, baskets: int, min_count: int, max_length: int, kin: Array
) -> tuple[Array, Array, Array]:
    """The items frequent beside `top`, their counts, and for each a bitset of `top`'s baskets.

    `run` holds those baskets one after another, each cut off after `top`.
    """
    tally = np.zeros(top + 1, np.int32)
    for at in range(np.uint64(len(run))):
        tally[run[at]] += np.int32(1)
    for item in range(top if len(kin) else 0):
        tally[item] *= not _are_kin(kin, item, top)
    items = np.flatnonzero(tally[:top] >= min_count)
    words = (baskets + 63) // 64 if len(items) > 1 and max_length > 2 else 0
    bits = np.zeros((len(items), words), np.uint64)
    if words:
        # Infrequent items land in spare slots, several of them so that no write waits for the last.
        slots = np.empty(top + 1, np.uint32)
        for item in range(top + 1):
            slots[item] = len(items) + item % _SPARE_SLOTS
        for slot, item in enumerate(items):
            slots[item] = slot
        column, row = np.zeros(len(items) + _SPARE_SLOTS, np.uint64), np.uint64(0)
        at = np.uint64(0)
        for word in range(words):
            last = np.uint64(min(64, baskets - 64 * word))
            while row < last:
                column[slots[run[at]]] |= np.uint64(1) << row
                row += np.uint64(run[at] == top)
                at += np.uint64(1)
            for slot in range(len(items)):
                bits[slot, word], column[slot] = column[slot], 0
            row = np.uint64(0)
    return items, tally[items], bits


@kernel
def _search(
    top: int,
    items: Array,
    counts: Array,
    bits: Array,
    min_count: int,
    max_length: int,
    kin: Array,
    found: Array,
    total: int,
) -> int:
    """Depth-first Eclat. The extensions of an itemset are written side by side, in rank order."""
    if total + len(items) > len(found):
        return -1
    # An itemset this long has more subsets under `top` than there is room for.
    too_long = int(np.log2(len(found) + 1)) + 2
    depths = max(1, min(max_length - 1, len(items), too_long))
    words = bits.shape[1]
    stack = np.empty((depths, len(items), words), np.uint64)
    first, size, turn = (
        np.zeros(depths, np.int64),
        np.zeros(depths, np.int64),
        np.zeros(depths, np.int64),
    )
    first[0], size[0] = total, len(items)
    for slot in range(len(items)):
        record(found, total + slot, -1 - top, items[slot], counts[slot], 2)
    total += len(items)

    depth = 0 if depths > 1 else -1
    while depth >= 0:
        turn[depth] += 1  # an itemset extends with its earlier siblings, so the first has none
        if turn[depth] >= size[depth]:
            depth -= 1
            continue
        if depth + 2 >= too_long or total + turn[depth] > len(found):
            return -1
        siblings, children = (stack[depth] if depth else bits), stack[depth + 1]
        own, parent, born = np.uint64(turn[depth]), first[depth] + turn[depth], np.uint64(0)
        for sibling in range(own):
            count = 0
            for word in range(np.uint64(words)):
                both = siblings[own, word] & siblings[sibling, word]
                children[born, word] = both
                count += popcount(both)
            if count < min_count:
                continue
            item = found[first[depth] + np.int64(sibling), ITEM]
            if not (len(kin) and _are_kin(kin, item, found[parent, ITEM])):
                record(found, total, parent, item, count, depth + 3)
                total += 1
                born += np.uint64(1)
        if born > 1 and depth + 2 < depths:
            depth += 1
            first[depth], size[depth], turn[depth] = total - np.int64(born), born, 0
    return total


@helper
def is_under(kin: Array, item: int, group: int) -> bool:
    """`kin` is sorted, and holds `item << 32 | group` for each group that an item belongs to."""
    key, low, high = np.int64(item) << 32 | np.int64(group), 0, len(kin)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if kin[middle] < key else (low, middle)
    return low < len(kin) and bool(kin[low] == key)


@helper
def _are_kin(kin: Array, one: int, other: int) -> bool:
    """An item with its own group says nothing that the item alone does not."""
    return is_under(kin, one, other) or is_under(kin, other, one)


@kernel
def recount(offsets: Array, codes: Array, rank_of: Array, tree: Array, children: Array) -> Array:
    """How many of these baskets hold each itemset of the tree."""
    counts, ranks = np.zeros(len(tree), np.int64), int((tree[:, LENGTH] == 1).sum())
    bits = np.empty((ranks + 1, _BLOCK_WORDS), np.uint64)
    stack, spans = np.empty((65, _BLOCK_WORDS), np.uint64), np.empty((65, 2), np.int64)
    stack[0] = ~np.uint64(0)
    for first in range(0, len(offsets) - 1, 64 * _BLOCK_WORDS):
        bits[:] = 0
        for row in range(min(64 * _BLOCK_WORDS, len(offsets) - 1 - first)):
            for at in range(offsets[first + row], offsets[first + row + 1]):
                bits[rank_of[codes[at]], row >> 6] |= np.uint64(1) << np.uint64(row & 63)
        depth, spans[0, 0], spans[0, 1] = 0, 0, ranks
        while depth >= 0:
            row, count = spans[depth, 0], 0
            if row == spans[depth, 1]:
                depth -= 1
                continue
            spans[depth, 0] += 1
            for word in range(_BLOCK_WORDS):
                stack[depth + 1, word] = stack[depth, word] & bits[tree[row, ITEM], word]
                count += popcount(stack[depth + 1, word])
            counts[row] += count
            if count:
                depth += 1
                spans[depth, 0], spans[depth, 1] = children[row, 0], children[row, 1]
    return counts
