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
    error: Array  # the standard error of its difference from the best
    chosen: int
    row_losses: Array  # at the chosen strength
    weights: Array  # of those rows, adding up to one

    def is_clearly_better(self, other: "Trial") -> bool:
        gains = other.row_losses - self.row_losses
        return bool(self.weights @ gains > _standard_error(gains, self.weights))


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

    The error is that of the difference, row for row. The usual one, of the best tree's own loss,
    is so wide when a few amounts are extreme that nothing but the root is kept.

    Classes are judged by their probabilities (the Brier score, whose value on training rows is
    Gini impurity). Counting wrong answers would prune to a stump whenever one class is rare.
    """
    alphas, splits = _alphas(tree), tuning_splits(problem)
    if len(tree) == 1 or not splits:
        return prune(tree, tree.errors(), 0), None
    folds = []
    for training, test in splits:
        grown = grow(problem.rows(training))
        folds.append(_Fold(grown, alphas * grown.sizes[0] / tree.sizes[0], problem.rows(test)))
    weights = np.concatenate([fold.weights for fold in folds])
    weights /= weights.sum()

    def losses(strength: int) -> Array:
        return np.concatenate([fold.losses(strength) for fold in folds])

    means = np.array([weights @ losses(strength) for strength in range(len(alphas))])
    best = losses(int(means.argmin()))
    errors = np.array([_standard_error(losses(at) - best, weights) for at in range(len(alphas))])
    chosen = int((means <= means.min() + errors + 1e-12 * means[0]).argmax())
    tree = prune(tree, tree.impurity(), alphas[-1])
    to_leaf, leaves = _best_subtrees(tree, tree.impurity(), alphas, np.ones((len(tree), 1)))
    trial = Trial(leaves[:, 0].astype(int), means, errors, chosen, losses(chosen), weights)
    return tree.cut(to_leaf[:, chosen]), trial


def _standard_error(values: Array, weights: Array) -> float:
    return float(np.linalg.norm(weights * (values - weights @ values)))


class _Fold:
    """A tree from some of the rows, and the rest sent down it."""

    def __init__(self, tree: Tree, alphas: Array, held: Problem) -> None:
        self.tree = tree = prune(tree, tree.impurity(), alphas[-1])
        self.outcomes, self.weights = held.outcomes, held.row_weights()
        self.leaves = route(tree, held.columns, len(held.outcomes)).node
        self.squares = (tree.estimates**2).sum(axis=1)
        is_leaf = _best_subtrees(tree, tree.impurity(), alphas, np.zeros((len(tree), 0)))[0].T
        # By strength of pruning: the node that answers for each.
        self.ends = np.tile(np.arange(len(tree)), (len(alphas), 1))
        for level in tree.levels[1:]:
            is_cut_off = is_leaf[:, tree.parent[level]]
            np.copyto(self.ends[:, level], self.ends[:, tree.parent[level]], where=is_cut_off)
            is_leaf[:, level] |= is_cut_off

    def losses(self, strength: int) -> Array:
        nodes, estimates = self.ends[strength].take(self.leaves), self.tree.estimates
        if self.tree.is_amount:
            return np.asarray((self.outcomes - estimates[nodes, 0]) ** 2)
        return np.asarray(1 - 2 * estimates[nodes, self.outcomes] + self.squares[nodes])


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
