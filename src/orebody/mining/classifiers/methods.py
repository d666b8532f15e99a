"""Every method by name, from the simplest to read to the most opaque, and what each costs."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from math import log2
from typing import Literal, NamedTuple

from orebody.analysis.options import flag
from orebody.core.errors import InputError
from orebody.core.words import listing, quoted
from orebody.mining.classifiers import (
    breeding,
    ensembles,
    kernel_sums,
    layers,
    neighbors,
    selecting,
)
from orebody.mining.classifiers.bayes import NaiveBayes
from orebody.mining.classifiers.matrix import Footing, width_of
from orebody.mining.classifiers.model import Learn, OnMatrix
from orebody.mining.classifiers.settings import Settings
from orebody.mining.regression.formula import Shape
from orebody.mining.regression.method import Regression
from orebody.mining.trees import methods as trees
from orebody.models.fitted import Fitted
from orebody.models.problem import Problem

MethodName = Literal[
    "baseline", "genetic", "cart", "chaid", "c45", "linear", "logistic",
    "bayes", "knn", "pnn", "rbf", "svm", "mlp", "forest", "boost",
]  # fmt: skip

# The other methods slow down steeply with their columns, so they take only the most telling terms.
_WITH_ALL_TERMS, _FEW_TERMS = ("bayes", "svm"), 100
_SELECTING_SECONDS, _MOST_GENERATIONS = 10, 25


class Size(NamedTuple):
    rows: int
    columns: int
    width: int  # the columns as numbers
    outputs: int
    terms: int = 0  # of the columns, those that are words of a text

    @classmethod
    def of(cls, problem: Problem) -> "Size":
        outputs = max(len(problem.goal.classes), 1)
        terms = sum(bool(each.term) for each in problem.features)
        return cls(len(problem.outcomes), len(problem.features), width_of(problem), outputs, terms)


class Method(NamedTuple):
    title: str
    fit: Callable[[Problem, Settings], Fitted]
    # Of one core, to learn, and to answer a quarter as many rows. Checked against timings on
    # tables of 300 to 200,000 rows; the clock itself would make results unrepeatable.
    seconds: Callable[[Size, Settings], float]
    takes: Literal["classes", "amounts", "either"] = "either"
    options: tuple[str, ...] = ()


def _on_matrix(learn: Learn, is_of_trees: bool = False) -> Callable[[Problem, Settings], Fitted]:
    def fit(problem: Problem, settings: Settings) -> Fitted:
        scale: Footing = "robust" if is_of_trees else settings.scale or "standard"
        return OnMatrix.of(problem, learn, settings, scale)

    return fit


def _tree(name: trees.MethodName) -> Callable[[Problem, Settings], Fitted]:
    return lambda problem, settings: trees.Method(name, laplace=settings.laplace).fit(problem)


def _baseline(problem: Problem, _: Settings) -> Fitted:
    return Regression().fit(problem.only([]))


def _ridge(problem: Problem, _: Settings) -> Fitted:
    return Regression(Shape(), "ridge").fit(problem)


def _tree_seconds(size: Size, _: Settings) -> float:
    return 0.02 + 1e-6 * size.rows * size.columns * (1 + size.outputs / 10)


def _ridge_seconds(size: Size, _: Settings) -> float:
    count = (size.width + 1) * max(size.outputs - 1, 1)
    if size.outputs == 1:
        return 0.03 + 1e-7 * size.rows * count + 2e-8 * count**3
    passes = 250 if size.rows <= 50_000 else 80
    return 0.05 + passes * (size.rows * (count + 20) * (2e-9 + 2e-11 * count) + 1e-10 * count**3)


def _pair_seconds(each: float) -> Callable[[Size, Settings], float]:
    return lambda size, _: 0.02 + 3e-5 * size.rows + each * size.rows**2 * (1 + size.width / 30)


def _machine_seconds(size: Size, settings: Settings) -> float:
    if settings.kernel == "linear" and size.rows > kernel_sums.MOST_EXACT:
        return 0.1 + 2e-7 * size.rows * size.width * size.outputs
    return 0.03 + 1.8e-8 * (size.rows**2 + 3 * min(size.rows, 2000) ** 2) * (1 + size.width / 20)


def _basis_seconds(size: Size, settings: Settings) -> float:
    units = kernel_sums.units_for(size.rows, settings)
    return 0.08 + 1e-7 * (size.rows + 4 * min(size.rows, 2500)) * units * (1 + units / 200)


def _network_seconds(size: Size, settings: Settings) -> float:
    sizes = [size.width, *layers.hidden_sizes(size.rows, settings), size.outputs]
    weights = sum(a * b for a, b in pairwise(sizes))
    return 0.3 + min(layers.epochs_for(size.rows), 50) * size.rows * (1e-6 + 3e-10 * weights)


def _forest_seconds(size: Size, settings: Settings) -> float:
    tried = size.width / 2 if size.outputs == 1 else size.width**0.5 * (1 + size.outputs / 30)

    def tree(rows: int) -> float:
        return 7e-4 + 5e-8 * rows * log2(rows + 1) * tried

    count = settings.trees or ensembles.USUAL_TREES
    return count * tree(min(size.rows, ensembles.MOST_DRAWN)) + 75 * tree(min(size.rows, 4000))


def _boost_seconds(size: Size, settings: Settings) -> float:
    count = (settings.trees or 200) * (size.outputs if size.outputs > 2 else 1)
    return count * (1e-3 + 4e-5 * size.width + size.rows * (6e-8 + 6e-9 * size.width))


def _breeding_seconds(size: Size, settings: Settings) -> float:
    words = min(size.rows, breeding.MOST_JUDGED) / 64 + 5 * size.outputs
    return (settings.max_rules or breeding.USUAL_RULES) * (0.03 + 4e-4 * words) + 1e-7 * size.rows


METHODS: dict[MethodName, Method] = {
    "baseline": Method("the baseline", _baseline, lambda size, _: 2e-7 * size.rows * size.outputs),
    "genetic": Method(
        "a rule list", breeding.evolved_rules, _breeding_seconds, "classes", ("max_rules",)
    ),
    "cart": Method("a CART tree", _tree("cart"), _tree_seconds, options=("laplace",)),
    "chaid": Method("a CHAID tree", _tree("chaid"), _tree_seconds, options=("laplace",)),
    "c45": Method("a C4.5 tree", _tree("c45"), _tree_seconds, "classes", ("laplace",)),
    "linear": Method("linear regression", _ridge, _ridge_seconds, "amounts"),
    "logistic": Method("logistic regression", _ridge, _ridge_seconds, "classes"),
    "bayes": Method(
        "naive Bayes",
        lambda problem, settings: NaiveBayes.of(problem, settings.laplace),
        lambda size, _: 0.003 + 2e-8 * size.rows * size.columns * (2 + size.outputs),
        "classes",
        ("laplace",),
    ),
    "knn": Method(
        "nearest neighbors",
        _on_matrix(neighbors.nearest_neighbors),
        _pair_seconds(1e-9),
        options=("scale", "neighbors"),
    ),
    "pnn": Method(
        "a probabilistic network",
        _on_matrix(neighbors.probabilistic_network),
        _pair_seconds(2e-9),
        options=("scale", "bandwidth"),
    ),
    "rbf": Method(
        "a radial-basis network",
        _on_matrix(kernel_sums.radial_bases),
        _basis_seconds,
        options=("scale", "bandwidth", "hidden"),
    ),
    "svm": Method(
        "a support vector machine",
        _on_matrix(kernel_sums.support_vectors),
        _machine_seconds,
        options=("scale", "kernel", "margin_cost", "bandwidth"),
    ),
    "mlp": Method(
        "a neural network",
        _on_matrix(layers.perceptron),
        _network_seconds,
        options=("scale", "hidden"),
    ),
    "forest": Method(
        "a random forest",
        _on_matrix(ensembles.random_forest, True),
        _forest_seconds,
        options=("trees",),
    ),
    "boost": Method(
        "gradient boosting",
        _on_matrix(ensembles.gradient_boosting, True),
        _boost_seconds,
        options=("trees",),
    ),
}


def suits(name: MethodName, problem: Problem) -> bool:
    return METHODS[name].takes != ("classes" if problem.goal.is_amount else "amounts")


@dataclass(frozen=True)
class Learner:
    name: MethodName
    settings: Settings = field(default_factory=Settings)
    select: Literal["genetic"] | None = None
    sample: int | None = None  # the most rows to learn from

    @property
    def method(self) -> Method:
        return METHODS[self.name]

    def check(self, problem: Problem) -> None:
        for option in fields(Settings):
            is_given = (getattr(self.settings, option.name) or None) != (option.default or None)
            if is_given and option.name not in self.method.options:
                owners = [name for name, each in METHODS.items() if option.name in each.options]
                raise InputError(
                    f"{flag(option.name)} is for --method {listing(owners, joiner='or')}, not "
                    f"{self.name}."
                )
        if self.name == "rbf" and len(self.settings.hidden) > 1:
            raise InputError("A radial-basis network has one hidden layer, so give --hidden once.")
        if self.settings.kernel == "linear" and self.settings.bandwidth:
            raise InputError("A linear kernel has no --bandwidth.")
        if not suits(self.name, problem):
            target = problem.goal.name
            raise InputError(
                f"{quoted(target)} is an amount, and {self.name} is for classes. Cut it into "
                "classes with --bins, or use another method, such as linear or forest."
                if problem.goal.is_amount
                else f"{quoted(target)} holds classes, and linear is for amounts. Use --method "
                f'logistic, or if the values are amounts, --kind "{target}=number".'
            )

    def _selection(self, size: Size) -> tuple[int, float]:
        """The generations that there is time for, and the seconds of one."""
        judged = size._replace(rows=min(size.rows, selecting.MOST_JUDGED))
        each = selecting.POPULATION * self.method.seconds(judged, self.settings)
        return int(min(max(_SELECTING_SECONDS / each, 2), _MOST_GENERATIONS)), each

    def seconds(self, size: Size) -> float:
        spare = 0 if self.name in _WITH_ALL_TERMS else max(size.terms - _FEW_TERMS, 0)
        rows = min(size.rows, self.sample or size.rows)
        size = Size(rows, size.columns - spare, size.width - spare, size.outputs)
        generations, each = self._selection(size) if self.select else (0, 0)
        return self.method.seconds(size, self.settings) + generations * each

    def rows_within(self, size: Size, seconds: float) -> int:
        """A round number of rows that it can learn from in that time, or 0."""
        rounded = (first * 10**power for power in range(8, 1, -1) for first in (7, 5, 3, 2, 1))
        fitting = (rows for rows in rounded if replace(self, sample=rows).seconds(size) <= seconds)
        return next(fitting, 0)

    def fit(self, problem: Problem) -> Fitted:
        problem = problem.sampled(self.sample) if self.sample else problem
        terms = [at for at, each in enumerate(problem.features) if each.term]
        if terms and self.name not in _WITH_ALL_TERMS:
            spare = set(terms[_FEW_TERMS:])
            problem = problem.only([at for at in range(len(problem.features)) if at not in spare])
        if self.select:
            plain, (generations, _) = replace(self, select=None), self._selection(Size.of(problem))
            problem = problem.only(selecting.evolved_columns(problem, plain.fit, generations))
        return self.method.fit(problem, self.settings)
