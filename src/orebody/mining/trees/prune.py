"""Cost-complexity pruning: the smallest subtree that minimizes risk + alpha × leaves."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from orebody.core.kernels import Array
from orebody.mining.trees.routing import route
from orebody.mining.trees.structure import LEAF, Tree
from orebody.models.problem import Problem
from orebody.models.validation import tuning_splits

_ALPHA_STEP = 1.25
_SMALLEST_GAIN = 0.25  # rows' worth of impurity; a split that gains less is never kept
_SMALLEST_SHARE = 0.001  # likewise for an amount, of one row's variance


@dataclass(frozen=True, eq=False)
class Trial:
    """What cross-validation found for each strength of pruning, from the strongest down."""

    leaves: Array
    loss: Array  # the mean squared error on held-out rows, of the probabilities or the amount
    error: Array  # its standard error
    chosen: int


def prune(tree: Tree, risk: Array, alpha: float) -> Tree:
    to_leaf, _ = _best_subtrees(tree, risk, np.array([alpha]), np.zeros((len(tree), 1)))
    return tree.cut(to_leaf[:, 0])


def _best_subtrees(tree: Tree, risk: Array, alphas: Array, extra: Array) -> tuple[Array, Array]:
    """For each alpha: the nodes to make leaves, and `extra`'s columns summed over the leaves."""
    to_leaf, below = np.ones((len(tree), len(alphas)), bool), np.empty(0)
    for level in reversed(tree.levels):
        own = np.empty((level.stop - level.start, len(alphas), 1 + extra.shape[1]))
        own[:, :, 0], own[:, :, 1:] = risk[level, None] + alphas, extra[level, None, :]
        split = np.flatnonzero(tree.feature[level] != LEAF)
        if len(split):
            sums = np.add.reduceat(below, tree.child_span[level][split] - level.stop)
            to_leaf[level][split] = ends = own[split, :, 0] <= sums[:, :, 0] * (1 + 1e-12)
            own[split] = np.where(ends[:, :, None], own[split], sums)
        below = own
    return to_leaf, below[0, :, 1:]


def _alphas(tree: Tree) -> Array:
    """From one that leaves only the root, down to the weakest that is worth trying."""
    risk = tree.impurity()[0]
    smallest = _SMALLEST_SHARE * risk / tree.sizes[0] if tree.is_amount else _SMALLEST_GAIN
    steps = np.log(risk / smallest) / np.log(_ALPHA_STEP) if risk > smallest else 0
    return risk / _ALPHA_STEP ** np.arange(int(steps) + 1)  # type: ignore[no-any-return]


def prune_by_validation(
    tree: Tree, problem: Problem, grow: Callable[[Problem], Tree]
) -> tuple[Tree, Trial | None]:
    """The smallest tree that does within one standard error of the best on held-out rows.

    Classes are judged by their probabilities (the Brier score, whose value on training rows is
    Gini impurity). Counting wrong answers would prune to a stump whenever one class is rare.
    """
    alphas, splits = _alphas(tree), tuning_splits(problem)
    if len(tree) == 1 or not splits:
        return prune(tree, tree.errors(), 0), None
    sums, sizes = np.zeros((len(alphas), 2)), np.zeros(2)
    unit = tree.impurity()[0] / tree.sizes[0]  # so that a loss's square cannot overflow
    for training, test in splits:
        trial = grow(problem.rows(training))
        scaled = alphas * trial.sizes[0] / tree.sizes[0]
        trial, held = prune(trial, trial.impurity(), scaled[-1]), problem.rows(test)
        sums += _best_subtrees(trial, trial.impurity(), scaled, _losses(trial, held, unit))[1]
        weights = held.row_weights()
        sizes += weights.sum(), weights @ weights
    loss = sums[:, 0] / sizes[0]
    error = np.sqrt(np.maximum(sums[:, 1] / sizes[0] - loss**2, 0) * sizes[1]) / sizes[0]
    chosen = int((loss <= loss.min() + error[loss.argmin()] + 1e-12).argmax())
    tree = prune(tree, tree.impurity(), alphas[-1])
    to_leaf, leaves = _best_subtrees(tree, tree.impurity(), alphas, np.ones((len(tree), 1)))
    found = Trial(leaves[:, 0].astype(int), loss * unit, error * unit, chosen)
    return tree.cut(to_leaf[:, chosen]), found


def _losses(tree: Tree, test: Problem, unit: float) -> Array:
    """By node, were it a leaf: the sum of the test rows' losses, and of their squares."""
    nodes = route(tree, test.columns, len(test.outcomes)).node
    outcomes, weights, sums = test.outcomes, test.row_weights(), np.zeros((len(tree), 2))
    squares = (tree.estimates**2).sum(axis=1)
    while len(nodes):
        if tree.is_amount:
            loss = (outcomes - tree.estimates[nodes, 0]) ** 2 / unit
        else:
            loss = (1 - 2 * tree.estimates[nodes, outcomes] + squares[nodes]) / unit
        sums[:, 0] += np.bincount(nodes, weights * loss, len(tree))
        sums[:, 1] += np.bincount(nodes, weights * loss**2, len(tree))
        below = nodes > 0
        nodes, outcomes, weights = tree.parent[nodes[below]], outcomes[below], weights[below]
    return sums


def with_at_most(tree: Tree, leaves: int) -> Tree:
    """Keeps the splits that pruning would give up last, as long as there is room."""
    if len(tree.leaves) <= leaves:
        return tree
    risk, is_leaf = tree.impurity(), np.ones(len(tree), bool)
    weakness = _best_subtrees(tree, risk, _alphas(tree), np.zeros((len(tree), 0)))[0].sum(axis=1)
    queue, room = [(0, 0.0, 0)], leaves - 1
    while queue and room:
        *_, node = heapq.heappop(queue)
        children = tree.children(node)
        if 0 < len(children) <= room + 1:
            is_leaf[node], room = False, room - len(children) + 1
            for child in children:
                heapq.heappush(queue, (weakness[child], -risk[child], child))
    return tree.cut(is_leaf)
