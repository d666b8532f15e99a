"""Scoring predictions that are already in a table, whatever made them."""

from dataclasses import replace

import numpy as np

from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.words import NUMBER, counted, listing, quoted
from orebody.models.assessment import Assessment
from orebody.models.goal import Array, Goal, checked_amounts
from orebody.models.problem import Problem, classes_of, is_amount, weighed, without_blanks
from orebody.models.scores import Scores
from orebody.prepare.shares import positive_class
from orebody.table.table import Table

_USUAL_NAMES = {"actual": ("actual",), "predicted": ("prediction", "predicted")}


def _column(table: Table, role: str, given: str | None) -> str | None:
    usual = (find(name, table.names) for name in _USUAL_NAMES[role])
    return table.use(given).name if given is not None else next(filter(None, usual), None)


def assess_columns(
    table: Table,
    actual: str | None,
    predicted: str | None,
    score: str | None,
    positive: str | None,
    weight: str | None,
) -> tuple[Assessment, Table]:
    """The assessment, and the rows that it is of."""
    truth, guess = _column(table, "actual", actual), _column(table, "predicted", predicted) or score
    if truth is None or guess is None:
        raise InputError("evaluate needs --actual and --predicted, or --model.")
    guess = table.resolve(guess)
    as_amount = is_amount(table, truth) or (
        table.kind(truth) == "number" and _are_amounts(table, truth, guess)
    )
    table = without_blanks(without_blanks(table, truth, as_amount), guess, as_amount)
    table, weights = weighed(
        without_blanks(table, score, as_number=True) if score else table, weight
    )
    table.require_rows(1, "Evaluating")
    chances, notes = None, list[str]()
    if as_amount:
        if positive or score:
            raise InputError(
                f"--positive and --score are for classes, and {quoted(truth)} is an amount."
            )
        goal = Goal(truth, shown_as=table.format(truth))
        outcomes, answers = (checked_amounts(table.finite(name)) for name in (truth, guess))
    else:
        goal, outcomes, answers, chances = _classes(
            table, truth, guess, score, positive, weights, notes
        )
    problem = Problem(goal, outcomes, [], [], weights=weights)
    scores = Scores(
        goal,
        outcomes,
        answers,
        chances,
        np.full(len(answers), problem.baseline),
        problem.row_weights(),
    )
    has_probabilities = chances is not None and chances.min() >= 0 and chances.max() <= 1
    rows = f"these {counted(len(answers), 'row')}"
    return Assessment(scores, rows, has_probabilities=bool(has_probabilities)), replace(
        table, notes=[*table.notes, *notes]
    )


def _are_amounts(table: Table, truth: str, guess: str) -> bool:
    """Whether predictions of a few whole numbers are themselves amounts."""
    guesses = table.use(guess)
    return (
        table.use(truth).drop_nulls().n_unique() > 2
        and guesses.dtype.is_float()
        and bool((guesses % 1 != 0).any())
    )


def _classes(
    table: Table,
    truth: str,
    guess: str,
    score: str | None,
    positive: str | None,
    weights: Array | None,
    notes: list[str],
) -> tuple[Goal, Array, Array, Array | None]:
    known, outcomes = classes_of(table, truth, None, weights)
    guesses = table.use(guess)
    is_strange = known.feature.codes_of(guesses) > len(known.classes)
    is_score = guess == (score and table.resolve(score)) or (
        guesses.dtype.is_float() and bool((guesses % 1 != 0).any()) and is_strange.any()
    )
    if not is_score and is_strange.all() and len(known.classes) > 1:
        raise InputError(
            f"{quoted(guess)} and {quoted(truth)} have no class in common: {truth} is "
            f"{listing(known.names, joiner='or')}. If {guess} ranks the rows, pass it as --score."
        )
    goal, answers = (known, outcomes) if is_score else known.read(guesses)
    sizes = np.append(
        np.bincount(outcomes, weights), [np.inf] * (len(goal.classes) - len(known.classes))
    )
    goal = replace(goal, positive=positive_class(goal.names, sizes, positive, truth))
    ranks = (
        guess
        if is_score
        else score or find(f"probability_{goal.names[goal.positive]}", table.names)
    )
    chances = (
        None if ranks is None or table.finite(ranks).has_nulls() else table.finite(ranks).to_numpy()
    )
    if is_score:
        if len(goal.classes) != 2 or chances is None:
            raise InputError(
                f"A score alone predicts two classes, and {quoted(truth)} has {len(goal.classes)}. "
                "Give the classes as --predicted."
            )
        is_chance = chances.min() >= 0 and chances.max() <= 1
        cutoff = (
            0.5
            if is_chance
            else float(np.quantile(chances, 1 - sizes[goal.positive] / sizes.sum()))
        )
        answers = np.where(chances >= cutoff, goal.positive, 1 - goal.positive)
        notes.append(
            f"A row was taken as {goal.names[goal.positive]} where {guess} is {NUMBER(cutoff)} or "
            "more."
        )
    return goal, outcomes, answers, chances
