"""Rolling a tree back from its ends, for many cases at once.

Each array has a row for each draw of the uncertain variables, or one row, and a column for each
case. A decision cannot see the draws, so it is the same in every row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from orebody.core.errors import SettingError
from orebody.core.kernels import Array
from orebody.core.progress import stop_if_cancelled
from orebody.core.words import exact, quoted
from orebody.decisions.formulas import LARGEST
from orebody.decisions.problem import Node, Problem, tidy
from orebody.decisions.utility import Utility

TIE = 1e-11  # of the largest amount
DISCOUNT = "discount rate"  # its key among cases, which no variable can have

_SLACK = 1.5e-6  # lets 0.333333 three times pass for 1
_CELLS_AT_ONCE = 2_000_000

# By a variable's name, a node and "cost" or "payoff", or an event: a value for each case. An
# event's are rows of probabilities.
Cases = Mapping[Any, Array]


def require_probabilities(chances: Array, names: Sequence[str], what: str, *keys: str) -> None:
    for name, each in zip(names, chances, strict=True):
        if not (np.min(each) >= 0 and np.max(each) <= 1 + _SLACK):
            wrong = float(tidy(np.max(each) if np.min(each) >= 0 else np.min(each)))
            told = exact(wrong) if np.isfinite(wrong) else "not a number"
            raise SettingError(
                f"Among {what}, the probability of {quoted(name)} is {told}. It must be from 0 to "
                "1.",
                *keys,
            )
    totals = np.ravel(chances.sum(axis=0))
    if abs((total := totals[np.abs(totals - 1).argmax()]) - 1) > _SLACK:
        raise SettingError(
            f"The probabilities of {what} add up to {exact(float(tidy(total)))}, not 1. Correct "
            "them, or let one take the rest.",
            *keys,
        )


@dataclass(eq=False)
class Rolled:
    """`totals` are the gains from the root to the end of a node's own branch. `worths` are from
    the start of its branch onward, for each case. A case that makes no sense has NaN."""

    problem: Problem
    utility: Utility
    cases: Cases = field(default_factory=dict)
    variables: dict[str, Array] = field(default_factory=dict)
    chances: dict[Node, Array] = field(default_factory=dict)
    totals: dict[Node, Array] = field(default_factory=dict)
    worths: dict[Node, Array] = field(default_factory=dict)
    choices: dict[Node, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        problem = self.problem
        for name, own in problem.variables.items():
            given: Any = self.cases.get(name, own.draws)
            self.variables[name] = np.atleast_2d(
                own.formula.value(self.variables) if given is None and own.formula else given
            )
        rate = problem.discount.value(self.variables) if problem.discount else 0.0
        self._growth = 1 + np.atleast_2d(self.cases.get(DISCOUNT, rate))
        if not self.cases and not ((self._growth > 0) & (self._growth <= 2)).all():
            raise SettingError("The discount is a yearly rate, such as 0.08 or 8%.", "discount")
        with np.errstate(all="ignore"):
            self._roll(problem.root, np.zeros((1, 1)), np.ones((1, 1)))

    def amount(self, node: Node, part: str) -> Array:
        formula = getattr(node, part)
        own = np.atleast_2d(
            self.cases.get((node, part), formula.value(self.variables) if formula else 0.0)
        )
        if not self.cases and not (np.abs(own) <= LARGEST).all():
            raise SettingError(
                f"The {part} of {quoted(node.place)} does not work out to a number.",
                *node.keys,
                part,
            )
        return own

    def _probabilities(self, node: Node) -> Array:
        if (given := self.cases.get(self.problem.events[node])) is not None:
            return np.asarray(given[self.problem.outcome_places(node), None])
        own = np.stack(
            np.broadcast_arrays(
                *(
                    np.atleast_2d(each.p.value(self.variables) if each.p else 0.0)
                    for each in node.children
                )
            )
        )
        for at, child in enumerate(node.children):
            if child.p is None:
                own[at] = np.maximum(1 - own.sum(axis=0), 0)
        if not self.cases:
            where = f" after {node.place}" * bool(node.path)
            require_probabilities(
                own,
                [each.name for each in node.children],
                f"the outcomes of {quoted(node.title)}{where}",
                *node.keys,
            )
        total = own.sum(axis=0)
        return np.where((own.min(axis=0) >= 0) & (np.abs(total - 1) <= _SLACK), own / total, np.nan)

    def _over_draws(self, gains: Array, reach: Array) -> Array:
        if len(gains) == 1:
            return np.asarray(gains[0])
        weights = np.broadcast_to(reach + 1e-300, np.broadcast_shapes(gains.shape, reach.shape))
        return self.utility.equivalent(gains, weights / weights.sum(axis=0))

    def _roll(self, node: Node, before: Array, reach: Array) -> tuple[Array, Array]:
        """The sure total that the node is worth: for each draw, and over them all."""
        cash = self.problem.sign * self.amount(node, "payoff") - self.amount(node, "cost")
        self.totals[node] = gains = before + cash / self._growth**node.years
        if node.kind == "chance":
            own = self._probabilities(node)
            self.chances.update(zip(node.children, own, strict=True))
            ends = [
                self._roll(child, gains, reach * each)[0]
                for child, each in zip(node.children, own, strict=True)
            ]
            gains = self.utility.equivalent(np.stack(np.broadcast_arrays(*ends)), own)
        elif node.kind == "decision":
            stop_if_cancelled()
            options = [self._roll(child, gains, reach) for child in node.children]
            stacked, values = (
                np.stack(np.broadcast_arrays(*each)) for each in zip(*options, strict=True)
            )
            is_best = values >= values.max(axis=0) - TIE * np.abs(values).max(axis=0)
            self.choices[node] = best = is_best.argmax(axis=0)
            gains = np.take_along_axis(stacked, best[None, None], axis=0)[0] + 0 * values.sum(
                axis=0
            )
        whole = self._over_draws(gains, reach)
        self.worths[node] = whole - before.mean(axis=0)
        return gains, whole

    def value(self, node: Node) -> float:
        """In the first case, as a payoff or a cost."""
        scale = max(float(np.abs(self.totals[each]).max()) for each in (node, *node.children))
        return float(tidy(self.problem.sign * self.worths[node][0], scale))

    def best(self, node: Node) -> list[Node]:
        """The options of a decision that tie for the best, in the first case."""
        values = np.array([self.worths[each][0] for each in node.children])
        return [
            each
            for each, value in zip(node.children, values, strict=True)
            if value >= values.max() - TIE * np.abs(values).max()
        ]

    def chosen(self, node: Node) -> Node:
        return node.children[int(self.choices[node][0])]

    def chance(self, node: Node) -> float:
        return float(tidy(self.chances[node].mean()))


def first_options(problem: Problem) -> list[Node]:
    return problem.root.children if problem.root.kind == "decision" else [problem.root]


def option_values(problem: Problem, utility: Utility, cases: Cases, count: int) -> Array:
    """By first option and case, as gains."""
    draws = max((len(own) for name, own in problem.drawn.items() if name not in cases), default=1)
    stride, found = max(_CELLS_AT_ONCE // (draws * len(problem.nodes)), 1), []
    for start in range(0, count, stride):
        size = min(stride, count - start)
        rolled = Rolled(
            problem, utility, {key: each[..., start : start + size] for key, each in cases.items()}
        )
        before = rolled.totals[problem.root].mean(axis=0) * (problem.root.kind == "decision")
        found.append(
            [np.broadcast_to(rolled.worths[each] + before, size) for each in first_options(problem)]
        )
    return np.hstack(found)
