"""`tree`: a decision tree, with if-then rules and a score on unseen rows."""

from dataclasses import asdict, replace
from typing import Annotated, Literal, Unpack

from pydantic import BeforeValidator

from orebody.analysis.inputs import Data
from orebody.analysis.options import option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Result
from orebody.core.words import PERCENT, Format
from orebody.mining.trees.explain import Explanation
from orebody.mining.trees.grow import DEEPEST
from orebody.mining.trees.methods import (
    SHORT,
    Method,
    MethodName,
)
from orebody.mining.trees.model import FittedTree
from orebody.mining.trees.report import Report
from orebody.mining.trees.working import working
from orebody.models.assessment import FORMATS
from orebody.models.boundary import Boundary, boundary_columns
from orebody.models.options import Predictive
from orebody.models.problem import Target
from orebody.models.study import Study

_USUAL_SURROGATES = 5


@analysis(takes="table", example=("weather.csv", {"target": "Play"}))
def tree(
    data: Data,
    *,
    target: Target,
    method: Annotated[
        MethodName | None,
        option(f"The algorithm; by default cart, cut back to at most {SHORT} leaves."),
    ] = None,
    criterion: Annotated[
        Literal["gini", "entropy"] | None,
        option("CART's measure of impurity for classes; gini by default."),
    ] = None,
    max_depth: Annotated[
        int | None,
        option(
            "The most questions on the way to a leaf; for CHAID, 3 by default.", ge=0, le=DEEPEST
        ),
    ] = None,
    max_leaves: Annotated[int | None, option("The most leaves.", ge=1)] = None,
    min_leaf: Annotated[
        int | None,
        option("The fewest rows in a leaf. C4.5 asks it of two branches of each split.", ge=1),
    ] = None,
    min_split: Annotated[int, option("The fewest rows in a node that is split.", ge=2)] = 2,
    cp: Annotated[
        float | None,
        option(
            "Keep a split only if it removes this share of the root's errors, in place of the "
            "method's own pruning.",
            ge=0,
            le=1,
        ),
    ] = None,
    surrogates: Annotated[
        int,
        BeforeValidator(lambda count: _USUAL_SURROGATES if count is True else count),
        option(
            "Let CART send a row with a blank by up to this many other columns; "
            f"{_USUAL_SURROGATES} if no number follows.",
            alone=_USUAL_SURROGATES,
            ge=0,
        ),
    ] = 0,
    pruning_confidence: Annotated[
        float | None,
        option(
            "C4.5's confidence factor, 0.25 by default. A lower one prunes more.", ge=1e-9, le=0.5
        ),
    ] = None,
    significance: Annotated[
        float | None,
        option(
            "CHAID's significance level for merging and splitting; 0.05 by default.", gt=0, lt=1
        ),
    ] = None,
    prune: Annotated[bool, option("Cut back the branches that fit only noise.")] = True,
    laplace: Annotated[bool, option("Add a row of each class to a leaf's probabilities.")] = True,
    boundary: Boundary = (),
    **shared: Unpack[Predictive],
) -> Result:
    """Learns if-then rules for a class or an amount, and tests them on unseen rows."""
    sizes = max_depth, max_leaves, min_leaf, min_split, cp
    learner = Method(
        method, criterion, *sizes, surrogates, pruning_confidence, significance, prune, laplace
    )
    study = Study.of(data, target, shared)
    problem = study.problem
    learner.check(problem)
    growth = learner.grow(problem)
    fitted = FittedTree.of(growth.tree, growth.problem, laplace)
    told = Explanation(fitted, problem)
    pair = boundary_columns(problem, boundary, told.importances["name"].to_list())
    held = study.test(learner.fit, fitted)
    report = Report(study, learner, growth, told, held, pair, bool(boundary))
    result = Result(
        f"What decides {problem.goal.name} in {study.table.name}",
        findings=lambda: list(report.findings()),
        notes=[*study.notes, *(held.table.notes if held else ()), *report.notes()],
        metrics=report.metrics,
        tables=report.tables(),
        charts=report.charts(),
        formats=FORMATS
        | dict.fromkeys(["coverage", "importance", "probability"], PERCENT)
        | {"chi_square": Format(places=3), "f": Format(places=3)}
        | dict.fromkeys(
            ["prediction", "deviation"] * problem.goal.is_amount,
            replace(problem.goal.shown_as, rounded=True),
        ),
        view=lambda: list(report.view()),
        steps=lambda: list(working(learner, growth, fitted)),
        model=study.model("tree", asdict(learner), fitted, held),
    )
    result.inputs = study.inputs
    return result
