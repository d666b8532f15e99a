"""Carrying out a level's splits: each case's branch, the children's tallies, and their lists.

A `branch` array goes by case, and has -1 for one that is not placed. `firsts[node]` is the number
of a node's first child among the level's children.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from orebody.core.kernels import Array, kernel, read_only
from orebody.mining.trees.categories import Column
from orebody.mining.trees.entries import dealt, partition
from orebody.mining.trees.scans import value_at
from orebody.mining.trees.tallies import SLIVER, Level, add_case


class Move(Protocol):
    def sorted_list(self, entries: Array) -> Array:
        """A number column's entries for the children."""

    def column(self, values: Array) -> Array:
        """Values by case, for the children's cases."""


@dataclass(frozen=True, eq=False)
class Halving:
    """Two-way splits in which cases keep their numbers, so that lists are parted in place."""

    shift: int
    spans: Array
    goes_right: Array

    @classmethod
    def of(cls, shift: int, spans: Array, branch: Array) -> "Halving":
        bits = np.packbits(branch > 0, bitorder="little")
        return cls(shift, spans, np.append(bits, np.zeros(-len(bits) % 8, np.uint8)).view("<u8"))

    def sorted_list(self, entries: Array) -> Array:
        partition(entries, self.shift, self.spans, self.goes_right)
        return entries

    def column(self, values: Array) -> Array:
        return values


@dataclass(frozen=True, eq=False)
class Dealing:
    """Any splits. The chosen children get new cases, numbered in order, and the rest get none."""

    shift: int
    spans: Array
    starts: Array
    plan: tuple[Array, ...]
    sources: Array  # the case that each new one comes from
    parts: Array  # how much of it
    entries: Array

    @classmethod
    def of(
        cls, entries: Array, level: Level, branch: Array, children: "Children", chosen: Array
    ) -> "Dealing":
        starts = np.concatenate([[0], children.cases[chosen].cumsum()])
        place = np.full(len(children.cases), len(chosen))
        place[chosen] = np.arange(len(chosen))
        nodes = np.unique(children.parents[chosen])
        family = nodes, children.firsts, children.portions, place
        plan, *new = _plan(entries, level, branch, family, starts)
        return cls(level.shift, level.spans[nodes], starts, plan, *new)

    def sorted_list(self, entries: Array) -> Array:
        return dealt(entries, self.shift, self.spans, self.starts, self.plan)

    def column(self, values: Array) -> Array:
        return read_only(values.take(self.sources)) if len(values) else values


@dataclass(frozen=True, eq=False)
class Children:
    firsts: Array
    parents: Array  # by their place in the level
    tallies: Array
    means: Array
    portions: Array  # of the parent's placed rows
    cases: Array

    @classmethod
    def of(cls, entries: Array, level: Level, branch: Array, counts: Array) -> "Children":
        """`counts` are each node's branches. Cases that are not placed are spread over them."""
        firsts = np.concatenate([[0], counts.cumsum()])
        parents = np.repeat(np.arange(len(counts)), counts)
        means = level.means[parents]
        tallies, cases, loose = _tally(entries, level._replace(means=means), branch, firsts)
        if len(level.amounts):  # again about their own means, where squares lose no digits
            means = means + tallies[:, 1] / tallies[:, 0]
            tallies = _tally(entries, level._replace(means=means), branch, firsts)[0]
        rows = tallies @ level.units
        portions = rows / np.bincount(parents, rows)[parents]
        if loose.any():
            portions[portions <= SLIVER] = 0
            placed = np.add.reduceat(tallies, firsts[:-1][counts > 0])
            rest = level.tallies[counts > 0] - placed
            rest[(rest < 1e-12 * placed) | (loose[counts > 0, None] == 0)] = 0
            tallies += np.repeat(rest, counts[counts > 0], axis=0) * portions[:, None]
            cases += loose[parents] * (portions > 0)
        return cls(firsts, parents, tallies, means, portions, cases)


@kernel
def place_numbers(
    values: Array, in_order: Array, shift: int, runs: tuple[Array, ...], branch: Array
) -> None:
    """Applies one column's tests to the cases that are not yet placed, a range at a time."""
    spans, starts, keys, sides = runs
    for test in range(len(spans)):
        stretch, start = in_order[spans[test, 0] : spans[test, 1]], 0
        for key in range(starts[test], starts[test + 1]):
            stop, high = start, len(stretch)
            while stop < high:
                middle = (stop + high) // 2
                if value_at(values, stretch, shift, middle) <= keys[key] or np.isnan(keys[key]):
                    stop = middle + 1
                else:
                    high = middle
            side = sides[key]
            for entry in stretch[start:stop]:
                case = np.uint64(entry) >> np.uint64(shift)
                branch[case] = side if branch[case] < 0 else branch[case]
            start = stop


@kernel
def place_categories(column: Column, shift: int, runs: tuple[Array, ...], branch: Array) -> None:
    spans, starts, keys, sides = runs
    codes, side_of = column.codes, np.full(column.kinds, -1, np.int32)
    for test in range(len(spans)):
        for key in range(starts[test], starts[test + 1]):
            side_of[int(keys[key])] = sides[key]
        for entry in column.entries[spans[test, 0] : spans[test, 1]]:
            case = np.uint64(entry) >> np.uint64(shift)
            branch[case] = side_of[codes[case]] if branch[case] < 0 else branch[case]
        for key in range(starts[test], starts[test + 1]):
            side_of[int(keys[key])] = -1


@kernel
def _tally(
    entries: Array, level: Level, branch: Array, firsts: Array
) -> tuple[Array, Array, Array]:
    """The children's tallies and counts of placed cases, and each node's count of the others."""
    width, mask = level.tallies.shape[1], np.uint64((1 << level.shift) - 1)
    cells, counts = np.zeros(firsts[-1] * width), np.zeros(firsts[-1] * width, np.int64)
    loose = np.zeros(len(level.spans), np.int64)
    is_plain = not len(level.weights) and not len(level.amounts)
    for node in range(len(loose)):
        first = firsts[node]
        if first == firsts[node + 1]:
            continue
        for at in range(np.uint64(level.spans[node, 0]), np.uint64(level.spans[node, 1])):
            entry = np.uint64(entries[at])
            side = branch[entry >> np.uint64(level.shift)]
            if side < 0:
                loose[node] += 1
                continue
            start = np.uint64((first + side) * width)
            counts[start + (entry & mask)] += 1
            if not is_plain:
                add_case(level, first + side, entry, 1.0, cells, start)
    cases = np.zeros(firsts[-1], np.int64)
    for cell in range(len(cells)):
        cases[cell // width] += counts[cell]
        cells[cell] = counts[cell] if is_plain else cells[cell]
    return cells.reshape(firsts[-1], width), cases, loose


@kernel
def _plan(
    entries: Array, level: Level, branch: Array, family: tuple[Array, ...], starts: Array
) -> tuple[tuple[Array, ...], Array, Array, Array]:
    """The plan that `dealt` takes, and by new case: its source, its part of that, its entry."""
    nodes, firsts, portions, place = family
    dropped, total, mask = len(starts) - 1, starts[-1], (1 << level.shift) - 1
    child_of, renamed = np.empty(len(entries), np.int32), np.zeros(len(entries), entries.dtype)
    copy_child, copy_entry = np.empty(total, np.uint32), np.empty(total, entries.dtype)
    sources, parts, new = np.empty(total, np.intp), np.ones(total), np.empty(total, entries.dtype)
    places, copies = starts.copy(), 0
    for node in nodes:
        for case in range(level.spans[node, 0], level.spans[node, 1]):
            first, stop, is_loose = firsts[node], firsts[node + 1], branch[case] < 0
            if not is_loose:
                first, stop = first + branch[case], first + branch[case] + 1
            child_of[case], before = dropped, copies
            for child in range(first, stop):
                to = place[child]
                if to == dropped or (is_loose and not portions[child]):
                    continue
                at = places[to]
                places[to], sources[at] = at + 1, case
                new[at] = at << level.shift | np.int64(entries[case]) & mask
                if is_loose:
                    parts[at], copy_child[copies], copy_entry[copies] = portions[child], to, new[at]
                    copies += 1
                    child_of[case], renamed[case] = before - copies, before
                else:
                    child_of[case], renamed[case] = to, new[at]
    return (child_of, renamed, copy_child, copy_entry), sources, parts, new
