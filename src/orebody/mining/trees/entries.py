"""The row lists that a tree grows on, after SPRINT (Shafer, Agrawal and Mehta, 1996).

A case is a row, or the fraction of one that C4.5 sends down a branch. An entry packs a case's
number and its class into one integer: `case << shift | label`. A number column keeps its entries
in value order. Each node owns one stretch of every list, and a split shares out that stretch
stably, so nothing is sorted twice.
"""

import numpy as np

from orebody.core.kernels import Array, kernel

_SIGN = np.uint64(1 << 63)
_LONGEST_INSERTION = 24


def pack(labels: Array, classes: int, most_cases: int) -> tuple[Array, int]:
    """The entries in row order, and the `shift` that they use."""
    shift = (classes - 1).bit_length()
    dtype = np.uint32 if most_cases << shift <= 1 << 32 else np.uint64
    rows: Array = np.arange(len(labels), dtype=dtype)
    return rows << shift | labels, shift


def in_value_order(values: Array, entries: Array, shift: int) -> Array:
    """The entries sorted by their row's value, blanks last.

    An entry rides in the low bits of its value's key, so one plain integer sort does it, several
    times faster than `argsort`. The few values that differ only in those bits are mended after.
    """
    low_bits = (len(entries) - 1).bit_length() + shift
    keys = np.empty(len(entries), np.uint64)
    lossy = _make_keys(values.view(np.uint64), entries, low_bits, keys)
    keys.sort()
    if lossy and not _mend(keys, values, low_bits, shift):
        return entries[np.argsort(values)]
    ordered = keys.astype(entries.dtype)
    ordered &= (1 << low_bits) - 1
    return ordered


@kernel
def _make_keys(bits: Array, entries: Array, low_bits: int, keys: Array) -> bool:
    """Fills `keys` with integers that sort as the floats do. True if low bits were lost."""
    low = (np.uint64(1) << np.uint64(low_bits)) - np.uint64(1)
    lost = np.uint64(0)
    for at in range(len(keys)):
        word = bits[at]
        lost |= word
        key = ~word if word & _SIGN else word | _SIGN
        is_blank = word & ~_SIGN > np.uint64(0x7FF << 52)
        keys[at] = (~low if is_blank else key & ~low) | np.uint64(entries[at])
    return bool(lost & low)


@kernel
def _mend(keys: Array, values: Array, low_bits: int, shift: int) -> bool:
    """Orders each run of equal keys by value. False if the values are too crowded for that."""
    high, row_shift = np.uint64(low_bits), np.uint64(shift)
    low = (np.uint64(1) << high) - np.uint64(1)
    for end in range(1, len(keys)):
        key, at = keys[end], end
        while at and keys[at - 1] >> high == key >> high:
            if not values[(keys[at - 1] & low) >> row_shift] > values[(key & low) >> row_shift]:
                break
            if end - at == _LONGEST_INSERTION:
                return False
            keys[at], keys[at - 1] = keys[at - 1], key
            at -= 1
    return True


@kernel
def partition(entries: Array, shift: int, spans: Array, goes_right: Array) -> Array:
    """Within each span, moves the entries whose row is set in the bitmap to the end, in order.

    Returns where each span's second part starts.
    """
    middles = np.empty(len(spans), np.int64)
    longest = 0
    for node in range(len(spans)):
        longest = max(longest, spans[node, 1] - spans[node, 0])
    aside = np.empty(longest + 1, entries.dtype)
    one, row_shift = np.uint64(1), np.uint64(shift)
    for node in range(len(spans)):
        stretch = entries[spans[node, 0] : spans[node, 1]]
        left = right = np.uint64(0)
        # Writing to both sides and advancing one avoids a branch that cannot be predicted.
        for entry in stretch:
            row = np.uint64(entry) >> row_shift
            side = goes_right[row >> np.uint64(6)] >> (row & np.uint64(63)) & one
            stretch[left] = entry
            aside[right] = entry
            left += one - side
            right += side
        for at in range(right):
            stretch[left + np.uint64(at)] = aside[at]
        middles[node] = spans[node, 0] + np.int64(left)
    return middles


@kernel
def dealt(
    entries: Array, shift: int, spans: Array, starts: Array, plan: tuple[Array, ...]
) -> Array:
    """A new list, in which each entry has gone to its child's stretch under its new number.

    By case, `plan` has the child and the new entry. A case that goes to several children has
    minus their count instead, and where its pairs start in the last two arrays. `starts` are the
    children's, then the list's length, which is where the cases of finished children are dropped.
    """
    child_of, renamed, copy_child, copy_entry = plan
    places, dropped = starts.astype(np.uint64), len(starts) - 1
    out = np.empty(starts[dropped] + 1, entries.dtype)
    for node in range(len(spans)):
        for entry in entries[spans[node, 0] : spans[node, 1]]:
            case = np.uint64(entry) >> np.uint64(shift)
            child = child_of[case]
            if child >= 0:
                place = places[np.uint64(child)]
                out[place] = renamed[case]
                places[np.uint64(child)] = place + np.uint64(child != dropped)
                continue
            for copy in range(np.int64(renamed[case]), np.int64(renamed[case]) - child):
                out[places[copy_child[copy]]] = copy_entry[copy]
                places[copy_child[copy]] += np.uint64(1)
    return out[:-1]
