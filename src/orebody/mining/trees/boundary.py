"""Where a tree's answer changes, over two columns."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import polars as pl

from orebody.mining.trees.conditions import Condition, Members
from orebody.mining.trees.model import FittedTree
from orebody.mining.trees.prune import with_at_most
from orebody.models.boundary import Canvas
from orebody.models.problem import Problem

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_LEAVES = 500


def boundary_chart(
    fitted: FittedTree, pair: Problem, fit: Callable[[Problem], FittedTree]
) -> "Chart":
    """`pair` has only the two columns. A tree that reads others is grown anew from those two."""
    names, remarks = [feature.name for feature in pair.features], []
    if not {feature.name for feature in fitted.features} <= set(names):
        fitted, remarks = fit(pair), ["A tree grown from these two columns alone"]
    if len(fitted.tree.leaves) > _MOST_LEAVES:
        fitted = replace(fitted, tree=with_at_most(fitted.tree, _MOST_LEAVES))
        remarks.append(f"Its main {_MOST_LEAVES} leaves")
    canvas, regions = Canvas(pair), []
    for leaf in fitted.leaves:
        conditions = {
            fitted.features[at].name: each for at, (each, _) in fitted.rules[leaf].items()
        }
        spans = (_spans(conditions.get(side.name), side.low, side.high) for side in canvas.sides)
        regions += [(*x, *y, fitted.outcomes[leaf].item()) for x, y in product(*spans)]
    areas = pl.DataFrame(
        regions, dict.fromkeys(["x", "x2", "y", "y2", "outcome"], pl.Float64), orient="row"
    )
    return canvas.chart(areas, remarks, is_ruled=True)


def _spans(condition: Condition | None, low: float, high: float) -> Iterator[tuple[float, float]]:
    if condition is None:
        yield low, high
    elif isinstance(condition, Members):
        yield from ((code - 0.5, code + 0.5) for code in condition.codes if code < high)
    elif condition.numbers:
        start = low if condition.above is None else max(low, condition.above)
        stop = high if condition.at_most is None else min(high, condition.at_most)
        if start < stop:
            yield start, stop
