"""Sending rows down a finished tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, helper, kernel
from orebody.core.pool import run_each
from orebody.mining.trees.structure import SPREAD, Tree

_BATCH_CELLS = 1 << 18


class Routes(NamedTuple):
    """What a kernel needs of a tree."""

    child_span: Array
    test_span: Array
    fallback: Array
    portions: Array
    feature: Array
    by_category: Array
    starts: Array
    keys: Array
    sides: Array

    @classmethod
    def of(cls, tree: Tree) -> "Routes":
        tests = tree.tests
        nodes = tree.child_span, tree.test_span, tree.fallback, tree.portions
        return cls(*nodes, tests.feature, tests.by_category, tests.starts, tests.keys, tests.sides)


class Arrivals(NamedTuple):
    node: Array  # where each row ends, or where it must be spread
    doubt: Array  # the first node whose own split could not place it, or -1
    spread: Array  # the rows that were spread
    blended: Array  # for each of those, the mean of its leaves' values by its part in each


def side_by_side(columns: Sequence[Array], rows: slice, count: int) -> Array:
    values = np.empty((len(columns), count))
    for at, column in enumerate(columns):
        values[at] = column[rows]
    return values


def route(tree: Tree, columns: Sequence[Array], rows: int, values: Array | None = None) -> Arrivals:
    """`values`, a row for each node, are blended for the rows that are spread."""
    routes, size = Routes.of(tree), max(1024, _BATCH_CELLS // max(1, len(columns)))
    ends, doubts = np.empty(rows, np.int64), np.empty(rows, np.int64)
    spreads = (tree.fallback == SPREAD) & (np.diff(tree.test_span) > 0)
    given = np.ascontiguousarray(tree.estimates if values is None else values)

    def send(start: int) -> Array:
        part = slice(start, start + size)
        cells = side_by_side(columns, part, len(ends[part]))
        _descend(cells, routes, ends[part], doubts[part])
        halted = np.flatnonzero(spreads[ends[part]])
        return _blend(cells, routes, halted, ends[part], given) if len(halted) else given[:0]

    blended = np.concatenate([given[:0], *run_each(send, range(0, rows, size))])
    return Arrivals(ends, doubts, np.flatnonzero(spreads[ends]), blended)


@helper
def side_of(routes: Routes, test: int, value: float) -> int:
    """The branch that one test gives a value, or -1."""
    low, high = routes.starts[test], routes.starts[test + 1] - 1
    if np.isnan(value):
        return routes.sides[high] if np.isnan(routes.keys[high]) else -1
    if routes.by_category[test] and low + value <= high and routes.keys[low + int(value)] == value:
        return routes.sides[low + int(value)]  # type: ignore[no-any-return]
    while low < high:
        middle = (low + high) >> 1
        is_below = routes.keys[middle] < value
        low, high = middle + 1 if is_below else low, high if is_below else middle
    return -1 if routes.by_category[test] and routes.keys[low] != value else routes.sides[low]


@kernel
def _descend(cells: Array, routes: Routes, ends: Array, doubts: Array) -> None:
    for row in range(len(ends)):
        node, doubt = 0, -1
        while routes.test_span[node] < routes.test_span[node + 1]:
            side = -1
            for test in range(routes.test_span[node], routes.test_span[node + 1]):
                side = side_of(routes, test, cells[routes.feature[test], row])
                if side >= 0:
                    break
                doubt = node if doubt < 0 else doubt
            side = routes.fallback[node] if side < 0 else side
            if side < 0:
                break
            node = routes.child_span[node] + side
        ends[row], doubts[row] = node, doubt


@kernel
def _blend(cells: Array, routes: Routes, rows: Array, starts: Array, values: Array) -> Array:
    blended = np.zeros((len(rows), values.shape[1]))
    nodes, parts = np.empty(len(values), np.int64), np.empty(len(values))
    for at, row in enumerate(rows):
        nodes[0], parts[0], waiting = starts[row], 1.0, 1
        while waiting:
            waiting -= 1
            node, part = nodes[waiting], parts[waiting]
            first, stop = routes.child_span[node], routes.child_span[node + 1]
            if first == stop:
                for column in range(values.shape[1]):
                    blended[at, column] += part * values[node, column]
                continue
            test = routes.test_span[node]
            side = side_of(routes, test, cells[routes.feature[test], row])
            for child in range(first, stop) if side < 0 else range(first + side, first + side + 1):
                nodes[waiting] = child
                parts[waiting] = part * routes.portions[child] if side < 0 else part
                waiting += parts[waiting] > 0
    return blended
