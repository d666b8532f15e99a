"""CART: grow a full tree of two-way Gini splits, then prune it back."""

from collections.abc import Sequence
from dataclasses import dataclass

from orebody.core.kernels import Array
from orebody.mining.trees.grow import Limits, grow
from orebody.mining.trees.prune import Trial, prune, prune_by_validation
from orebody.mining.trees.structure import Tree
from orebody.models.classifier import Classifier
from orebody.models.problem import Problem

FEWEST_TO_VALIDATE = 50  # rows; with fewer, held-out rows cannot tell good branches from bad


@dataclass(frozen=True)
class Cart:
    limits: Limits
    prunes: bool
    cp: float | None  # None leaves the strength of pruning to cross-validation
    seed: int

    def fit(self, problem: Problem) -> tuple[Tree, Trial | None]:
        tree = grow(problem, self.limits)
        if not self.prunes:
            return tree, None
        if self.cp is None:
            return prune_by_validation(
                tree, problem, lambda part: grow(part, self.limits), self.seed
            )
        errors = tree.errors()
        return prune(tree, errors, self.cp * errors[0]), None

    def fit_and_score(self, training: Problem, test: Problem) -> Array:
        tree, _ = self.fit(training)
        return tree.shares[tree.route(test.columns, len(test.labels))]


@dataclass(frozen=True, eq=False)
class TreeModel(Classifier):
    tree: Tree

    @classmethod
    def of(cls, tree: Tree, problem: Problem) -> "TreeModel":
        tree, used = tree.narrowed()
        return cls(problem.target, problem.classes, [problem.features[at] for at in used], tree)

    def probabilities(self, columns: Sequence[Array], rows: int) -> Array:
        return self.tree.shares[self.tree.route(columns, rows)]

    def __repr__(self) -> str:
        return f"<tree of {len(self.tree.leaves)} leaves that predicts {self.target}>"
