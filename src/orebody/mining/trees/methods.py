"""The five methods: each a split rule and a way to prune, on the one grower."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from orebody.analysis.options import flag
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.words import quoted
from orebody.mining.trees import prune, raising
from orebody.mining.trees.grow import DEEPEST, Limits, grow
from orebody.mining.trees.model import FittedTree
from orebody.mining.trees.split_rules import ByCategory, ChiSquare, GainRatio, SplitRule, TwoWay
from orebody.mining.trees.structure import Tree
from orebody.mining.trees.tallies import ENTROPY, ERRORS, GINI, VARIANCE
from orebody.models.problem import Problem

MethodName = Literal["c45", "cart", "chaid", "id3", "errors"]

NAMES = {"c45": "C4.5", "cart": "CART", "chaid": "CHAID", "id3": "ID3", "errors": "least errors"}
FEWEST_TO_VALIDATE = 50  # rows; with fewer, held-out rows cannot tell good branches from bad
SHORT = 16  # leaves
MOST_LISTED = 60  # categories

_USUAL_MIN_LEAF = 5
_CHAID_DEPTH, _SHORT_DEPTH = 3, 8
_OWNERS = {
    "criterion": "cart",
    "surrogates": "cart",
    "pruning_confidence": "c45",
    "significance": "chaid",
}


@dataclass(frozen=True, eq=False)
class Growth:
    tree: Tree
    problem: Problem  # with only the columns that it was grown from
    trial: prune.Trial | None
    grown_leaves: int
    pruned_leaves: int  # before any limit on the leaves


@dataclass(frozen=True)
class Method:
    """The options as the user gave them. Those left open are settled for each problem."""

    method: MethodName | None = None
    criterion: Literal["gini", "entropy"] | None = None
    max_depth: int | None = None
    max_leaves: int | None = None
    min_leaf: int | None = None
    min_split: int = 2
    cp: float | None = None
    surrogates: int = 0
    pruning_confidence: float | None = None
    significance: float | None = None
    prune: bool = True
    laplace: bool = True

    @property
    def name(self) -> MethodName:
        return self.method or "cart"

    @property
    def is_kept_short(self) -> bool:
        sizes = self.method, self.max_depth, self.max_leaves, self.cp
        return self.prune and all(each is None for each in sizes)

    def validates_size(self, problem: Problem) -> bool:
        is_open = self.name == "cart" and self.prune and self.cp is None
        return is_open and len(problem.outcomes) >= FEWEST_TO_VALIDATE

    def check(self, problem: Problem) -> None:
        for option, owner in _OWNERS.items():
            if getattr(self, option) and self.name != owner:
                raise InputError(f"{flag(option)} is for --method {owner}, not {self.name}.")
        if self.cp is not None and not self.prune:
            raise InputError("--cp says how far to prune, so it cannot go with --no-prune.")
        if problem.goal.is_amount and (self.name not in ("cart", "chaid") or self.criterion):
            asked = f"--criterion {self.criterion}" if self.criterion else NAMES[self.name]
            raise InputError(
                f"{quoted(problem.goal.name)} is an amount, and {asked} is for classes. Use "
                f'--method cart or chaid, or if the values are classes, --kind "{problem.goal.name}'
                '=category".'
            )

    def rule(self, problem: Problem) -> SplitRule:
        usual = VARIANCE if problem.goal.is_amount else GINI
        return {
            "cart": TwoWay(ENTROPY if self.criterion == "entropy" else usual, self.surrogates),
            "c45": GainRatio(),
            "chaid": ChiSquare(usual, self.significance or 0.05),
            "id3": ByCategory(ENTROPY),
            "errors": ByCategory(ERRORS),
        }[self.name]

    def limits(self, problem: Problem) -> Limits:
        is_ample = self.name == "chaid" and problem.size >= FEWEST_TO_VALIDATE
        usual_leaf = _USUAL_MIN_LEAF if is_ample or self.validates_size(problem) else 1
        usual_depth = _CHAID_DEPTH if self.name == "chaid" else DEEPEST
        usual_depth = _SHORT_DEPTH if self.is_kept_short else usual_depth
        most = int(problem.size) + 1
        return Limits(
            usual_depth if self.max_depth is None else self.max_depth,
            min(self.min_leaf or (2 if self.name == "c45" else usual_leaf), most),
            min(self.min_split, most),
            self.cp or 0,
        )

    def tilted(self, problem: Problem) -> tuple[Problem, Array | None]:
        """Each class weighted by the cost of getting it wrong (Ting, 2002), and the way back.

        CHAID's tests of significance hold only for the rows as they are.
        """
        if problem.goal.costs is None or self.name == "chaid":
            return problem, None
        tilt = problem.goal.costs.sum(axis=1)
        tilt *= problem.size / (tilt @ problem.class_sizes)
        return replace(problem, weights=problem.row_weights() * tilt[problem.outcomes]), 1 / tilt

    def grow(self, problem: Problem) -> Growth:
        """Where the size is cross-validated, so is the use of columns with very many values.

        Their rules are long lists, and with so many ways to split they win nodes by chance.
        """
        whole = self._grow(problem)
        narrow = [
            at for at, each in enumerate(problem.features) if len(each.members) <= MOST_LISTED
        ]
        if not (
            whole.trial
            and not problem.are_features_named
            and 0 < len(narrow) < len(problem.features)
        ):
            return whole
        plain = self._grow(problem.only(narrow))
        return plain if plain.trial and not whole.trial.is_clearly_better(plain.trial) else whole

    def _grow(self, given: Problem) -> Growth:
        rule, limits = self.rule(given), self.limits(given)
        problem, units = self.tilted(given)
        tree, trial = grow(problem, rule, limits, units), None
        grown = len(tree.leaves)
        if self.name == "c45":
            tree = raising.collapsed(tree)
        if self.cp is not None:
            tree = prune.prune(tree, tree.errors(), self.cp * tree.errors()[0])
        elif self.validates_size(problem):
            tree, trial = prune.prune_by_validation(
                tree, problem, lambda part: grow(part, rule, limits, units)
            )
        elif self.prune and self.name == "c45":
            tree = raising.pessimistically_pruned(tree, problem, self.pruning_confidence or 0.25)
        elif self.prune and self.name != "chaid":
            tree = prune.prune(tree, tree.errors(), 0)
        pruned = len(tree.leaves)
        tree = prune.with_at_most(tree, SHORT if self.is_kept_short else self.max_leaves or pruned)
        if units is not None:
            tree = replace(tree, totals=np.round(tree.totals * units, 9))
        return Growth(tree, given, trial, grown, pruned)

    def fit(self, problem: Problem) -> FittedTree:
        growth = self.grow(problem)
        return FittedTree.of(growth.tree, growth.problem, self.laplace)
