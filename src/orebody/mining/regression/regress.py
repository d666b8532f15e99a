"""`regress`: an equation for an amount, or for the odds of a class."""

from dataclasses import asdict
from typing import Annotated, Any, Unpack

from orebody.analysis.inputs import Data
from orebody.analysis.options import Names, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.words import PERCENT, Format, counted
from orebody.mining.regression.formula import HIGHEST_POWER, Formula
from orebody.mining.regression.method import Regression, Selection
from orebody.mining.regression.report import Report
from orebody.mining.regression.view import charts_of, view_of
from orebody.mining.regression.working import working
from orebody.models.assessment import FORMATS
from orebody.models.influence import Influence
from orebody.models.options import Predictive
from orebody.models.problem import Target
from orebody.models.study import Study


@analysis(takes="table", example=("houses.csv", {"target": "Price"}))
def regress(
    data: Data,
    *,
    target: Target,
    degree: Annotated[
        int, option("Add each number's powers up to this one.", ge=1, le=HIGHEST_POWER)
    ] = 1,
    log: Annotated[
        Names, option("Use the logarithm of this column, or of the target.", picks="column")
    ] = (),
    term: Annotated[
        Names, option("A further term, such as Size^2, log(Size) or Size*Region.", title="TERM")
    ] = (),
    base: Annotated[
        dict[str, str] | None,
        option("The value that a category's others are set against.", title="COLUMN=VALUE"),
    ] = None,
    select: Annotated[
        Selection | None, option("Choose the terms step by step, or shrink them by a penalty.")
    ] = None,
    penalty: Annotated[
        float | None,
        option(
            "The strength of ridge or the lasso. Chosen on held-out rows if unset.", gt=0, le=1e70
        ),
    ] = None,
    **shared: Unpack[Predictive],
) -> Result:
    """Fits an equation by least squares, or for a class by logistic regression, and tests it."""
    study = Study.of(data, target, shared, is_equation=True)
    problem, formula = study.problem, Formula(degree, list(log), list(term), base or {})
    method = Regression(formula.resolved(problem), select, penalty)
    solution = method.solve(problem)
    equation = solution.equation
    if not select and solution.redundant and len(equation.design) >= len(problem.outcomes):
        raise InputError(
            f"{counted(len(problem.outcomes), 'row')} cannot settle "
            f"{len(equation.design) + len(solution.redundant):,} coefficients. Name fewer columns "
            "with --features, or use --select lasso."
        )
    held = study.test(method.fit, equation)
    report, influence = Report(method, solution), Influence(equation, problem, held)
    assessment = study.assessed(held) if held else None
    tested: dict[str, Any] = dict(held.scores.metrics) if held else {}
    if "r_squared" in tested:
        tested["held_out_r_squared"] = tested.pop("r_squared")

    def findings() -> list[str]:
        found = [*report.findings(), *report.cautions()]
        if held and assessment:
            found += [
                *assessment.findings()[: 1 if problem.goal.is_amount else None],
                *study.suspicions(method.fit, held),
            ]
        return found

    def view() -> list[Block]:
        blocks = list(view_of(report))
        if len(equation.features) > 1 and max(map(len, equation.design.terms)) > 1:
            blocks.append(Block("How each column moves the answer", chart="dependence"))
        return blocks + (
            [assessment.main_block()] if assessment and not problem.goal.is_amount else []
        )

    settings = asdict(formula) | {"select": select, "penalty": penalty}
    result = Result(
        f"An equation for {problem.goal.name} in {study.table.name}",
        findings=findings,
        notes=[*study.notes, *(held.table.notes if held else ()), *report.notes()],
        metrics=report.metrics | tested,
        tables={
            **report.tables(),
            **influence.tables(),
            **(assessment.tables() if assessment else {}),
        },
        charts=charts_of(report) | influence.charts() | (assessment.charts() if assessment else {}),
        formats=FORMATS | {"gain": PERCENT, "t": Format(places=2), "z": Format(places=2)},
        view=view,
        steps=lambda: list(working(report)),
        model=study.model("regress", settings, equation, held),
    )
    result.inputs = study.inputs
    return result
