"""Ways through a tree: the best in words, every strategy, and the risk of each first option."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.core.words import figure
from orebody.decisions.problem import Node, tidy
from orebody.decisions.rollback import Rolled, first_options
from orebody.decisions.sensitivity import short_names

MOST_STRATEGIES = 2000

_MOST_LISTED, _SLICES = 200, 100  # payoffs of a risk profile; past that, equally likely slices


class Lottery(NamedTuple):
    gains: Array
    chances: Array

    def quantiles(self, shares: Any) -> Array:
        order = np.argsort(self.gains, kind="stable")
        places = np.searchsorted(self.chances[order].cumsum(), np.asarray(shares) - 1e-12)
        return np.asarray(self.gains[order][places.clip(max=len(order) - 1)])


def lottery(rolled: Rolled, start: Node, taken: dict[Node, Node] | None = None) -> Lottery:
    """The totals that can come of a node, with these options, or else the best."""

    def ends(node: Node, chance: Array) -> Iterator[tuple[Array, Array]]:
        if node.kind == "payoff":
            gains, own = np.broadcast_arrays(rolled.totals[node][:, 0], chance[:, 0])
            yield gains, own / len(own)
        elif node.kind == "decision":
            yield from ends(taken[node] if taken else rolled.chosen(node), chance)
        else:
            for child in node.children:
                yield from ends(child, chance * rolled.chances[child])

    gains, chances = map(np.concatenate, zip(*ends(start, np.ones((1, 1))), strict=True))
    return Lottery(tidy(gains[chances > 0], float(np.abs(gains).max())), chances[chances > 0])


def policy(rolled: Rolled) -> Iterator[tuple[Node, float]]:
    """The decisions that the best way can come to, with the chance of that."""

    def onward(node: Node, chance: float) -> Iterator[tuple[Node, float]]:
        if node.kind == "decision":
            yield node, chance
            yield from onward(rolled.chosen(node), chance)
        elif node.kind == "chance":
            for child in filter(rolled.chance, node.children):
                yield from onward(child, chance * rolled.chance(child))

    return onward(rolled.problem.root, 1)


def policy_table(rolled: Rolled) -> pl.DataFrame:
    rows = [
        (
            node.title,
            node.place if node.path else None,
            " or ".join(each.name for each in rolled.best(node)),
            rolled.value(rolled.chosen(node)),
            float(tidy(chance)),
        )
        for node, chance in policy(rolled)
    ]
    schema: Any = {
        "decision": str,
        "after": str,
        "choice": str,
        "value": float,
        "probability": float,
    }
    return pl.DataFrame(rows, schema, orient="row")


def cash_of(rolled: Rolled, node: Node) -> str:
    """What the branch itself pays and costs, before discounting."""
    amounts = {part: float(rolled.amount(node, part).mean()) for part in ("payoff", "cost")}
    parts = [
        f"{part} {rolled.problem.show(each)}"
        for part, each in amounts.items()
        if each and (part == "cost" or node.children or node.years or amounts["cost"])
    ]
    return ", ".join(parts) + f" in year {figure(node.years, 3)}" * bool(parts and node.years)


def count_strategies(node: Node) -> int:
    counts = map(count_strategies, node.children)
    return sum(counts) if node.kind == "decision" else math.prod(counts)


def strategies(rolled: Rolled) -> pl.DataFrame:
    """Each is an option for every decision that it can come to."""
    problem = rolled.problem
    names = short_names([each for each in problem.nodes if each.kind == "decision"])

    def plans(node: Node) -> list[dict[Node, Node]]:
        if node.kind == "decision":
            return [{node: child} | rest for child in node.children for rest in plans(child)]
        return [
            {key: value for part in parts for key, value in part.items()}
            for parts in product(*map(plans, node.children))
        ]

    rows = []
    for plan in plans(problem.root):
        words = "; ".join(
            f"if {names[node]}, " * bool(node.path) + option.name for node, option in plan.items()
        )
        rows.append(
            {
                "strategy": words or "No decision",
                **_summary(rolled, lottery(rolled, problem.root, plan)),
            }
        )
    table = pl.DataFrame(rows)
    return table.sort(table.columns[1], descending=not problem.minimizes, maintain_order=True)


def _summary(rolled: Rolled, own: Lottery) -> dict[str, float]:
    sign, mean, scale = rolled.problem.sign, own.gains @ own.chances, float(np.abs(own.gains).max())
    found = {}
    if rolled.utility.about:
        with np.errstate(all="ignore"):
            found["certainty_equivalent"] = float(
                tidy(sign * rolled.utility.equivalent(own.gains, own.chances), scale)
            )
            found["expected_utility"] = float(tidy(rolled.utility.of(own.gains) @ own.chances))
    found["expected_value"] = float(tidy(sign * mean, scale))
    found["deviation"] = float(tidy(np.sqrt((own.gains - mean) ** 2 @ own.chances), scale))
    ends = {"worst": own.gains.min(), "best": own.gains.max()}
    if rolled.problem.is_uncertain:
        ends = dict(zip(("worst_5%", "best_5%"), own.quantiles([0.05, 0.95]), strict=True))
    found |= {name: sign * float(each) + 0.0 for name, each in ends.items()}
    return (
        found
        if rolled.problem.minimizes
        else found | {"chance_of_loss": float(tidy(own.chances[own.gains < 0].sum()))}
    )


def risks(rolled: Rolled) -> pl.DataFrame:
    """For each first option, with the best decisions after it."""
    return pl.DataFrame(
        {"option": each.name, **_summary(rolled, lottery(rolled, each))}
        for each in first_options(rolled.problem)
    )


def risk_profile(rolled: Rolled) -> pl.DataFrame:
    parts = []
    for option in first_options(rolled.problem):
        own = lottery(rolled, option)
        if len(np.unique(own.gains)) > _MOST_LISTED:
            own = Lottery(
                own.quantiles((np.arange(_SLICES) + 0.5) / _SLICES), np.full(_SLICES, 1 / _SLICES)
            )
        payoffs, places = np.unique(rolled.problem.sign * own.gains + 0.0, return_inverse=True)
        chances = np.bincount(places, own.chances)
        columns = {
            "payoff": payoffs,
            "probability": tidy(chances),
            "cumulative": tidy(chances.cumsum()),
        }
        parts.append(pl.DataFrame({"option": option.name, **columns}))
    return pl.concat(parts)


def extreme(rolled: Rolled, node: Node, is_hopeful: bool) -> float:
    """The total if every chance falls out best, or worst, and the decisions make the most of it."""
    if node.kind == "payoff":
        return float(rolled.totals[node][0, 0])
    open_ways = [each for each in node.children if node.kind == "decision" or rolled.chance(each)]
    return (max if is_hopeful or node.kind == "decision" else min)(
        extreme(rolled, each, is_hopeful) for each in open_ways
    )
