"""Cost-complexity pruning: the smallest subtree that minimizes risk + alpha × leaves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from orebody.core.kernels import Array
from orebody.mining.trees.structure import LEAF, Tree
from orebody.models.problem import Problem
from orebody.models.validation import LARGE, stratified_splits

_ALPHA_STEP = 1.25
_SMALLEST_ALPHA = 0.25  # rows' worth of impurity; a split that gains less is never kept


@dataclass(frozen=True, eq=False)
class Trial:
    """What cross-validation found for each strength of pruning, from the strongest down."""

    leaves: Array
    loss: Array  # the mean squared error of the probabilities on held-out rows
    error: Array  # its standard error
    chosen: int


def prune(tree: Tree, risk: Array, alpha: float) -> Tree:
    to_leaf, _ = _best_subtrees(tree, risk, np.array([alpha]), np.zeros((len(tree), 1)))
    return tree.cut(to_leaf[:, 0])


def _best_subtrees(tree: Tree, risk: Array, alphas: Array, extra: Array) -> tuple[Array, Array]:
    """For each alpha: the nodes to make leaves, and `extra`'s columns summed over the leaves."""
    own = np.empty((len(tree), len(alphas), 1 + extra.shape[1]))
    own[:, :, 0] = risk[:, None] + alphas
    own[:, :, 1:] = extra[:, None, :]
    to_leaf = np.ones((len(tree), len(alphas)), bool)
    for upper, lower in zip(tree.levels[-2::-1], tree.levels[::-1], strict=False):
        split = upper.start + np.flatnonzero(tree.feature[upper] != LEAF)
        below = np.add.reduceat(own[lower], tree.child_span[split] - lower.start)
        to_leaf[split] = own[split, :, 0] <= below[:, :, 0] * (1 + 1e-12)
        own[split] = np.where(to_leaf[split, :, None], own[split], below)
    return to_leaf, own[0, :, 1:]


def prune_by_validation(
    tree: Tree, problem: Problem, grow: Callable[[Problem], Tree], seed: int
) -> tuple[Tree, Trial]:
    """The smallest tree that does within one standard error of the best on held-out rows.

    Trees are judged by their probabilities (the Brier score, whose value on training rows is Gini
    impurity). Counting wrong answers would prune to a stump whenever one class is rare.
    """
    rows, risk = len(problem.labels), tree.impurity()
    count = max(1, int(np.log(max(risk[0], 1) / _SMALLEST_ALPHA) / np.log(_ALPHA_STEP)) + 1)
    alphas = risk[0] / _ALPHA_STEP ** np.arange(count)
    sums, tested = np.zeros((count, 2)), 0
    for training, test in stratified_splits(problem.labels, rows <= LARGE, seed):
        scaled = alphas * len(training) / rows
        trial = grow(problem.rows(training))
        trial = prune(trial, trial.impurity(), scaled[-1])
        losses = _held_out_losses(trial, problem.rows(test))
        sums += _best_subtrees(trial, trial.impurity(), scaled, losses)[1]
        tested += len(test)
    loss = sums[:, 0] / tested
    error = np.sqrt(np.maximum(sums[:, 1] / tested - loss**2, 0) / tested)
    chosen = int((loss <= loss.min() + error[loss.argmin()] + 1e-12).argmax())
    tree = prune(tree, risk, alphas[-1])
    to_leaf, leaves = _best_subtrees(tree, tree.impurity(), alphas, np.ones((len(tree), 1)))
    return tree.cut(to_leaf[:, chosen]), Trial(leaves[:, 0].astype(int), loss, error, chosen)


def _held_out_losses(tree: Tree, test: Problem) -> Array:
    """By node, were it a leaf: the sum of the test rows' losses, and of their squares."""
    arrivals = np.zeros(tree.counts.shape)
    np.add.at(arrivals, (tree.route(test.columns, len(test.labels)), test.labels), 1)
    arrivals = tree.summed_up(arrivals)
    loss = 1 - 2 * tree.shares + (tree.shares**2).sum(axis=1, keepdims=True)
    return np.stack([(arrivals * loss).sum(axis=1), (arrivals * loss**2).sum(axis=1)], axis=1)
