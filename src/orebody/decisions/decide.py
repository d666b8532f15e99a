"""`decide`: from a payoff table or a tree to a choice."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

import numpy as np

from orebody.analysis.inputs import Data
from orebody.analysis.options import Common, Names, Seed, flag, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.yaml_file import YamlFile
from orebody.decisions.criteria import Criteria
from orebody.decisions.information import Sample, Signal, model_as_test, read_test
from orebody.decisions.payoffs import Payoffs, read_payoffs, with_history
from orebody.decisions.problem import Problem
from orebody.decisions.report import Report
from orebody.decisions.rollback import Rolled
from orebody.decisions.sensitivity import Sensitivity, with_inputs
from orebody.decisions.tree_file import TreeReader
from orebody.decisions.utility import Logarithmic, utility_of
from orebody.table.sources import files_of


def is_tree_file(data: object) -> bool:
    return isinstance(data, str | os.PathLike) and Path(data).suffix.lower() in (".yaml", ".yml")


@analysis(takes="decision", example=("real_estate.csv", {"alpha": 0.4}))
def decide(
    data: Data | Mapping[str, Any],
    *,
    probability: Annotated[
        dict[str, str] | None,
        option("A state's probability. One that is left out takes the rest.", title="STATE=P"),
    ] = None,
    history: Annotated[
        Any, option("Take the states' probabilities from their shares of these rows.", title="FILE")
    ] = None,
    alpha: Annotated[
        float, option("Hurwicz's optimism: the weight of the best case.", ge=0, le=1)
    ] = 0.5,
    minimize: Annotated[bool, option("The payoffs are costs, so less is better.")] = False,
    set: Annotated[
        dict[str, str] | None,
        option("Another value for a variable, or any input of the tornado.", title="INPUT=VALUE"),
    ] = None,
    vary: Annotated[
        Names,
        option("An input to chart, or two; a range may follow, as in price=20..30.", title="INPUT"),
    ] = (),
    risk_tolerance: Annotated[
        float | None,
        option("Use exponential utility: the stake that is just bearable.", ge=-1e70, le=1e70),
    ] = None,
    wealth: Annotated[
        float | None, option("Use logarithmic utility, from this wealth.", ge=0, le=1e70)
    ] = None,
    utility: Annotated[
        dict[str, float] | None, option("A point of your own utility.", title="PAYOFF=UTILITY")
    ] = None,
    test: Annotated[
        Any,
        option("The chance of each result of a test, down, in each state, across.", title="FILE"),
    ] = None,
    model: Annotated[Any, option("A saved classifier to value as a test.", title="MODEL")] = None,
    state: Annotated[
        dict[str, str] | None,
        option("The state that a class of --model means.", title="CLASS=STATE"),
    ] = None,
    test_cost: Annotated[float, option("What the test costs.", ge=0, le=1e70)] = 0,
    unit: Annotated[
        str, option("What one decision is about, such as customer.", title="NOUN")
    ] = "",
    draws: Annotated[int, option("The draws of uncertain variables.", ge=100, le=200_000)] = 10_000,
    seed: Seed = 0,
    **common: Unpack[Common],
) -> Result:
    """Chooses from a payoff table or a decision tree, and says how firm and how risky that is."""
    if test is not None and model is not None:
        raise InputError("--test and --model each give the test. Choose one.")
    if (test_cost and test is None and model is None) or (state and model is None):
        raise InputError("--test-cost is for a --test or a --model, and --state for a --model.")
    inputs = [each for given in (history, test, model) for each in files_of(given)]
    file = YamlFile(files_of(data)[0]) if is_tree_file(data) else None

    def signal_for(events: list[list[str]]) -> Signal | None:
        if model is not None:
            return model_as_test(model, events, state or {})
        return None if test is None else read_test(test, events)

    payoffs: Payoffs | None
    with file.locating_errors() if file else nullcontext():
        if file or isinstance(data, Mapping):
            _refuse({"probability": probability, "history": history, **common}, "a payoff table")
            folder, name = (file.path.parent, file.path.name) if file else (Path(), "the tree")
            reader = TreeReader(name, folder, draws, seed)
            problem, payoffs = reader.read(file.content if file else data, minimize), None
            inputs += reader.files
            signal = signal_for(
                [[each.name for each in event.children] for event in problem.events.values()]
            )
        else:
            if probability and history is not None:
                raise InputError(
                    "--probability and --history each give the probabilities. Choose one."
                )
            has_chances = bool(probability) or history is not None
            payoffs = read_payoffs(data, common, has_chances).given(probability or {})
            payoffs = payoffs if history is None else with_history(payoffs, history)
            signal = signal_for([payoffs.states])
            if payoffs.probabilities is None and signal and signal.base_rates is not None:
                note = (
                    "The probabilities are the classes' shares of the rows that the model was "
                    "tested on."
                )
                payoffs = replace(
                    payoffs, probabilities=signal.base_rates, notes=[*payoffs.notes, note]
                )
            if payoffs.probabilities is None:
                asked = {
                    "set": set,
                    "vary": vary,
                    "risk_tolerance": risk_tolerance,
                    "wealth": wealth,
                    "utility": utility,
                    "test": test,
                }
                _refuse(asked, "a table with probabilities. Give --probability")
            problem = payoffs.as_problem(minimize)
        rolled = Rolled(problem, utility_of(risk_tolerance, wealth, utility or {}, problem.sign))
        if set:
            rolled = with_inputs(rolled, set)
            problem, payoffs = rolled.problem, payoffs and payoffs.as_in(rolled)
    _require_solvent(rolled, problem)
    criteria = Criteria(payoffs, problem, alpha) if payoffs else None
    sample = signal and Sample(rolled, signal, test_cost, unit)
    result = Report(rolled, criteria, Sensitivity(rolled, vary), sample).result()
    result.inputs = inputs
    return result


def _refuse(given: Mapping[str, Any], purpose: str) -> None:
    for name, value in given.items():
        if value is not None and not (isinstance(value, list | tuple | dict) and not value):
            raise InputError(f"{flag(name)} is for {purpose}.")


def _require_solvent(rolled: Rolled, problem: Problem) -> None:
    ends = {node: float(np.min(rolled.totals[node])) for node in problem.nodes if not node.children}
    worst = min(ends, key=ends.__getitem__)
    if isinstance(rolled.utility, Logarithmic) and rolled.utility.wealth + ends[worst] <= 0:
        raise InputError(
            f"A logarithm needs something left, and {worst.place} can lose "
            f"{problem.show(-ends[worst])}. "
            "--wealth must be more than that."
        )
