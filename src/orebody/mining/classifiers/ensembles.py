"""Many trees added up: the random forest, and gradient boosting."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from orebody.core.kernels import kernel, read_only
from orebody.core.pool import run_each, threads
from orebody.core.words import counted
from orebody.mining.classifiers.core import Core
from orebody.mining.classifiers.settings import Settings
from orebody.mining.classifiers.tuning import FEWEST_TO_STOP, Rows, Tuning, best_of
from orebody.models.estimates import softmax
from orebody.models.goal import Array
from orebody.models.solvers import openmp_threads
from orebody.models.storable import Indexes, Matrix, Vector

USUAL_TREES, MOST_DRAWN = 100, 100_000  # in a forest, and the rows that each learns from

_LEAF_SIZES, _TRIAL_TREES, _MOST_TUNED, _FEWEST_TUNED = (12, 4, 1), 25, 5000, 200
_MOST_LEAVES, _FEWEST_LEAVES = 20_000, 2000  # of a tree; each holds a share of every class
_LEAF_COUNTS, _MOST_ROUNDS, _UNCHECKED_ROUNDS, _PATIENCE = (5, 31), 500, 50, 12
_MANY_ROWS = 20_000


class Ensemble(Core):
    """A link is a split's place, or if negative, the complement of a leaf's."""

    kind: Literal["forest", "boost"]
    roots: Indexes  # links
    starts: Indexes  # of each tree, the first output that its leaves add to
    columns: Indexes  # of each split; a row goes left if it is at most the threshold there
    thresholds: Vector
    children: Indexes  # links, left and right by turns
    leaves: Matrix
    base: Vector

    def estimates(self, matrix: Array) -> Array:
        sums = np.tile(self.base, (len(matrix), 1))
        parts = self.roots, self.starts, self.columns, self.thresholds, self.children, self.leaves
        _add_leaves(sums, matrix.astype(np.float32, order="C"), *map(read_only, parts))
        if self.kind == "forest":
            return np.asarray(sums / len(self.roots))
        return sums if len(self.base) == 1 else softmax(sums)

    def describe(self) -> str:
        name = "random forest" if self.kind == "forest" else "gradient-boosted sum"
        return f"{name} of {counted(len(self.roots), 'tree')}"

    def fits(self, width: int, outputs: int) -> bool:
        splits, links = len(self.columns), np.append(self.roots, self.children)
        sizes = len(self.thresholds), len(self.children), len(self.starts), len(self.base)
        if not len(self.roots) or sizes != (splits, 2 * splits, len(self.roots), outputs):
            return False
        return bool(
            ((-len(self.leaves) <= links) & (links < splits)).all()
            and ((self.children < 0) | (self.children > np.arange(2 * splits) // 2)).all()
            and ((self.columns >= 0) & (self.columns < width)).all()
            and ((self.starts >= 0) & (self.starts <= outputs - self.leaves.shape[1])).all()
        )


@kernel
def _add_leaves(
    sums: Array,
    matrix: Array,
    roots: Array,
    starts: Array,
    columns: Array,
    thresholds: Array,
    children: Array,
    leaves: Array,
) -> None:
    """Rows go down a tree in small parties, so that one's wait for memory hides another's."""
    links = np.empty(16, np.int32)
    for tree in range(len(roots)):
        for first in range(0, len(matrix), len(links)):
            count = min(len(links), len(matrix) - first)
            links[:] = roots[tree]
            is_moving = roots[tree] >= 0
            while is_moving:
                is_moving = False
                for at in range(count):
                    link = links[at]
                    split = np.uint64(max(link, 0))
                    is_right = matrix[first + at, np.uint64(columns[split])] > thresholds[split]
                    below = children[split + split + np.uint64(is_right)]
                    links[at] = below if link >= 0 else link
                    is_moving |= links[at] >= 0
            for at in range(count):
                for output in range(leaves.shape[1]):
                    sums[first + at, starts[tree] + output] += leaves[~links[at], output]


class _Nodes(NamedTuple):
    """One of scikit-learn's trees, where each node comes after its parent."""

    is_leaf: Array
    columns: Array
    thresholds: Array
    children: Array  # by node, left and right
    values: Array  # by node and output
    start: int = 0


def _joined(kind: Any, trees: Iterable[_Nodes], base: Array) -> Ensemble:
    parts, splits, leaves = [], 0, 0
    for tree in trees:
        is_split = ~tree.is_leaf
        links = np.where(is_split, splits + is_split.cumsum() - 1, -leaves - tree.is_leaf.cumsum())
        parts.append(
            {
                "roots": links[:1],
                "starts": [tree.start],
                "columns": tree.columns[is_split],
                "thresholds": tree.thresholds[is_split],
                "children": links[tree.children[is_split]].ravel(),
                "leaves": tree.values[tree.is_leaf],
            }
        )
        splits, leaves = splits + is_split.sum(), leaves + tree.is_leaf.sum()
    whole = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
    return Ensemble(kind=kind, base=base, **whole)


def random_forest(rows: Rows, settings: Settings) -> tuple[Core, Tuning | None]:
    def estimates(part: Rows, held: Array) -> Iterator[Array]:
        return (_forest(part, _TRIAL_TREES, size).estimates(held) for size in _LEAF_SIZES)

    checks = rows.checks(_MOST_TUNED, is_single=True) if len(rows) >= _FEWEST_TUNED else []
    tuning, _ = best_of(checks, "fewest rows in a leaf", _LEAF_SIZES, estimates)
    return _forest(rows, settings.trees or USUAL_TREES, int(tuning.chosen) if tuning else 1), tuning


def _forest(rows: Rows, count: int, leaf_size: int) -> Ensemble:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    matrix, drawn = rows.matrix.astype(np.float32, order="F"), min(len(rows), MOST_DRAWN)
    most_leaves = max(_MOST_LEAVES // max(rows.outputs // 4, 1), _FEWEST_LEAVES)
    shares = None if rows.problem.weights is None else rows.weights / rows.weights.sum()

    def grow(at: int) -> _Nodes:
        random = np.random.default_rng([rows.seed, at])
        times = np.bincount(random.choice(len(rows), drawn, p=shares), minlength=len(rows))
        tree = (DecisionTreeRegressor if rows.is_amount else DecisionTreeClassifier)(
            max_features=0.5 if rows.is_amount else "sqrt",
            min_samples_leaf=leaf_size,
            max_leaf_nodes=most_leaves if drawn > most_leaves * leaf_size else None,
            random_state=int(random.integers(2**31)),
        )
        found = tree.fit(matrix, rows.outcomes, times.astype(float), check_input=False).tree_
        children = np.column_stack([found.children_left, found.children_right])
        return _Nodes(
            children[:, 0] < 0, found.feature, found.threshold, children, found.value[:, 0]
        )

    trees = run_each(grow, range(count), matrix.size > 20_000)
    return _joined("forest", trees, np.zeros(rows.outputs))


def gradient_boosting(rows: Rows, settings: Settings) -> tuple[Core, Tuning | None]:
    """A held-out part chooses the size of the trees and their number. If the rows are few enough
    for that part to be missed, it then learns again from them all."""
    checks = rows.checks(is_single=True) if len(rows) >= FEWEST_TO_STOP else []
    if not checks:
        rounds = settings.trees or _UNCHECKED_ROUNDS
        return _ensemble_of(_booster(rows, _LEAF_COUNTS[0], rounds), rows, rounds), None
    is_large = len(rows) > _MANY_ROWS
    tried = [
        _booster(
            checks[0][0], leaves, settings.trees or _MOST_ROUNDS, checks[0][1], not settings.trees
        )
        for leaves in _LEAF_COUNTS[is_large:]
    ]
    best = max(tried, key=lambda each: each.validation_score_[-1 if settings.trees else 1 :].max())
    rounds = settings.trees or 1 + int(best.validation_score_[1:].argmax())
    tuning = Tuning(
        setting="rounds",
        values=np.arange(len(best.validation_score_)),
        losses=-best.validation_score_,
        own_losses=-best.train_score_,
        chosen=rounds,
    )
    if not is_large:
        best = _booster(rows, best.max_leaf_nodes, rounds)
    return _ensemble_of(best, rows, rounds), tuning


def _booster(
    rows: Rows, leaves: int, rounds: int, held: Rows | None = None, may_stop: bool = True
) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    booster = (HistGradientBoostingRegressor if rows.is_amount else HistGradientBoostingClassifier)(
        max_iter=rounds,
        max_leaf_nodes=leaves,
        min_samples_leaf=int(np.clip(len(rows) // 30, 1, 20)),
        l2_regularization=1,
        early_stopping=held is not None,
        n_iter_no_change=_PATIENCE if may_stop else rounds + 1,
        tol=1e-5,
        random_state=rows.seed,
    )

    def given(part: Rows) -> Sequence[Any]:
        weights = None if part.problem.weights is None else part.weights
        return part.matrix.astype(np.float32), part.outcomes, weights

    check = (
        dict(zip(("X_val", "y_val", "sample_weight_val"), given(held), strict=True)) if held else {}
    )
    with openmp_threads(threads() if len(rows) > _MANY_ROWS else 1):
        return booster.fit(*given(rows), **check)


def _ensemble_of(booster: Any, rows: Rows, rounds: int) -> Ensemble:
    """scikit-learn has no public way to these trees. A test holds them to its own answers."""
    skipped = int(rows.outputs == 2)  # of two classes, only the second has trees
    trees = (
        _Nodes(
            nodes["is_leaf"].astype(bool),
            nodes["feature_idx"],
            nodes["num_threshold"],
            np.column_stack([nodes["left"], nodes["right"]]),
            nodes["value"][:, None],
            skipped + output,
        )
        for each_round in booster._predictors[:rounds]
        for output, nodes in enumerate(each.nodes for each in each_round)
    )
    return _joined("boost", trees, np.append([0.0] * skipped, booster._baseline_prediction))
