"""The frequent itemsets of some baskets: all of them as a prefix tree, or the closed ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl

from orebody.analysis.options import option
from orebody.core.kernels import Array
from orebody.core.pool import run_each
from orebody.mining.patterns import closure, eclat, prefix_tree
from orebody.mining.patterns.baskets import Baskets
from orebody.mining.patterns.listing import Listing, list_closed, list_itemsets
from orebody.mining.patterns.prefix_tree import COUNT, LENGTH

Kept = Literal["all", "closed", "maximal"]
Keep = Annotated[
    Kept,
    option(
        "closed drops a pattern if a longer one is as common; maximal, if a longer one is frequent."
    ),
]

_UNLIMITED = 1 << 30
_ROOM_A_CLOSED_SET = 16


@dataclass(frozen=True, eq=False)
class Ranked:
    """The frequent items, the commonest first."""

    baskets: Baskets
    min_count: int

    @cached_property
    def code_of(self) -> Array:
        codes = np.flatnonzero(self.baskets.counts >= self.min_count)
        return codes[np.argsort(-self.baskets.counts[codes], kind="stable")]

    def __len__(self) -> int:
        return len(self.code_of)

    @cached_property
    def rank_of(self) -> Array:
        """By code. Every infrequent item has the rank after the last."""
        ranks = np.full(len(self.baskets.items), len(self), np.uint32)
        ranks[self.code_of] = np.arange(len(self))
        return ranks

    @property
    def names(self) -> pl.Series:
        return self.baskets.items.gather(self.code_of)

    @cached_property
    def kin(self) -> Array:
        """As `eclat.is_under` takes them."""
        pairs = self.rank_of[self.baskets.kin].astype(np.int64)
        return np.sort(pairs[:, 0] << 32 | pairs[:, 1])

    def laid_out(self, is_whole: bool) -> tuple[Array, Array, Array]:
        baskets, by_chunk = self.baskets, self.baskets.counts_by_chunk[:, self.code_of]
        firsts = np.concatenate([[0], by_chunk.sum(axis=0).cumsum()])
        cursors = np.ascontiguousarray(firsts[:-1] + by_chunk.cumsum(axis=0) - by_chunk)
        packed = np.empty(
            len(baskets.codes) + eclat.OVERRUN, np.uint16 if len(self) < 1 << 16 else np.uint32
        )
        ends = np.empty((firsts[-1], 2), np.uint32 if len(packed) < 1 << 32 else np.uint64)
        shared = baskets.codes, self.rank_of, is_whole, packed, ends
        run_each(
            lambda at: eclat.lay_out(baskets.chunks[at], cursors[at], *shared), range(len(cursors))
        )
        return packed, ends, firsts


@dataclass(frozen=True, eq=False)
class Frequent:
    ranked: Ranked
    sets: Array  # a prefix tree of ranks, with each itemset's rarest item first

    @property
    def counts(self) -> Array:
        return self.sets[:, COUNT]

    @property
    def lengths(self) -> Array:
        return self.sets[:, LENGTH]

    @cached_property
    def children(self) -> Array:
        return prefix_tree.child_spans(self.sets)

    @cached_property
    def listing(self) -> Listing:
        return list_itemsets(self.sets, self.ranked.names)

    def lists(self, rows: Array) -> pl.Series:
        return self.listing.items.gather(self.listing.places[rows])

    def counted_in(self, baskets: Baskets) -> "Frequent":
        """The same itemsets, with their counts among other baskets of the same items."""
        shared = baskets.codes, self.ranked.rank_of, self.sets, self.children
        sets = self.sets.copy()
        sets[:, COUNT] = sum(run_each(lambda at: eclat.recount(at, *shared), baskets.chunks))
        return replace(self, sets=sets)


@dataclass(frozen=True, eq=False)
class Closed:
    ranked: Ranked
    ranks: Array  # set after set, the rarest first
    counts: Array
    lengths: Array

    @cached_property
    def listing(self) -> Listing:
        return list_closed(self.ranks, self.counts, self.lengths, self.ranked.names)


def all_frequent(ranked: Ranked, max_length: int | None, most: int) -> Frequent | None:
    """None as soon as more than `most` have two items or more."""
    parts: list[Array] | None = []
    if len(ranked) > 1 and max_length != 1:
        layout, longest = ranked.laid_out(False), min(max_length or _UNLIMITED, _UNLIMITED)

        def mine(tops: Array, room: Array) -> tuple[int, int]:
            limits = ranked.min_count, longest, ranked.kin
            size = eclat.mine_under(tops, *layout, *limits, room.reshape(-1, 4))
            return size, 4 * size

        parts = prefix_tree.in_tasks("Finding itemsets", len(ranked), most, 4, mine)
    if parts is None:
        return None
    counts = ranked.baskets.counts[ranked.code_of]
    return Frequent(ranked, prefix_tree.grown(np.arange(len(ranked)), counts, parts))


def closed_frequent(ranked: Ranked, keep: Kept, max_length: int | None, most: int) -> Closed | None:
    """None as soon as more than `most` closed itemsets have been met, or their room is used up."""
    layout, longest = ranked.laid_out(True), min(max_length or _UNLIMITED, _UNLIMITED)
    most += len(ranked)

    def mine(tops: Array, room: Array) -> tuple[int, int]:
        limits: Any = ranked.min_count, longest, ranked.kin, keep == "maximal", most, room
        return closure.mine_under(tops, *layout, *limits)

    parts = prefix_tree.in_tasks("Finding itemsets", len(ranked), most, _ROOM_A_CLOSED_SET, mine)
    if parts is None:
        return None
    return Closed(ranked, *closure.unpacked(np.concatenate([np.empty(0, np.int32), *parts])))
