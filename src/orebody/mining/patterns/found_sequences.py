"""The frequent sequential patterns of some events, and the rules that they hold."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.mining.patterns import prefix_span, prefix_tree, significance
from orebody.mining.patterns.clock import NEVER
from orebody.mining.patterns.coding import offsets_of
from orebody.mining.patterns.events import Events
from orebody.mining.patterns.frequent import Kept
from orebody.mining.patterns.listing import as_lists, sorted_lists
from orebody.mining.patterns.prefix_tree import COUNT, ITEM, LENGTH, PARENT
from orebody.mining.patterns.thresholds import MOST_PATTERNS

_LEAST_GAIN = 1.1


@dataclass(frozen=True)
class Limits:
    """In ticks, and inclusive."""

    min_gap: int = 1
    max_gap: int = NEVER
    window: int = NEVER


@dataclass(frozen=True, eq=False)
class Sequences:
    events: Events
    limits: Limits
    min_count: int
    max_length: int | None
    tree: Array
    keep: Kept = "all"

    @cached_property
    def kept(self) -> Array:
        """The rows of the tree that were asked for."""
        if self.keep == "all":
            return np.arange(len(self.tree))
        is_kept = ~prefix_span.within_longer(self.tree, self.children, self.keep == "closed")
        return np.flatnonzero(is_kept & self._is_short)

    @property
    def _is_short(self) -> Array:
        return self.tree[:, LENGTH] <= (self.max_length or prefix_span.LONGEST)

    @cached_property
    def children(self) -> Array:
        return prefix_tree.child_spans(self.tree)

    @property
    def counts(self) -> Array:
        return self.tree[:, COUNT].take(self.kept)

    @property
    def lengths(self) -> Array:
        return self.tree[:, LENGTH].take(self.kept)

    def lists(self, rows: Array) -> pl.Series:
        """Each pattern as a list of events, and each of those a sorted list of items."""
        offsets = offsets_of(self.tree[rows, LENGTH])
        keys = prefix_span.spelled(self.tree, rows, offsets)
        is_opening = keys & 1 == 0
        bounds = np.append(np.flatnonzero(is_opening), len(keys))
        events = sorted_lists(bounds[:-1], bounds, keys >> 1, self.events.ranked.names)
        return as_lists(offsets_of(is_opening)[offsets], events.rechunk())

    def last_items(self, rows: Array) -> pl.Series:
        return self.events.ranked.names.gather(self.tree[rows, ITEM] >> 1)

    def rules(self, min_confidence: float) -> Array:
        """The rows whose last event is one item that follows the rest often enough."""
        tree = self.tree
        rows = np.flatnonzero((tree[:, LENGTH] > 1) & (tree[:, ITEM] & 1 == 0) & self._is_short)
        rows = rows[self.confidence(rows) >= min_confidence]
        return rows[np.argsort(-tree[rows, COUNT], kind="stable")]

    def confidence(self, rows: Array) -> Array:
        return np.asarray(self.tree[rows, COUNT] / self.tree[self.tree[rows, PARENT], COUNT])

    @cached_property
    def delays(self) -> Array:
        """By row, in ticks. It is a second search, which keeps every place where a pattern ends."""
        longest = int(self.tree[:, LENGTH].max(initial=1))
        parts = _parts(self.events, self.limits, self.min_count, longest, len(self.tree), True)
        timed = np.concatenate([np.empty(0, np.int32), *(parts or ())]).reshape(-1, 6)
        singles = np.zeros(len(self.tree) - len(timed))
        return np.concatenate([singles, timed[:, 4:].copy().view(np.float64)[:, 0]])

    def beyond_chance(self, rules: Array, seed: int) -> tuple[Array, Array]:
        """Those of two items that hold more than once events are shuffled, and their counts then.

        Shuffling keeps each sequence's items and pace, so only order and timing are tested.
        """
        pairs = rules[self.tree[rules, LENGTH] == 2]
        shuffled = self.events.shuffled(seed) if len(pairs) else self.events
        for least in (max(1, self.min_count // 4), self.min_count):
            if chance := find_sequences(shuffled, self.limits, least, 2, "all", MOST_PATTERNS):
                break
        else:
            return pairs[:0], pairs[:0]
        known = pl.DataFrame(chance.tree[:, :3], ["first", "key", "count"], orient="row")
        asked = pl.DataFrame(self.tree[pairs, :2], ["first", "key"], orient="row")
        joined = asked.join(known, on=["first", "key"], how="left", maintain_order="left")
        by_chance = joined["count"].fill_null(least - 1).to_numpy().astype(np.int64)
        counts, trials = self.tree[pairs, COUNT], self.tree[self.tree[pairs, PARENT], COUNT]
        table = np.column_stack([trials, counts + by_chance, counts])
        log_p = significance.log_p_values(table, 2 * trials.astype(np.int64))
        tried = 2 * np.log(max(1, (self.tree[:, LENGTH] == 1).sum()))
        is_sure = (log_p + tried < significance.FALSE_ALARM) & (counts >= _LEAST_GAIN * by_chance)
        order = np.flatnonzero(is_sure)[np.argsort(log_p[is_sure], kind="stable")]
        return pairs[order], by_chance[order]


def find_sequences(
    events: Events, limits: Limits, min_count: int, max_length: int | None, keep: Kept, most: int
) -> Sequences | None:
    """None as soon as more than `most` have two items or more, or one is too long."""
    # Only a longer pattern can show that one is not closed.
    longest = min(max_length or NEVER, prefix_span.LONGEST + 1) + (keep != "all")
    if (parts := _parts(events, limits, min_count, longest, most, False)) is None:
        return None
    counts = _frequent_counts(events, min_count)
    tree = prefix_tree.grown(2 * np.arange(len(counts)), counts, parts)
    return Sequences(events, limits, min_count, max_length, tree, keep)


def _frequent_counts(events: Events, min_count: int) -> Array:
    counts = events.baskets.counts[events.ranked.code_of]
    return np.asarray(counts[counts >= min_count])


def _parts(
    events: Events, limits: Limits, min_count: int, longest: int, most: int, is_timed: bool
) -> list[Array] | None:
    ranks, width = len(_frequent_counts(events, min_count)), 6 if is_timed else 4
    layout = prefix_span.lay_out(*events.in_order, ranks, astuple(limits))
    ends = layout[2][:, prefix_span.EVENT_END]
    is_plain = limits == Limits() and not is_timed and bool((ends[1:] != ends[:-1]).all())

    def mine(tops: Array, room: Array) -> tuple[int, int]:
        found = room.reshape(-1, width)
        size = prefix_span.mine_under(tops, layout, is_plain, is_timed, min_count, longest, found)
        return size, width * size

    return prefix_tree.in_tasks("Finding sequences", ranks, most, width, mine)
