"""Itemsets as a column of lists, the commonest first, made without Python."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa

from orebody.core.kernels import Array, kernel, read_only
from orebody.core.pool import run_each, spans
from orebody.mining.patterns.coding import offsets_of
from orebody.mining.patterns.prefix_tree import COUNT, ITEM, LENGTH, PARENT

_SHORT = 40


@dataclass(frozen=True, eq=False)
class Listing:
    items: pl.Series  # each list is sorted
    counts: Array
    places: Array  # where each row of a prefix tree went


def list_itemsets(sets: Array, names: pl.Series) -> Listing:
    """`names` are the items by rank."""
    ranks = len(names)
    # Integers are written as they are. Other items are written as small codes, then looked up.
    is_direct = names.dtype in (pl.Int32, pl.Int64)
    by_name = names.arg_sort()
    symbols = (
        names if is_direct else by_name.arg_sort().cast(pl.UInt8 if ranks <= 256 else pl.UInt32)
    )
    symbol_of = symbols.to_numpy(writable=True)

    # The parts share no branch but their single items, so each can be written by its own thread.
    cuts = {_branch_start(sets, start, ranks) for start, _ in spans(len(sets)) if start > ranks}
    bounds = sorted({0, ranks, *cuts, len(sets)})
    parts = list(pairwise(bounds)) or [(0, 0)]
    highest = int(sets[:ranks, COUNT].max(initial=0))
    tallies = np.array(run_each(lambda part: _tally(sets, *part, highest), parts))
    ends = tallies.transpose(1, 0, 2).reshape(-1, 2).cumsum(axis=0)
    cursors = np.ascontiguousarray(ends.reshape(-1, len(parts), 2).transpose(1, 0, 2)) - tallies

    places, offsets = np.empty(len(sets), np.int32), np.empty(len(sets) + 1, np.int64)
    offsets[-1] = ends[-1, 1]
    flat = np.empty(offsets[-1], symbol_of.dtype)
    for batch in ([0], range(1, len(parts))):  # the single items first: all others copy from them
        run_each(
            lambda at: _spell(
                sets, *parts[at], highest, cursors[at], symbol_of, (places, offsets, flat)
            ),
            batch,
        )

    lists = (
        as_lists(offsets, flat) if is_direct else named_lists(offsets, flat, names.gather(by_name))
    )
    counts = np.repeat(
        np.arange(highest, highest - tallies.shape[1], -1), tallies[:, :, 0].sum(axis=0)
    )
    return Listing(lists, counts, places)


def list_closed(ranks: Array, counts: Array, lengths: Array, names: pl.Series) -> Listing:
    order = pl.Series(counts).arg_sort(descending=True).to_numpy()
    lists = sorted_lists(
        offsets_of(lengths).take(order), offsets_of(lengths.take(order)), ranks, names
    )
    return Listing(lists, counts.take(order).astype(np.int64), order[:0])


def sorted_lists(starts: Array, offsets: Array, ranks: Array, names: pl.Series) -> pl.Series:
    """List `n` has the ranks from `starts[n]` on, by name. Polars takes 15 µs to sort a list."""
    by_name, flat = names.arg_sort(), np.empty(offsets[-1], np.uint32)
    shared = read_only(starts), offsets, ranks, by_name.arg_sort().to_numpy(writable=True), flat
    run_each(lambda span: _sort_each(*span, *shared), spans(len(starts)))
    return named_lists(offsets, flat, names.gather(by_name))


@kernel
def _sort_each(
    first: int,
    stop: int,
    starts: Array,
    offsets: Array,
    ranks: Array,
    symbol_of: Array,
    flat: Array,
) -> None:
    for row in range(first, stop):
        own, length = np.uint64(offsets[row]), np.uint64(offsets[row + 1] - offsets[row])
        for size in range(length):
            symbol = symbol_of[np.uint32(ranks[np.uint64(starts[row]) + size])]
            for at in range(size if length <= _SHORT else np.uint64(0)):
                other = flat[own + at]
                flat[own + at], symbol = min(other, symbol), max(other, symbol)
            flat[own + size] = symbol
        if length > _SHORT:
            flat[own : own + length].sort()


def as_lists(offsets: Array, flat: Array | pl.Series) -> pl.Series:
    items = (
        flat.to_arrow(compat_level=pl.CompatLevel.newest()) if isinstance(flat, pl.Series) else flat
    )
    return pl.Series(pa.LargeListArray.from_arrays(offsets, items))


def named_lists(offsets: Array, codes: Array, names: pl.Series) -> pl.Series:
    def part(span: tuple[int, int]) -> pl.Series:
        own = offsets[span[0] : span[1] + 1]
        return as_lists(own - own[0], names.gather(codes[own[0] : own[-1]]))

    return pl.concat(run_each(part, spans(len(offsets) - 1)))


@kernel
def _branch_start(sets: Array, row: int, ranks: int) -> int:
    """The first row from here on at which the itemsets under one single item begin."""
    while row < len(sets) and not (
        sets[row, PARENT] < ranks and sets[row, PARENT] != sets[row - 1, PARENT]
    ):
        row += 1
    return row


@kernel
def _tally(sets: Array, start: int, stop: int, highest: int) -> Array:
    """For each count, from the highest down: how many itemsets have it, and their items in all."""
    tally = np.zeros((highest + 1, 2), np.int64)
    for row in range(np.uint64(start), np.uint64(stop)):
        rarity = np.uint64(highest - sets[row, COUNT])
        tally[rarity, 0] += 1
        tally[rarity, 1] += sets[row, LENGTH]
    return tally


@kernel
def _spell(
    sets: Array,
    start: int,
    stop: int,
    highest: int,
    cursors: Array,
    symbol_of: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """A counting sort that writes each itemset as it places it: its parent's items and one more."""
    places, offsets, flat = out
    for row in range(np.uint64(start), np.uint64(stop)):
        rarity, inherited = np.uint64(highest - sets[row, COUNT]), np.uint64(sets[row, LENGTH] - 1)
        place, own = np.uint64(cursors[rarity, 0]), np.uint64(cursors[rarity, 1])
        cursors[rarity, 0] += 1
        cursors[rarity, 1] += sets[row, LENGTH]
        places[row], offsets[place] = place, own
        symbol = symbol_of[np.uint64(sets[row, ITEM])]
        parent = np.uint64(offsets[places[sets[row, PARENT]]] if inherited else 0)
        for at in range(inherited):
            other = flat[parent + at]
            flat[own + at], symbol = min(other, symbol), max(other, symbol)
        flat[own + inherited] = symbol
