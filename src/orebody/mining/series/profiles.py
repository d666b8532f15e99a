"""z-normalized distances between stretches of a series: to one query, or each to its nearest.

Both work with correlations: a distance is the root of 2 · length · (1 − correlation). A flat
stretch has no shape, so it is at 0 from another, and at the root of the length from any other.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, helper, kernel, read_only
from orebody.core.pool import run_each
from orebody.core.progress import step

_FLAT = 1e-14  # a deviation this small beside the mean is only rounding
_WORN = 1e-5  # of the largest sum of squares since a fresh start: too few digits are left
_FAINT = 1e-6  # of a block's largest value: the Fourier transform's rounding would show
_BLOCKS_AT_ONCE, _DIAGONALS_AT_ONCE, _SPAN = 8, 1024, 4096


class Moments(NamedTuple):
    """By stretch."""

    offsets: Array  # the mean, less the stretch's first value, which keeps its digits
    scales: Array  # 1 over the root of the sum of squares; 0 if it is flat
    is_fresh: Array  # it was summed from the start, and running sums should be too


@kernel
def moments(values: Array, length: int) -> Moments:
    count = len(values) - length + 1
    offsets, scales, is_fresh = np.empty(count), np.empty(count), np.zeros(count, np.bool_)
    origin = total = squares = peak = 0.0
    share = 1 / length
    for start in range(count):
        if start:
            new, old = values[start + length - 1] - origin, values[start - 1] - origin
            total += new - old
            squares += (new - old) * (new + old)
        spread, peak = squares - total * total * share, max(peak, squares)
        if not start or spread < _WORN * peak:
            origin, total, squares, is_fresh[start] = values[start], 0.0, 0.0, True
            for value in values[start : start + length]:
                total += value - origin
                squares += (value - origin) ** 2
            spread, peak = squares - total * total * share, squares * _WORN**0.5
        offsets[start] = total * share + (origin - values[start])
        scales[start] = spread if spread > length * (_FLAT * origin) ** 2 else np.inf
    for start in range(count):
        scales[start] = 1 / np.sqrt(scales[start])
    return Moments(offsets, scales, is_fresh)


def normalized(stretch: Array) -> Array:
    """To a mean of 0 and a deviation of 1."""
    moved = stretch - stretch[0]
    moved = moved - moved.mean()
    spread = np.sqrt(moved @ moved / len(moved))
    return np.asarray(moved / spread if spread > _FLAT * abs(stretch[0]) else moved * 0)


def distance(first: Array, second: Array) -> float:
    return float(np.linalg.norm(normalized(first) - normalized(second)))


@kernel
def _centered(values: Array, stride: int, blocks: Array) -> Array:
    """Overlapping blocks, each about its own first value. Returns the largest of each."""
    largest = np.zeros(len(blocks))
    for block in range(len(blocks)):
        own, target = values[block * stride : block * stride + blocks.shape[1]], blocks[block]
        for at in range(len(own)):
            target[at] = own[at] - own[0]
        for at in range(len(own), len(target)):
            target[at] = 0
        for at in range(len(own)):
            size = abs(target[at])
            largest[block] = size if size > largest[block] else largest[block]
    return largest


@kernel
def _correlate(
    values: Array, query: Array, products: Array, largest: Array, scales: Array, found: Array
) -> None:
    """`query` has a mean of 0, and a sum of squares of 1, or 0 if it is flat."""
    length, is_flat = len(query), not query.any()
    stride = products.shape[1] - length + 1
    for block in range(len(products)):
        first = block * stride
        for start in range(first, min(first + stride, len(found))):
            product = products[block, start - first + length - 1]
            if scales[start] * largest[block] * _FAINT > 1:
                product = 0.0
                for at in range(length):
                    product += (values[start + at] - values[start]) * query[at]
            found[start] = product * scales[start] + 0.5 * is_flat + 0.5 * (scales[start] == 0)


def correlations(values: Array, query: Array) -> Array:
    """Of each stretch with the query, by Fourier transforms of overlapping blocks."""
    from scipy import fft

    length, values = len(query), read_only(values)
    shape = normalized(query) / np.sqrt(length)
    size = fft.next_fast_len(min(max(16 * length, 4096), len(values) + 1), real=True)
    size, found = (
        max(size, fft.next_fast_len(2 * length, real=True)),
        np.empty(len(values) - length + 1),
    )
    stride, pattern = size - length + 1, fft.rfft(shape[::-1], size)

    def search(start: int) -> None:
        own = values[start : start + _BLOCKS_AT_ONCE * stride + length - 1]
        count = len(own) - length + 1
        blocks = np.empty((-(-count // stride), size))
        largest = _centered(own, stride, blocks)
        spectrum = fft.rfft(blocks)
        spectrum *= pattern
        products, scales = fft.irfft(spectrum, size, overwrite_x=True), moments(own, length).scales
        _correlate(own, shape, products, largest, scales, found[start : start + count])

    with step("Searching the series"):
        run_each(search, range(0, len(found), _BLOCKS_AT_ONCE * stride))
    return found


@helper
def _covariance(values: Array, own: Moments, length: int, first: int, second: int) -> float:
    total = 0.0
    for at in range(length):
        total += (values[first + at] - values[first] - own.offsets[first]) * (
            values[second + at] - values[second] - own.offsets[second]
        )
    return total


@kernel
def _along_diagonals(
    values: Array, own: Moments, length: int, lifts: Array, low: int, high: int
) -> Array:
    """Each stretch's best correlation, plus 2, with those from `low` to `high` steps away.

    A pair's covariance follows from that of the pair one step earlier (Zimmerman et al., 2019).
    """
    count = len(own.scales)
    halves, sums, fresh = np.zeros(count), np.zeros(count), np.flatnonzero(own.is_fresh)
    for at in range(1, count):
        halves[at] = (values[at + length - 1] - values[at - 1]) / 2
        sums[at] = values[at + length - 1] - values[at] - own.offsets[at] - own.offsets[at - 1]
    best, covariances, row = np.zeros(count), np.zeros(high - low), np.empty(high - low)
    best_bits, row_bits = best.view(np.int64), row.view(np.int64)  # whose maximum uses vectors
    for first in range(count - low):
        start = first + low
        width = min(high - low, count - start)
        half, total, scale, lift = halves[first], sums[first], own.scales[first], 2 + lifts[first]
        _advance(covariances[:width], half, total, halves[start:], sums[start:])
        if own.is_fresh[first]:
            for at in range(width):
                covariances[at] = _covariance(values, own, length, first, start + at)
        for other in fresh[np.searchsorted(fresh, start) : np.searchsorted(fresh, start + width)]:
            covariances[other - start] = _covariance(values, own, length, first, other)
        _scale(covariances[:width], scale, lift, own.scales[start:], lifts[start:], row)
        best_bits[first] = max(best_bits[first], _raise(best_bits[start:], row_bits[:width]))
    return best


@helper
def _advance(covariances: Array, half: float, total: float, halves: Array, sums: Array) -> None:
    for at in range(len(covariances)):
        covariances[at] += half * sums[at] + halves[at] * total


@helper
def _scale(
    covariances: Array, scale: float, lift: float, scales: Array, lifts: Array, row: Array
) -> None:
    for at in range(len(covariances)):
        row[at] = covariances[at] * scale * scales[at] + lift + lifts[at]


@helper
def _raise(best: Array, row: Array) -> int:
    highest = 0
    for at in range(len(row)):
        best[at], highest = max(best[at], row[at]), max(highest, row[at])
    return highest


def best_correlations(values: Array, length: int, is_usable: Array | None) -> Array:
    """The matrix profile: each stretch's highest correlation with one that does not overlap it.

    It is below -1 for a stretch that has no such other.
    """
    values = read_only(values)
    own = moments(values, length)
    lifts = 0.5 * (own.scales == 0) - (0 if is_usable is None else 9.0 * ~is_usable)
    count, best = len(lifts), np.zeros(len(lifts))
    lows = range(length, count, _DIAGONALS_AT_ONCE)
    with step("Comparing every two stretches", len(lows)) as progress:

        def compare(low: int) -> Array:
            progress.advance()
            return _along_diagonals(
                values, own, length, lifts, low, min(low + _DIAGONALS_AT_ONCE, count)
            )

        for at in range(0, len(lows), 16):
            best = np.max([best, *run_each(compare, lows[at : at + 16])], axis=0)
    return best - 2


def peaks(scores: Array, apart: int, floor: float) -> Iterator[tuple[int, Callable[[int], None]]]:
    """The highest places in turn, none within `apart` of an earlier one. It spoils `scores`.

    With each comes a way to rule out the places around another one too.
    """
    starts = np.arange(0, len(scores), _SPAN)
    highest = np.maximum.reduceat(scores, starts)

    def rule_out(place: int) -> None:
        low, high = max(place - apart + 1, 0), min(place + apart, len(scores))
        scores[low:high] = -np.inf
        for span in range(low // _SPAN, (high - 1) // _SPAN + 1):
            highest[span] = scores[span * _SPAN : (span + 1) * _SPAN].max()

    while (top := highest.max()) > floor:
        # Of those that only rounding tells apart, the earliest.
        start = int(np.argmax(highest >= top - 1e-11)) * _SPAN
        place = start + int(np.argmax(scores[start : start + _SPAN] >= top - 1e-11))
        rule_out(place)
        yield place, rule_out
