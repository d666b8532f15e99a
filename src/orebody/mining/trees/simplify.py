"""Shorter rules: each leaf's, less the conditions that it is as accurate without."""

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.mining.trees.conditions import Rule, spoken
from orebody.mining.trees.model import FittedTree
from orebody.models.problem import Problem
from orebody.models.scores import as_counts

MOST_RULES = 100  # those of the largest leaves

_MOST_ROWS = 50_000  # to choose conditions on; the figures are of all the rows


def simplified_rules(fitted: FittedTree, problem: Problem) -> pl.DataFrame:
    """Unlike the leaves, these may overlap. The widest come first."""
    goal, sizes = fitted.goal, fitted.tree.sizes
    leaves = sorted((leaf for leaf in fitted.leaves if sizes[leaf]), key=lambda leaf: -sizes[leaf])[
        :MOST_RULES
    ]
    sample = problem.rows(
        np.arange(0, len(problem.outcomes), len(problem.outcomes) // _MOST_ROWS + 1)
    )
    columns, weights, found = problem.columns_of(fitted.features), problem.row_weights(), {}
    for leaf in leaves:
        outcome = fitted.outcomes[leaf]
        rule = _shortened(fitted.rules[leaf], outcome, sample, sample.columns_of(fitted.features))
        covered = np.ones(len(weights), bool)
        for at, (condition, _) in rule.items():
            covered &= condition.holds(columns[at])
        outcomes, size = problem.outcomes[covered], weights[covered].sum()
        if not size:  # its leaf has only fractions of rows with blanks
            continue
        if goal.is_amount:
            outcome = np.average(outcomes, weights=weights[covered])
        loss = weights[covered] @ _losses(problem, outcomes, outcome)
        found[frozenset(text for _, text in rule.values()), outcome] = (
            spoken(rule),
            outcome,
            size,
            loss,
        )
    texts, outcomes, size, loss = (np.array([row[at] for row in found.values()]) for at in range(4))
    columns_out = {
        "condition": pl.Series(texts, dtype=pl.String),
        "prediction": goal.values(outcomes.astype(float if goal.is_amount else int)),
        "rows": as_counts(size),
        **(
            {"deviation": np.sqrt(loss / size)} if goal.is_amount else {"accuracy": 1 - loss / size}
        ),
        "coverage": size / problem.size,
    }
    return pl.DataFrame(columns_out).sort("rows", descending=True, maintain_order=True)


def _losses(problem: Problem, outcomes: Array, answer: float) -> Array:
    return np.asarray(
        (outcomes - answer) ** 2 if problem.goal.is_amount else outcomes != answer, float
    )


def _shortened(rule: Rule, answer: float, sample: Problem, columns: list[Array]) -> Rule:
    """Drops conditions, the least useful first, while the mean loss does not rise."""
    fails = {at: ~condition.holds(columns[at]) for at, (condition, _) in rule.items()}
    weights = sample.row_weights()
    losses = weights * _losses(sample, sample.outcomes, answer)

    def mean_loss(covered: Array) -> float:
        return float(losses[covered].sum() / (weights[covered].sum() or 1))

    failures = sum(fails.values(), np.zeros(len(weights), np.uint8))
    while len(fails) > 1 and not failures.all():
        near = np.flatnonzero(failures <= 1)
        without = {at: mean_loss(near[failures[near] == each[near]]) for at, each in fails.items()}
        weakest = min(without, key=without.__getitem__)
        if without[weakest] > mean_loss(failures == 0) * (1 + 1e-12):
            break
        failures -= fails.pop(weakest)
    return {at: rule[at] for at in fails}
