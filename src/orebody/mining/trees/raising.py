"""C4.5's pruning (Quinlan, 1993, chapter 4): by pessimistic errors, with subtree raising.

From the leaves up, a node becomes a leaf, or gives its place to its largest branch, if that is
not expected to make more errors. Judging the branch means sending it all the node's cases.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, helper, inlined, kernel
from orebody.mining.trees.routing import Routes, side_by_side, side_of
from orebody.mining.trees.structure import LEAF, Tree
from orebody.mining.trees.tallies import SLIVER, copy
from orebody.models.problem import Problem

_LEEWAY = 0.1  # errors; by so much the smaller tree may be expected to do worse

# Prune a node with its cases; try its largest branch; send cases down on trial; choose.
_ENTER, _TRY, _SEND, _DECIDE = range(4)


class _Work(NamedTuple):
    cells: Array
    labels: Array
    routes: Routes
    roles: Array  # the node whose test and children each now has, or LEAF
    totals: Array
    expected: Array  # errors of each node's subtree, once it is pruned
    confidence: float
    deviate: float


def collapsed(tree: Tree) -> Tree:
    """Without the subtrees that get no more training rows right than a leaf would."""
    errors = tree.errors()
    return tree.cut(tree.summed_up(errors * (tree.feature == LEAF)) >= errors - 1e-3)


def pessimistically_pruned(tree: Tree, problem: Problem, confidence: float) -> Tree:
    (narrow, used), rows = tree.narrowed(), len(problem.outcomes)
    cells = side_by_side([problem.columns[at] for at in used], slice(None), rows)
    roles = np.where(tree.feature == LEAF, LEAF, np.arange(len(tree)))
    totals, deviate = tree.totals.copy(), NormalDist().inv_cdf(1 - confidence)
    labels = problem.outcomes.astype(np.uint16)
    work = _Work(
        cells, labels, Routes.of(narrow), roles, totals, np.zeros(len(tree)), confidence, deviate
    )
    _prune(work, np.ones(rows) if problem.weights is None else problem.weights.copy())
    return Tree(tree.parent, totals, tree.fallback, tree.tests, False).rearranged(roles)


@helper
def _expected_errors(rows: float, errors: float, confidence: float, deviate: float) -> float:
    """The rows times the upper confidence limit of their error rate."""
    if rows <= 0:
        return 0.0
    # The normal approximation is poor below one error, so there the exact limit for none is used.
    counted = max(errors, 1.0)
    if counted + 0.5 >= rows:
        limit = max(rows, counted)
    else:
        rate, square = (counted + 0.5) / rows, deviate * deviate / rows
        spread = deviate * np.sqrt((rate - rate * rate + square / 4) / rows)
        limit = rows * (rate + square / 2 + spread) / (1 + square)
    if errors >= 1:
        return limit
    none = rows * (1 - confidence ** (1 / rows))
    return none + errors * (limit - none)  # type: ignore[no-any-return]


@helper
def _as_leaf(work: _Work, rows: Array, weights: Array, tally: Array) -> float:
    """The errors expected of a leaf with these cases. Their tally is left in `tally`."""
    copy(work.totals[0], 0.0, tally)
    for at in range(len(rows)):
        tally[work.labels[rows[at]]] += weights[at]
    return _expected_of(work, tally)


@helper
def _expected_of(work: _Work, tally: Array) -> float:
    size = largest = 0.0
    for weight in tally:
        size, largest = size + weight, max(largest, weight)
    return _expected_errors(size, size - largest, work.confidence, work.deviate)


@kernel
def _divide(
    work: _Work, role: int, start: int, stop: int, rows: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Writes each branch's cases after `stop`. Returns where they start, and the two lists."""
    routes = work.routes
    test, branches = routes.test_span[role], routes.child_span[role + 1] - routes.child_span[role]
    column, sides = work.cells[routes.feature[test]], np.empty(stop - start, np.int64)
    sizes, counts = np.zeros(branches + 1), np.zeros(branches + 1, np.int64)
    for at in range(start, stop):
        side = side_of(routes, test, column[rows[at]])
        sides[at - start] = side
        sizes[side + 1] += weights[at]
        counts[side + 1] += 1
    known, starts = sizes[1:].sum(), np.full(branches + 1, stop)
    for side in range(branches):
        sizes[side + 1] = sizes[side + 1] / known if known else 1 / branches
        spread = counts[0] if sizes[side + 1] > SLIVER else 0
        starts[side + 1] = starts[side] + counts[side + 1] + spread
        counts[side + 1] = starts[side]
    if starts[-1] > len(rows):
        rows, weights = _longer(rows, stop, 2 * starts[-1]), _longer(weights, stop, 2 * starts[-1])
    for at in range(start, stop):
        side = sides[at - start]
        for to in range(side + 1, side + 2) if side >= 0 else range(1, branches + 1):
            if side >= 0 or sizes[to] > SLIVER:
                rows[counts[to]] = rows[at]
                weights[counts[to]] = weights[at] * (1.0 if side >= 0 else sizes[to])
                counts[to] += 1
    return starts, rows, weights


@inlined
def _longer(values: Array, used: int, length: int) -> Array:
    longer = np.empty(length, values.dtype)
    for at in range(used):
        longer[at] = values[at]
    return longer


@kernel
def _prune(work: _Work, weights: Array) -> None:
    """Each frame is a node, its cases, and the step that it is at."""
    rows, roles, firsts = np.arange(len(weights)), work.roles, work.routes.child_span
    frames, tally = np.empty((2 * len(roles) + 1, 4), np.int64), np.empty(work.totals.shape[1])
    waiting, trial = _push(frames, 0, 0, 0, len(rows), _ENTER), 0.0
    while waiting:
        waiting -= 1
        node, start, stop, task = (
            frames[waiting, 0],
            frames[waiting, 1],
            frames[waiting, 2],
            frames[waiting, 3],
        )
        role = roles[node]
        if task == _ENTER:
            work.expected[node] = _as_leaf(
                work, rows[start:stop], weights[start:stop], work.totals[node]
            )
            if role != LEAF:
                waiting = _push(frames, waiting, node, start, stop, _TRY)
        elif task == _TRY:
            waiting, trial = _push(frames, waiting, node, start, stop, _DECIDE), 0.0
            waiting = _push(frames, waiting, _largest(work, role), start, stop, _SEND)
        elif task == _SEND and role == LEAF:
            trial += _as_leaf(work, rows[start:stop], weights[start:stop], tally)
        elif task == _DECIDE:
            kept = work.expected[firsts[role] : firsts[role + 1]].sum()
            if work.expected[node] <= min(kept, trial) + _LEEWAY + SLIVER:
                roles[node] = LEAF
            elif trial <= kept + _LEEWAY + SLIVER:
                largest = _largest(work, role)
                roles[node], roles[largest] = roles[largest], LEAF
                waiting = _push(frames, waiting, node, start, stop, _ENTER)
            else:
                work.expected[node] = kept
        if task in (_ENTER, _SEND) and role != LEAF:
            # The last branch is taken first, so each list is the topmost while it is worked on.
            starts, rows, weights = _divide(work, role, start, stop, rows, weights)
            for side in range(len(starts) - 1):
                waiting = _push(
                    frames, waiting, firsts[role] + side, starts[side], starts[side + 1], task
                )


@helper
def _push(frames: Array, waiting: int, node: int, start: int, stop: int, task: int) -> int:
    frames[waiting, 0], frames[waiting, 1] = node, start
    frames[waiting, 2], frames[waiting, 3] = stop, task
    return waiting + 1


@helper
def _largest(work: _Work, role: int) -> int:
    largest, most = 0, -1.0
    for child in range(work.routes.child_span[role], work.routes.child_span[role + 1]):
        if work.totals[child].sum() > most - SLIVER:
            largest, most = child, work.totals[child].sum()
    return largest
