"""Where a tree's answer changes, over two columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.names import resolve
from orebody.mining.trees.conditions import Condition, Members
from orebody.mining.trees.model import FittedTree
from orebody.mining.trees.prune import with_at_most
from orebody.models.problem import Problem
from orebody.prepare.encoding import Feature

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_MEMBERS, _MOST_POINTS, _MOST_LEAVES = 20, 800, 500
_LARGEST = 1e100  # that an axis can show


def boundary_columns(
    problem: Problem, asked: Sequence[str], by_importance: Sequence[str]
) -> list[int]:
    """The two that were asked for, or else the two most important that can be drawn."""
    names = [feature.name for feature in problem.features]
    ranked = [resolve(name, names, "column", "those that the tree may use") for name in asked] or [
        *by_importance,
        *names,
    ]
    places = [names.index(name) for name in dict.fromkeys(ranked)]
    drawable = (at for at in places if _can_be_drawn(problem.features[at], problem.columns[at]))
    found = list(islice(drawable, 2))
    if asked and not len(asked) == len(found) == 2:
        raise InputError(
            f"--boundary takes two columns, of numbers or of up to {_MOST_MEMBERS} categories."
        )
    return found if len(found) == 2 else []


def _can_be_drawn(feature: Feature, column: Array) -> bool:
    if feature.type == "category":
        return 0 < len(feature.members) <= _MOST_MEMBERS
    return bool((np.abs(column[:_MOST_POINTS]) < _LARGEST).any())


def boundary_chart(
    fitted: FittedTree, pair: Problem, fit: Callable[[Problem], FittedTree]
) -> "Chart":
    """`pair` has only the two columns. A tree that reads others is grown anew from those two."""
    from orebody.charts.boundary import Side, decision_regions

    names, remarks = [feature.name for feature in pair.features], []
    if not {feature.name for feature in fitted.features} <= set(names):
        fitted, remarks = fit(pair), ["A tree grown from these two columns alone"]
    if len(fitted.tree.leaves) > _MOST_LEAVES:
        fitted = replace(fitted, tree=with_at_most(fitted.tree, _MOST_LEAVES))
        remarks.append(f"Its main {_MOST_LEAVES} leaves")
    places = [
        np.where(f.is_blank(c), np.nan, c).astype(float)
        for f, c in zip(pair.features, pair.columns, strict=True)
    ]
    filled = np.flatnonzero((np.abs(places) < _LARGEST).all(axis=0))
    random = np.random.default_rng(pair.seed)
    shown = np.sort(random.permutation(filled)[:_MOST_POINTS])
    if len(shown) < len(pair.outcomes):
        remarks.append(f"{len(shown):,} of {len(pair.outcomes):,} rows are drawn")

    sides, points = [], {}
    for axis, feature, values in zip("xy", pair.features, places, strict=True):
        if feature.type == "category":
            low, high = -0.5, len(feature.members) - 0.5
            points[axis] = values[shown] + random.uniform(-0.3, 0.3, len(shown))
        else:
            inside = values[shown] if len(shown) else values[np.abs(values) < _LARGEST]
            margin = 0.03 * np.ptp(inside) or 0.5
            low, high, points[axis] = inside.min() - margin, inside.max() + margin, values[shown]
        sides.append(
            Side(feature.name, float(low), float(high), feature.members, feature.type == "date")
        )

    regions = []
    for leaf in fitted.leaves:
        conditions = {
            fitted.features[at].name: each for at, (each, _) in fitted.rules[leaf].items()
        }
        spans = (_spans(conditions.get(side.name), side.low, side.high) for side in sides)
        regions += [(*x, *y, fitted.outcomes[leaf].item()) for x, y in product(*spans)]
    areas = pl.DataFrame(
        regions, dict.fromkeys(["x", "x2", "y", "y2", "outcome"], pl.Float64), orient="row"
    )
    dots = pl.DataFrame(points | {"outcome": pair.outcomes[shown].astype(float)})
    goal = fitted.goal
    return decision_regions(
        areas, dots, sides, goal.names, goal.positive, goal.name, ". ".join(remarks)
    )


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
