"""Where a model's answer changes, over two columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import numpy as np
import polars as pl

from orebody.analysis.options import Names, option
from orebody.core.errors import InputError
from orebody.core.names import resolve
from orebody.models.fitted import Fitted
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.prepare.encoding import Feature

if TYPE_CHECKING:
    from orebody.charts.boundary import Side
    from orebody.charts.theme import Chart

Boundary = Annotated[
    Names, option("One of two columns to draw the decision boundary over.", picks="column")
]
Margins = Callable[[Sequence[Array]], Array]  # for columns, each row's signed distance

_MOST_MEMBERS, _MOST_POINTS = 20, 800
_LARGEST = 1e100  # that an axis can show
_CELLS, _SHADES = 136, 12  # along an axis of numbers; of an amount
_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])


def boundary_columns(
    problem: Problem, asked: Sequence[str], by_importance: Sequence[str]
) -> list[int]:
    """The two that were asked for, or else the two most important that can be drawn."""
    names = [feature.name for feature in problem.features]
    ranked = [resolve(name, names, "column", "those that the model may use") for name in asked]
    places = [names.index(name) for name in dict.fromkeys(ranked or [*by_importance, *names])]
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


@dataclass(frozen=True, eq=False)
class Canvas:
    pair: Problem  # with only the two columns

    @cached_property
    def _places(self) -> list[Array]:
        pairs = zip(self.pair.features, self.pair.columns, strict=True)
        return [np.where(f.is_blank(column), np.nan, column).astype(float) for f, column in pairs]

    @cached_property
    def _shown(self) -> Array:
        filled = np.flatnonzero((np.abs(self._places) < _LARGEST).all(axis=0))
        return np.sort(np.random.default_rng(self.pair.seed).permutation(filled)[:_MOST_POINTS])

    @cached_property
    def sides(self) -> list["Side"]:
        from orebody.charts.boundary import Side

        found = []
        for feature, values in zip(self.pair.features, self._places, strict=True):
            low, high = -0.5, len(feature.members) - 0.5
            if feature.type != "category":
                inside = values[self._shown if len(self._shown) else np.abs(values) < _LARGEST]
                margin = 0.03 * np.ptp(inside) or 0.5
                low, high = float(inside.min() - margin), float(inside.max() + margin)
            found.append(Side(feature.name, low, high, feature.members, feature.type == "date"))
        return found

    def chart(
        self,
        regions: pl.DataFrame,
        remarks: Sequence[str],
        margins: Margins | None = None,
        is_ruled: bool = False,
    ) -> "Chart":
        """`regions` has `x`, `x2`, `y`, `y2` and `outcome`. If `is_ruled`, each has a border."""
        from orebody.charts.boundary import decision_regions

        pair, shown, random = self.pair, self._shown, np.random.default_rng(self.pair.seed)
        points = {
            axis: values[shown] + random.uniform(-0.3, 0.3, len(shown)) * bool(side.members)
            for axis, side, values in zip("xy", self.sides, self._places, strict=True)
        }
        dots, lines = pl.DataFrame(points | {"outcome": pair.outcomes[shown].astype(float)}), None
        if margins and len(shown):
            own = margins([each[shown] for each in pair.columns]) * (2.0 * pair.outcomes[shown] - 1)
            dots = dots.with_columns(is_ringed=own <= 1.002)
            remarks = [*remarks, "Ringed rows are support vectors"]
            if not any(side.members for side in self.sides):
                lines = self._contours(margins(self._grid).reshape(_CELLS, _CELLS))
                remarks = [*remarks, "The margin lies between the dashed lines"]
        if len(shown) < len(pair.outcomes):
            remarks = [*remarks, f"{len(shown):,} of {len(pair.outcomes):,} rows are drawn"]
        goal, remark = pair.goal, ". ".join(remarks)
        return decision_regions(
            regions, dots, self.sides, goal.names, goal.positive, goal.name, remark, lines, is_ruled
        )

    @cached_property
    def _edges(self) -> list[Array]:
        return [np.linspace(s.low, s.high, (len(s.members) or _CELLS) + 1) for s in self.sides]

    @cached_property
    def _middles(self) -> list[Array]:
        return [(edges[:-1] + edges[1:]) / 2 for edges in self._edges]

    @cached_property
    def _grid(self) -> list[Array]:
        """The middle of every cell as two columns, the second changing fastest."""
        both = zip(self.sides, np.meshgrid(*self._middles, indexing="ij"), strict=True)
        return [each.ravel().astype(np.uint32 if side.members else float) for side, each in both]

    def regions(self, fitted: Fitted) -> pl.DataFrame:
        """Of a model that reads no other columns: its answers in strips of alike cells."""
        by_name = {side.name: column for side, column in zip(self.sides, self._grid, strict=True)}
        columns = [by_name[each.name] for each in fitted.features]
        (across, up), count = self._edges, len(self._grid[0])
        outcomes = fitted.answer(columns, count).outcomes.astype(float)
        if fitted.goal.is_amount and (step := np.ptp(outcomes) / _SHADES):
            outcomes = outcomes.min() + np.round((outcomes - outcomes.min()) / step) * step
        x, y = np.divmod(np.arange(count), len(up) - 1)
        starts = np.flatnonzero((y == 0) | (outcomes != np.roll(outcomes, 1)))
        lasts = np.append(starts[1:], count) - 1
        corners = {"x": across[x[starts]], "x2": across[x[starts] + 1]}
        corners |= {"y": up[y[starts]], "y2": up[y[lasts] + 1]}
        return pl.DataFrame(corners | {"outcome": outcomes[starts]})

    def _contours(self, heights: Array) -> pl.DataFrame:
        """Marching squares: a stroke through each square of cells that a level crosses once."""
        found = []
        squares = np.indices((_CELLS - 1, _CELLS - 1)).reshape(2, -1).T[:, None] + _CORNERS
        for level in (-1, 0, 1):
            gaps = heights[squares[..., 0], squares[..., 1]] - level
            is_crossed = (gaps[:, :-1] > 0) != (gaps[:, 1:] > 0)
            at, edge = np.nonzero(is_crossed & (is_crossed.sum(axis=1) == 2)[:, None])
            share = (gaps[at, edge] / (gaps[at, edge] - gaps[at, edge + 1]))[:, None]
            cells = squares[at, edge] * (1 - share) + squares[at, edge + 1] * share
            x, y = (
                np.interp(own, range(_CELLS), each)
                for own, each in zip(cells.T, self._middles, strict=True)
            )
            strokes = pl.DataFrame({"x": x[::2], "y": y[::2], "x2": x[1::2], "y2": y[1::2]})
            along = np.ptp(cells, axis=0).argmax() if len(cells) else 0
            is_drawn = (squares[at[::2], 0, along] % 3 < 2) | (level == 0)  # gaps make the dashes
            found.append(strokes.filter(is_drawn).with_columns(is_main=level == 0))
        return pl.concat(found)
