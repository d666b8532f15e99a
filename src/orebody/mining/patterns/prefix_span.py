"""The sequence kernels: PrefixSpan (Pei and others, 2001), over the places where a pattern ends.

All sequences lie in one array. A pattern's entries are the places where it can end, each with the
bound that its window sets. The item of a row in the tree is a key: twice the rank, plus one if it
joins the event before it.
"""

import numpy as np

from orebody.core.kernels import Array, helper, kernel
from orebody.mining.patterns.prefix_tree import COUNT, child, record, trace

LONGEST = 100

# For each place: its sequence; the end of its event; the first place that may follow it and the
# first that may not; and the end of a window that opens there.
OWNER, EVENT_END, AFTER, UNTIL, BOUND = range(5)
_PLACE, _BOUND, _KEY, _ORIGIN = range(4)
_STAMP, _HOLDERS, _ENTRIES, _CURSOR = range(4)


@kernel
def put_in_order(offsets: Array, ranks: Array, times: Array) -> tuple[Array, Array, Array]:
    """Sorts each sequence by time and rank, in place, and closes up the repeats."""
    kept, size = np.zeros_like(offsets), 0
    for sequence in range(len(offsets) - 1):
        start, stop, is_sorted = offsets[sequence], offsets[sequence + 1], True
        for at in range(start + 1, stop):
            is_sorted &= times[at - 1] < times[at]
        if not is_sorted:
            order = start + np.argsort(ranks[start:stop].astype(np.int64), kind="mergesort")
            order = order[np.argsort(times[order], kind="mergesort")]
            for at, (rank, time) in enumerate(zip(ranks[order], times[order])):  # noqa: B905
                ranks[start + at], times[start + at] = rank, time
        for at in range(start, stop):
            if at == start or times[at] != times[size - 1] or ranks[at] != ranks[size - 1]:
                ranks[size], times[size], size = ranks[at], times[at], size + 1
        kept[sequence + 1] = size
    return kept, ranks[:size], times[:size]


@kernel
def lay_out(
    offsets: Array, ranks: Array, times: Array, frequent: int, limits: tuple[int, int, int]
) -> tuple[Array, Array, Array, Array, Array]:
    """The frequent items, their times, their reach, and for each rank a stretch of its places."""
    min_gap, max_gap, window = limits
    items, moments = np.empty(len(ranks), np.uint32), np.empty(len(ranks), np.int64)
    reach, firsts = np.empty((len(ranks), 5), np.uint32), np.zeros(frequent + 2, np.int64)
    stop = 0
    for sequence in range(len(offsets) - 1):
        start = stop
        for at in range(offsets[sequence], offsets[sequence + 1]):
            items[stop], moments[stop] = ranks[at], times[at]
            stop += ranks[at] < frequent
        event_end = after = until = bound = start
        for at in range(start, stop):
            while event_end < stop and moments[event_end] <= moments[at]:
                event_end += 1
            while after < stop and moments[after] < moments[at] + min_gap:
                after += 1
            while until < stop and moments[until] <= moments[at] + max_gap:
                until += 1
            while bound < stop and moments[bound] <= moments[at] + window:
                bound += 1
            reach[at, OWNER], reach[at, EVENT_END], reach[at, AFTER] = sequence, event_end, after
            reach[at, UNTIL], reach[at, BOUND] = until, bound
            firsts[items[at] + 2] += 1
    firsts, places = np.cumsum(firsts), np.empty(stop, np.uint32)
    for at in range(stop):
        places[firsts[items[at] + 1]] = at
        firsts[items[at] + 1] += 1
    return items[:stop], moments[:stop], reach[:stop], places, firsts[:-1]


@kernel
def mine_under(
    tops: Array,
    layout: tuple[Array, Array, Array, Array, Array],
    is_plain: bool,
    is_timed: bool,
    min_count: int,
    max_length: int,
    found: Array,
) -> int:
    """Fills `found` with the patterns of two or more items that start with one of `tops`.

    Returns their number, or -1 if there is no room. In plain data, with an item an event and no
    limits, a sequence's first entry is all that matters. If timed, a row has two more columns for
    the bits of a float: the median ticks up to its last event.
    """
    items, times, reach, places, firsts = layout
    keys = np.zeros((2 * len(firsts), 4), np.int64)
    seen, frequent = np.empty((2 * len(items) + 1, 4), np.uint32), np.empty(len(keys), np.int64)
    entries, waiting = (
        np.empty((len(items) + 1, 4), np.uint32),
        np.empty((min(LONGEST * len(keys), len(found) + 1), 4), np.int64),
    )
    total = stamp = 0
    for top in tops:
        size = 0
        for place in places[firsts[top] : firsts[top + 1]]:
            entries[size, _PLACE], entries[size, _BOUND] = place, reach[place, BOUND]
            size += not (is_plain and size and entries[size - 1, _BOUND] == reach[place, BOUND])
        record(waiting, 0, -1 - top, 0, size, 1)
        pending = 1
        while pending:
            pending -= 1
            row, start, stop, length = (
                waiting[pending, 0],
                waiting[pending, 1],
                waiting[pending, 2],
                waiting[pending, 3],
            )
            if is_timed and row >= 0:
                found[row, 4:].view(np.float64)[0] = _median_delay(entries[start:stop], times)
            if length >= max_length:
                continue
            if is_plain:
                size, born = _sweep_plain(
                    entries, start, stop, items, keys, stamp, min_count, seen, frequent
                )
            else:
                size, born = _sweep(
                    entries, start, stop, items, reach, keys, stamp, min_count, seen, frequent
                )
            stamp += stop - start
            if born and (total + born > len(found) or length == LONGEST):
                return -1
            if born > 1:
                frequent[:born].sort()
            # The children's entries take the place of their parent's, which is the last in use.
            for key in frequent[:born]:
                stop = start + keys[key, _HOLDERS if is_plain else _ENTRIES]
                record(found, total, row, key, keys[key, _HOLDERS], length + 1)
                record(waiting, pending, total, start, stop, length + 1)
                keys[key, _CURSOR], start, total, pending = start + 1, stop, total + 1, pending + 1
            while start > len(entries):
                entries = np.concatenate((entries, entries))
            _deliver(seen, size, keys, entries)
            for key in frequent[:born]:
                keys[key, _CURSOR] = 0
    return total


@helper
def _sweep_plain(
    entries: Array,
    start: int,
    stop: int,
    items: Array,
    keys: Array,
    stamp: int,
    min_count: int,
    seen: Array,
    frequent: Array,
) -> tuple[int, int]:
    size, born = np.uint64(0), 0
    for entry in range(np.uint64(start), np.uint64(stop)):
        stamp, bound = stamp + 1, entries[entry, _BOUND]
        for place in range(np.uint64(entries[entry, _PLACE]) + np.uint64(1), np.uint64(bound)):
            key = np.uint64(items[place]) << np.uint64(1)
            is_first = keys[key, _STAMP] != stamp
            keys[key, _STAMP] = stamp
            keys[key, _HOLDERS] += is_first
            seen[size, _PLACE], seen[size, _BOUND], seen[size, _KEY] = place, bound, key
            size += np.uint64(is_first)
            if keys[key, _HOLDERS] == min_count and is_first:
                frequent[born], born = key, born + 1
    return int(size), born


@helper
def _sweep(
    entries: Array,
    start: int,
    stop: int,
    items: Array,
    reach: Array,
    keys: Array,
    stamp: int,
    min_count: int,
    seen: Array,
    frequent: Array,
) -> tuple[int, int]:
    """Lists each place that can extend the pattern, and the keys that enough sequences have.

    A place goes with the latest entry that it may follow, whose gap and window are the loosest.
    """
    size, born, owner = 0, 0, -1
    for entry in range(start, stop):
        own, bound = entries[entry, _PLACE], entries[entry, _BOUND]
        stamp, owner = stamp + (reach[own, OWNER] != owner), int(reach[own, OWNER])
        last = min(bound, reach[own, UNTIL])
        if entry + 1 < stop:
            last = min(last, reach[entries[entry + 1, _PLACE], AFTER])
        for is_joined in range(2):
            first = own + 1 if is_joined else reach[own, AFTER]
            for place in range(first, reach[own, EVENT_END] if is_joined else last):
                key = np.uint64(2 * items[np.uint64(place)] + is_joined)
                is_first = keys[key, _STAMP] != stamp
                keys[key, _STAMP] = stamp
                keys[key, _HOLDERS] += is_first
                keys[key, _ENTRIES] += 1
                seen[size, _PLACE], seen[size, _BOUND], seen[size, _KEY] = place, bound, key
                seen[size, _ORIGIN] = own if is_first else place
                size += 1
                if keys[key, _HOLDERS] == min_count and is_first:
                    frequent[born], born = key, born + 1
    return size, born


@helper
def _deliver(seen: Array, size: int, keys: Array, entries: Array) -> None:
    """Moves the places of frequent keys to their entries, and clears every key's counts."""
    for at in range(np.uint64(size)):
        key = seen[at, _KEY]
        keys[key, _HOLDERS], keys[key, _ENTRIES], cursor = 0, 0, keys[key, _CURSOR]
        if cursor:
            for column in range(4):
                entries[np.uint64(cursor - 1), column] = seen[at, column]
            keys[key, _CURSOR] = cursor + 1


@kernel
def _median_delay(entries: Array, times: Array) -> float:
    """Each sequence counts once: the first time that it completes the pattern."""
    delays, size = np.empty(len(entries), np.int64), 0
    for entry in range(len(entries)):
        delays[size] = times[entries[entry, _PLACE]] - times[entries[entry, _ORIGIN]]
        size += entries[entry, _PLACE] != entries[entry, _ORIGIN]
    delays[:size].sort()
    return float(delays[(size - 1) // 2] / 2 + delays[size // 2] / 2)


@kernel
def within_longer(tree: Array, children: Array, must_equal: bool) -> Array:
    """For each pattern, whether another has one item more and, if asked, the same count.

    Under a limit on gaps the longer one may well be the commoner.
    """
    found, path = np.zeros(len(tree), np.bool_), np.empty(LONGEST, np.int64)
    for longer in range(len(tree)):
        length = trace(tree, longer, path)
        for gone in range(length if length > 1 else 0):
            row = -1
            for at in range(length):
                if at != gone:
                    key = path[at] & ~1 | path[at] & path[gone] & 1 if at == gone + 1 else path[at]
                    row = key >> 1 if row < 0 else child(tree, children, row, key)
                    if row < 0:  # without that event, the gap is too long
                        break
            if row >= 0:
                found[row] |= not must_equal or tree[row, COUNT] == tree[longer, COUNT]
    return found


@kernel
def spelled(tree: Array, rows: Array, offsets: Array) -> Array:
    """The keys of these patterns, one pattern after another."""
    keys = np.empty(offsets[-1], np.int32)
    for at, row in enumerate(rows):
        trace(tree, row, keys[offsets[at] :])
    return keys
