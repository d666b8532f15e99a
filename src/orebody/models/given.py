"""Scoring predictions that are already in a table, whatever made them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody.core.errors import InputError
from orebody.core.names import find, resolve
from orebody.core.words import NUMBER, counted, listing, quoted
from orebody.models.assessment import Assessment
from orebody.models.goal import Array, Goal, checked_amounts
from orebody.models.problem import Problem, classes_of, is_amount
from orebody.models.rows import weighed, without_blanks
from orebody.models.scores import Scores
from orebody.prepare.shares import positive_class
from orebody.table.table import Table

_MOST_STRAYS = 5  # numbers; with more, predictions of two classes are a score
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
    stated: Mapping[str, str] | None,
) -> tuple[Assessment, Table]:
    """The assessment, and the rows that it is of."""
    truth, guess = _column(table, "actual", actual), _column(table, "predicted", predicted) or score
    if truth is None or guess is None:
        raise InputError("evaluate needs --actual and --predicted, or --model.")
    guess, score = table.resolve(guess), score and table.resolve(score)
    as_amount = is_amount(table, truth, stated) or (
        table.kind(truth) == "number"
        and table.use(truth).drop_nulls().n_unique() > 2
        and _has_fractions(table.use(guess))
    )
    if as_amount and (positive or score):
        raise InputError(
            f"--positive and --score are for classes, and {quoted(truth)} is an amount."
        )
    table = without_blanks(without_blanks(table, truth, as_amount), guess, as_amount)
    table, weights = weighed(
        without_blanks(table, score, as_number=True) if score else table, weight
    )
    table.require_rows(1, "Evaluating")
    if as_amount:
        outcomes, answers = (checked_amounts(table.finite(name)) for name in (truth, guess))
        found = _Given(Goal(truth, shown_as=table.format(truth)), outcomes, answers, None, [])
    else:
        found = _classes(table, truth, guess, score, positive, weights)
    problem = Problem(found.goal, found.outcomes, [], [], weights=weights)
    scores = Scores(
        *found[:4], np.full(table.frame.height, problem.baseline), problem.row_weights()
    )
    rows = f"these {counted(table.frame.height, 'row')}"
    assessment = Assessment(scores, rows, has_probabilities=_are_chances(found.chances))
    return assessment, replace(table, notes=[*table.notes, *found.notes])


class _Given(NamedTuple):
    goal: Goal
    outcomes: Array
    answers: Array
    chances: Array | None
    notes: list[str]


def _has_fractions(values: pl.Series) -> bool:
    return values.dtype.is_float() and bool((values % 1 != 0).any())


def _are_chances(scores: Array | None) -> bool:
    return scores is not None and bool(((scores >= 0) & (scores <= 1)).all())


def _classes(
    table: Table,
    truth: str,
    guess: str,
    score: str | None,
    positive: str | None,
    weights: Array | None,
) -> _Given:
    known, outcomes = classes_of(table, truth, None, weights)
    guesses = table.use(guess)
    is_strange = known.feature.codes_of(guesses) > len(known.classes)
    is_score = guess == score or (
        guesses.dtype.is_numeric()
        and is_strange.any()
        and (
            _has_fractions(guesses)
            or (len(known.classes) == 2 and guesses.n_unique() > _MOST_STRAYS)
        )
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
    own = [find(f"probability_{name}", table.names) for name in goal.names]
    ranks = guess if is_score else score
    if ranks is not None and ranks in own:  # its name says which class it is the chance of
        if (
            positive is not None
            and resolve(positive, goal.names, "class", truth) != goal.names[own.index(ranks)]
        ):
            raise InputError(
                f"{quoted(ranks)} is not the probability of the positive class, {quoted(positive)}."
            )
        positive = goal.names[own.index(ranks)]
    goal = replace(goal, positive=positive_class(goal.names, sizes, positive, truth))
    if (ranks := ranks or own[goal.positive]) is None:
        return _Given(goal, outcomes, answers, None, [])
    if table.finite(ranks).has_nulls() and not is_score:
        return _Given(
            goal,
            outcomes,
            answers,
            None,
            [f"{ranks} has blanks, so it was not used. --score leaves their rows out."],
        )
    chances = checked_amounts(table.numbers(ranks))
    if not is_score:
        return _Given(goal, outcomes, answers, chances, [])
    if len(goal.classes) != 2:
        raise InputError(
            f"A score alone predicts two classes, and {quoted(truth)} has {len(goal.classes)}. "
            "Give the classes as --predicted."
        )
    # A score with no scale calls as many rows positive as there are.
    cutoff = (
        0.5
        if _are_chances(chances)
        else float(np.quantile(chances, 1 - sizes[goal.positive] / sizes.sum()))
    )
    note = (
        f"A row was taken as {goal.names[goal.positive]} where {guess} is {NUMBER(cutoff)} or more."
    )
    return _Given(
        goal,
        outcomes,
        np.where(chances >= cutoff, goal.positive, 1 - goal.positive),
        chances,
        [note],
    )
