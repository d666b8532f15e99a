"""What it is worth to know more before deciding: everything, or the result of a test."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.result import Block
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.names import find, fold, resolve, unused_names
from orebody.core.words import PERCENT, listing, quoted
from orebody.decisions.payoffs import grid_of, with_header
from orebody.decisions.problem import Node, tidy
from orebody.decisions.rollback import (
    TIE,
    Rolled,
    first_options,
    option_values,
    require_probabilities,
)

_MOST_WORK = 30_000_000  # cases, times nodes, times draws
_WORDS = {"yes": "no", "true": "false", "1": "0"}


def perfect_information(
    rolled: Rolled, events: Sequence[Node], variables: Sequence[str] = ()
) -> float | None:
    """Of knowing how these chances fall, and these uncertain variables.

    None if there are too many ways, or if the chances rest on draws that stay unknown.
    """
    problem, sizes = rolled.problem, [len(each.children) for each in events]
    draws = max(map(len, problem.drawn.values()), default=1)
    if math.prod(sizes) * len(problem.nodes) * draws > _MOST_WORK:
        return None
    is_drawn = any(len(rolled.chances[child]) > 1 for each in events for child in each.children)
    if is_drawn and len(variables) < len(problem.drawn):
        return None
    shape = [draws if variables else 1, *sizes]
    draw, *outcomes = np.unravel_index(np.arange(math.prod(shape)), shape)
    chances = np.full(len(draw), 1 / shape[0])
    cases: dict[Any, Array] = {name: problem.drawn[name][draw, 0] for name in variables}
    for event, own in zip(events, outcomes, strict=True):
        each = [np.broadcast_to(rolled.chances[child][:, 0], shape[0]) for child in event.children]
        chances = chances * np.array(each)[own, draw]
        cases[event] = (own == np.arange(len(event.children))[:, None]).astype(float)
    if not cases:
        return 0.0
    return _gain(rolled, option_values(problem, rolled.utility, cases, len(chances)), chances)


def _gain(rolled: Rolled, values: Array, chances: Array) -> float:
    with np.errstate(all="ignore"):
        informed = rolled.utility.equivalent(values.max(axis=0), chances)
    scale = float(np.nanmax(np.abs(values)))
    return max(float(tidy(informed - rolled.worths[rolled.problem.root][0], 10 * scale)), 0.0)


class Signal(NamedTuple):
    name: str  # in a sentence
    results: list[str]
    states: list[str]
    likelihoods: Array  # by result and state
    base_rates: Array | None = None


def read_test(data: Data, events: Sequence[Sequence[str]]) -> Signal:
    """Its columns, or else its rows, are the outcomes of one of these events."""
    table = with_header(data, {})
    grid = grid_of(table)[0]
    for own in (grid, grid.turned):
        for states in events:
            places = [find(each, own.across) for each in states]
            if None not in places and len(states) == len(own.across):
                cells = own.cells[:, [own.across.index(str(each)) for each in places]]
                for state, column in zip(states, cells.T, strict=True):
                    require_probabilities(
                        column, own.down, f"the test's results given {quoted(state)}"
                    )
                return Signal("The test", own.down, list(states), cells / cells.sum(axis=0))
    wanted = listing(map(quoted, events[0])) if events else "a chance's outcomes"
    raise InputError(
        f"{table.name} needs a row for each result of the test, and a column for each of {wanted}."
    )


def model_as_test(
    model: Any, events: Sequence[Sequence[str]], meanings: Mapping[str, str]
) -> Signal:
    """By how it did on rows that it had not seen."""
    from orebody.models.stored import load_model

    opened = load_model(model)
    goal, confusion = opened.goal, opened.training.confusion
    if confusion is None or len(confusion) != len(goal.names):
        raise InputError("The model must predict classes, and have been tested on unseen rows.")
    meant = {
        resolve(name, goal.names, "class", goal.name): state for name, state in meanings.items()
    }
    counts = np.array(confusion)
    for states in events:
        found = [find(meant.get(name, name), states) for name in goal.names]
        if (
            len(states) == len(found) == 2
            and None in found
            and fold(goal.names[goal.positive]) in _WORDS
            and not meant
        ):
            named = [
                each for each in states if fold(each).startswith(fold(goal.name).removesuffix("ed"))
            ]
            found[goal.positive] = named[0] if len(named) == 1 else None
        if len(states) == len(found) and found.count(None) == 1:
            found[found.index(None)] = next(each for each in states if each not in found)
        if sorted(map(str, found)) == sorted(states) and None not in found:
            own = counts[[found.index(each) for each in states]]
            if not own.sum(axis=1).all():
                raise InputError("The model was tested on no row of one of its classes.")
            results = [f"{goal.name} = {name}" for name in goal.names]
            return Signal(
                f"This {goal.name} model",
                results,
                list(states),
                own.T / own.sum(axis=1),
                own.sum(axis=1) / own.sum(),
            )
    example = f"{goal.names[goal.positive]}={events[0][0]}" if events else "CLASS=STATE"
    raise InputError(
        f'Say which state each class of the model is, as in --state "{example}". '
        f"Its classes are {listing(goal.names)}."
    )


@dataclass(frozen=True, eq=False)
class Sample:
    """A test before the first decision, and Bayes's revision by each of its results."""

    rolled: Rolled
    test: Signal
    cost: float
    unit: str

    @cached_property
    def event(self) -> Node:
        events = dict.fromkeys(self.rolled.problem.events.values())
        own = [
            each for each in events if [child.name for child in each.children] == self.test.states
        ]
        if len(own) > 1:
            raise InputError(
                "The test could be of "
                f"{listing((quoted(each.title) for each in own), joiner='or')}. Give "
                "one event the same name and probabilities wherever it comes, and others other "
                "outcomes."
            )
        return own[0]

    @cached_property
    def joint(self) -> Array:
        """By result and state."""
        return np.asarray(
            self.test.likelihoods * [self.rolled.chance(each) for each in self.event.children]
        )

    @cached_property
    def chances(self) -> Array:
        return np.asarray(self.joint.sum(axis=1))

    @cached_property
    def posteriors(self) -> Array:
        """A result that cannot come leaves the probabilities as they were."""
        own = np.where(self.chances[:, None] > 0, self.joint, self.joint.sum(axis=0))
        return np.asarray(own / own.sum(axis=1, keepdims=True))

    @cached_property
    def values(self) -> Array:
        return option_values(
            self.rolled.problem,
            self.rolled.utility,
            {self.event: self.posteriors.T},
            len(self.chances),
        )

    @cached_property
    def worth(self) -> float:
        return _gain(self.rolled, self.values, self.chances)

    @cached_property
    def efficiency(self) -> float | None:
        perfect = perfect_information(self.rolled, [self.event])
        return self.worth / perfect if perfect else None

    def _by_state(self, prefix: str, cells: Array) -> list[pl.Series]:
        names = unused_names(
            [prefix.format(each) for each in self.test.states], ["result", "probability"]
        )
        return [
            pl.Series("result", self.test.results),
            pl.Series("probability", tidy(self.chances)),
            *map(pl.Series, names, tidy(cells.T)),
        ]

    def table(self) -> pl.DataFrame:
        top, options = self.values.max(axis=0), first_options(self.rolled.problem)
        is_best = self.values >= top - TIE * np.abs(self.values).max()
        choices = [
            " or ".join(options[at].name for at in np.flatnonzero(each)) for each in is_best.T
        ]
        return pl.DataFrame(self._by_state("P({})", self.posteriors)).with_columns(
            choice=pl.Series(choices), value=tidy(self.rolled.problem.sign * top)
        )

    def findings(self) -> Iterator[str]:
        show, each = self.rolled.problem.show, f" a {self.unit}" * bool(self.unit)
        if not self.worth:
            yield (
                f"{self.test.name} is worth nothing here: no result of it would change the choice."
            )
            return
        share = (
            f", {PERCENT(self.efficiency, 0)} of what perfect knowledge of it would be"
            if self.efficiency
            else ""
        )
        net = self.worth - self.cost
        verdict = (
            f" At a cost of {show(self.cost)}, it {'gains' if net > 0 else 'loses'} "
            f"{show(abs(net))}." * bool(self.cost)
        )
        yield f"{self.test.name} is worth {show(self.worth)}{each}{share}.{verdict}"
        ways = (
            f"on {result}, {choice}"
            for result, chance, choice in self.table()["result", "probability", "choice"].rows()
            if chance
        )
        yield f"With it, choose: {'; '.join(ways)}."

    def working(self) -> Block:
        told = (
            "Each cell is a state's probability times that of the result in that state. A row's "
            "sum is the chance of its result, and its cells over that sum are the revised "
            "probabilities."
        )
        return Block("Bayes's revision", told, table=pl.DataFrame(self._by_state("{}", self.joint)))
