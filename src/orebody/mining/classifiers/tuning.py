"""Choosing a setting on a part of the training rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from orebody.core.progress import stop_if_cancelled
from orebody.models.estimates import softmax, squared_error
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.models.storable import Stored, Vector
from orebody.models.validation import HELD_SHARE, Split, folds_of, holding_out

FEWEST_TO_STOP = 50  # rows; with fewer, a held-out part cannot say when to stop learning

_MOST_FOLDED, _FOLDS = 600, 3  # with more rows, one held-out part is steady enough
_SHARPNESSES = 2.0 ** np.arange(-5, 7, 0.25)


class Tuning(Stored):
    """How the loss went as one thing was varied."""

    setting: str
    values: Vector
    losses: Vector  # on the held-out part; empty if there was none
    own_losses: Vector = np.empty(0)  # on the rows that were learned from
    chosen: float


@dataclass(frozen=True, eq=False)
class Rows:
    """A problem as numbers. Each of its classes has rows, and an amount is standardized."""

    problem: Problem
    matrix: Array

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def is_amount(self) -> bool:
        return self.problem.goal.is_amount

    @property
    def outcomes(self) -> Array:
        return self.problem.outcomes

    @property
    def outputs(self) -> int:
        return max(len(self.problem.goal.classes), 1)

    @property
    def seed(self) -> int:
        return self.problem.seed % 2**32

    @cached_property
    def weights(self) -> Array:
        return np.asarray(self.problem.row_weights() / self.problem.row_weights().mean())

    @cached_property
    def spread(self) -> float:
        """The typical distance of a row from the mean row."""
        return float(np.sqrt(self.matrix[:: len(self) // 20_000 + 1].var(axis=0).sum())) or 1.0

    def part(self, chosen: Array) -> "Rows":
        return Rows(self.problem.rows(chosen), self.matrix[chosen])

    def checks(
        self, most: int | None = None, is_single: bool = False
    ) -> list[tuple["Rows", "Rows"]]:
        """Rows to learn from and rows to judge on, out of up to `most`."""
        splits = tuning_parts(self.problem, most or len(self), is_single)
        return [(self.part(training), self.part(held)) for training, held in splits]

    def loss(self, estimates: Array) -> float:
        return squared_error(estimates, self.problem.targets, self.weights) / len(self)


def tuning_parts(problem: Problem, most: int, is_single: bool = False) -> Iterator[Split]:
    """Every class is among the rows to learn from."""
    bare = replace(problem.only([]), places=None)
    some = bare.sampled(most)
    places = np.arange(len(some.outcomes)) if some.places is None else some.places
    if is_single or problem.tuning_share or len(places) > _MOST_FOLDED:
        splits = holding_out(some, problem.tuning_share or HELD_SHARE)
    else:
        splits = folds_of(some, _FOLDS)
    for training, held in ((places[a], places[b]) for a, b in splits):
        if not problem.goal.is_amount:
            lacking = np.flatnonzero(~np.isin(problem.outcomes, problem.outcomes[training]))
            firsts = lacking[np.unique(problem.outcomes[lacking], return_index=True)[1]]
            training, held = np.union1d(training, firsts), np.setdiff1d(held, firsts)
        if len(held):
            yield training, held


def best_of(
    checks: Sequence[tuple[Rows, Rows]],
    setting: str,
    values: Sequence[float],
    estimates_for: Callable[[Rows, Array], Iterator[Array]],
    are_margins: bool = False,
) -> tuple[Tuning | None, float]:
    """`estimates_for` learns from some rows, and answers a matrix with each value in turn.

    Margins are scores that only rank the classes. With the tuning comes the factor that makes
    the best value's margins into honest probabilities. Of equal values, the first is chosen.
    """
    if not checks:
        return None, 1.0
    found = [list(_watched(estimates_for(training, held.matrix))) for training, held in checks]
    outcomes = np.concatenate([held.outcomes for _, held in checks])
    weights = np.concatenate([held.problem.row_weights() for _, held in checks])
    judged = Rows(Problem(checks[0][1].problem.goal, outcomes, [], [], weights=weights), outcomes)
    losses, factors = [], []
    for estimates in map(np.concatenate, zip(*found, strict=True)):
        needs_factor = are_margins and not judged.is_amount
        factors.append(_sharpness(estimates, judged) if needs_factor else 1.0)
        losses.append(judged.loss(softmax(estimates * factors[-1]) if needs_factor else estimates))
    best = int(np.round(losses, 12).argmin())
    tuning = Tuning(
        setting=setting, values=np.array(values), losses=np.array(losses), chosen=values[best]
    )
    return tuning, factors[best]


def _watched(estimates: Iterator[Array]) -> Iterator[Array]:
    for each in estimates:
        stop_if_cancelled()
        yield each


def _sharpness(margins: Array, rows: Rows) -> float:
    """As in Platt (1999), a row is not taken as certain, so a clean split gives a finite factor."""
    doubt = 1 / (len(rows) / rows.outputs + 2)
    targets = rows.problem.targets * (1 - doubt) + (1 - rows.problem.targets) * doubt / (
        rows.outputs - 1
    )

    def loss(factor: float) -> float:
        return -float(rows.weights @ (targets * np.log(softmax(margins * factor) + 1e-300)).sum(1))

    return float(min(_SHARPNESSES, key=loss))
