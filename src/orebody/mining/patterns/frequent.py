"""All the frequent itemsets of some baskets, as a prefix tree in one array."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
import polars as pl

from orebody.analysis.options import option
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.pool import run_each, spans, threads
from orebody.core.progress import step
from orebody.core.words import PERCENT, counted
from orebody.mining.patterns import eclat
from orebody.mining.patterns.baskets import Baskets
from orebody.mining.patterns.eclat import COUNT, ITEM, LENGTH, PARENT
from orebody.mining.patterns.listing import Listing, list_itemsets

MinSupport = Annotated[
    float | None,
    option("The least share of baskets, as a fraction such as 0.01. Chosen if unset.", gt=0, le=1),
]
MinCount = Annotated[int | None, option("The least number of baskets, in place of a share.", ge=1)]
MaxLength = Annotated[int | None, option("The most items in a pattern.", ge=1)]

MOST_PATTERNS = 10_000_000

_READABLE = 2000  # itemsets of two or more items
_SUPPORTS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)
_UNLIMITED = 64


@dataclass(frozen=True, eq=False)
class Frequent:
    baskets: Baskets
    min_count: int
    sets: Array  # the columns of `eclat`; row r is the single item of rank r
    code_of: Array  # by rank
    notes: list[str]

    def __len__(self) -> int:
        return len(self.sets)

    @property
    def counts(self) -> Array:
        return self.sets[:, COUNT]

    @property
    def threshold(self) -> str:
        share = PERCENT(self.min_count / len(self.baskets))
        return (
            f"at least {self.min_count:,} of the {counted(len(self.baskets), 'basket')} ({share})"
        )

    @cached_property
    def listing(self) -> Listing:
        return list_itemsets(self.sets, self.baskets.items.gather(self.code_of))

    def lists(self, rows: Array) -> pl.Series:
        return self.listing.items.gather(self.listing.places[rows])


def least_count(support: float, baskets: int) -> int:
    """The fewest baskets whose share is at least `support`; 0.07 × 100 must not round up to 8."""
    count = math.ceil(support * baskets)
    return count - 1 if count > 1 and (count - 1) / baskets >= support else count


def find_frequent(
    baskets: Baskets, min_support: float | None, min_count: int | None, max_length: int | None
) -> Frequent:
    if min_support is not None and min_count is not None:
        raise InputError("Give --min-support or --min-count, not both.")
    length = min(max_length or _UNLIMITED, _UNLIMITED)
    chosen = min_support is None and min_count is None
    if min_support is not None:
        min_count = least_count(min_support, len(baskets))
    min_count = min_count or _readable_count(baskets, length)
    frequent = _mine(baskets, min(min_count, len(baskets) + 1), length, MOST_PATTERNS)
    if frequent is None:
        raise LimitError(
            f"More than {MOST_PATTERNS:,} itemsets are in at least {counted(min_count, 'basket')}. "
            "Limit their length with --max-length 3, or raise --min-support."
        )
    if chosen:
        frequent.notes.append(
            f"Looked for patterns in {frequent.threshold}, to keep them readable. "
            "--min-support or --min-count sets another threshold."
        )
    return frequent


def _readable_count(baskets: Baskets, max_length: int) -> int:
    """The lowest round threshold that gives few enough itemsets to look through."""
    floor = max(2, min(10, len(baskets) // 20))
    counts = sorted({max(floor, least_count(support, len(baskets))) for support in _SUPPORTS})
    readable = bisect_left(
        counts, True, key=lambda count: _mine(baskets, count, max_length, _READABLE) is not None
    )
    return counts[min(readable, len(counts) - 1)]


def _mine(baskets: Baskets, min_count: int, max_length: int, most: int) -> Frequent | None:
    """The frequent itemsets, or None as soon as more than `most` have two items or more."""
    chunks = [baskets.offsets[start : stop + 1] for start, stop in spans(len(baskets), 2000)]
    kinds = len(baskets.items)
    by_chunk = np.array(
        run_each(lambda chunk: eclat.count_items(chunk, baskets.codes, kinds), chunks)
    )
    counts = by_chunk.sum(axis=0)
    code_of = np.flatnonzero(counts >= min_count)
    code_of = code_of[np.argsort(-counts[code_of], kind="stable")]
    ranks = len(code_of)
    singles = np.empty((ranks, 4), np.int32)
    singles[:, PARENT], singles[:, ITEM] = -1, np.arange(ranks)
    singles[:, COUNT], singles[:, LENGTH] = counts[code_of], 1
    parts: list[Array] | None = []
    if ranks > 1 and max_length > 1:
        layout = _lay_out(baskets, chunks, by_chunk[:, code_of], code_of)
        parts = _mine_longer(layout, min_count, max_length, most)
    if parts is None:
        return None
    start = ranks
    for part in parts:
        parents = part[:, PARENT]
        part[:, PARENT] = np.where(parents < 0, -1 - parents, parents + start)
        start += len(part)
    sets = np.concatenate([singles, *parts])
    return Frequent(baskets, min_count, sets, code_of.astype(np.uint32), list(baskets.notes))


def _lay_out(
    baskets: Baskets, chunks: list[Array], by_chunk: Array, code_of: Array
) -> tuple[Array, Array, Array]:
    ranks = len(code_of)
    rank_of = np.full(len(baskets.items), ranks, np.uint32)
    rank_of[code_of] = np.arange(ranks)
    firsts = np.concatenate([[0], by_chunk.sum(axis=0).cumsum()])
    cursors = np.ascontiguousarray(firsts[:-1] + by_chunk.cumsum(axis=0) - by_chunk)
    packed = np.empty(
        len(baskets.codes) + eclat.OVERRUN, np.uint16 if ranks < 1 << 16 else np.uint32
    )
    ends = np.empty((firsts[-1], 2), np.uint32 if len(packed) < 1 << 32 else np.uint64)
    run_each(
        lambda at: eclat.lay_out(chunks[at], baskets.codes, rank_of, packed, cursors[at], ends),
        range(len(chunks)),
    )
    return packed, ends, firsts


def _mine_longer(
    layout: tuple[Array, Array, Array], min_count: int, max_length: int, most: int
) -> list[Array] | None:
    ranks = len(layout[2]) - 1
    tasks = min(ranks - 1, 64)
    # Only the rows that are written take memory; a buffer is reused from task to task.
    buffers = [np.empty((most + ranks, 4), np.int32) for _ in range(min(threads(), tasks))]
    sizes: list[int] = []

    def mine(task: int) -> Array:
        buffer = buffers.pop()
        size = -1
        if sum(sizes) <= most:
            tops = np.arange(1 + task, ranks, tasks)
            size = eclat.mine_under(tops, *layout, min_count, max_length, buffer)
        sizes.append(most + 1 if size < 0 else size)
        part = buffer[: max(size, 0)].copy()
        buffers.append(buffer)
        progress.advance()
        return part

    with step("Finding itemsets", tasks) as progress:
        parts = run_each(mine, range(tasks))
    return parts if sum(sizes) <= most else None
