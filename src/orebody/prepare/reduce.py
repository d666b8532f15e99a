"""`reduce`: principal components, with their loadings and the variance that they explain."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, Seed, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.names import unused_names
from orebody.core.words import PERCENT, STRENGTH, counted, listing
from orebody.prepare.choosing import Features, Ignore, candidates, choose
from orebody.table.table import Table

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_ENOUGH = 0.9  # of the variance
_MOST_TOLD, _MOST_DRAWN_COLUMNS, _MOST_DRAWN_COMPONENTS = 3, 25, 10
_METHOD = (
    "Each column loses its mean and is divided by its scale. The components are the singular "
    "vectors of that table: the directions of most variance, at right angles to each other. A "
    "row's score is the sum of its scaled values times the loadings. Each component is turned so "
    "that its largest loading is positive."
)


@dataclass(frozen=True, eq=False)
class Components:
    """What `reduce` learned. `transform` gives the scores of any rows."""

    columns: list[str]
    means: NDArray[Any]
    scales: NDArray[Any]
    loadings: NDArray[Any]  # by column and component

    @property
    def names(self) -> list[str]:
        return [f"PC{number}" for number in range(1, self.loadings.shape[1] + 1)]

    def transform(self, data: Data, **common: Unpack[Common]) -> pl.DataFrame:
        """The columns that took no part, then a score for each component."""
        table = load(data, common)
        scores = _scaled(_matrix(table, self.columns), self.means, self.scales) @ self.loadings
        used = set(map(table.resolve, self.columns))
        others = [column for column in table.frame if column.name not in used]
        names = unused_names((column.name for column in others), self.names)
        return pl.DataFrame(
            [*map(pl.Series.alias, others, names), *map(pl.Series, self.names, scores.T)]
        )


@analysis(takes="table", example=("customers.csv", {"components": 2}))
def reduce(
    data: Data,
    *,
    components: Annotated[
        int | None, option("How many to keep; by default enough for 90% of the variance.", ge=1)
    ] = None,
    features: Features = (),
    ignore: Ignore = (),
    scale: Annotated[
        Literal["standard", "range", "none"],
        option("What each column is divided by, so that units do not matter."),
    ] = "standard",
    seed: Seed = 0,
    **common: Unpack[Common],
) -> Result:
    """Finds the principal components of the numbers, their loadings and each row's scores."""
    table = load(data, common)
    names = candidates(table, features, ignore)
    table.require_rows(2, "Finding components")
    names, notes = choose(names, lambda name: _flaw(table, name, bool(features)))
    if len(names) < 2:
        raise InputError(
            " ".join(
                [
                    f"Components need two number columns that vary, and {table.name} has "
                    f"{len(names)}.",
                    *notes,
                ]
            )
        )
    matrix = _matrix(table, names)
    if np.nanmax(np.abs(matrix)) > 1e100:
        raise InputError("Some values are too large to square. Rescale them first.")
    if blanks := int(np.isnan(matrix).sum()):
        notes.append(f"{counted(blanks, 'blank cell')} took the mean of the column.")
    means = np.nanmean(matrix, axis=0)
    scales = np.ones(len(names))
    if scale != "none":
        scales = (
            np.nanstd(matrix, axis=0, ddof=1)
            if scale == "standard"
            else np.nanmax(matrix, axis=0) - np.nanmin(matrix, axis=0)
        )
    variances, directions = _decompose(_scaled(matrix, means, scales))
    shares = variances / variances.sum()
    if components and components > len(variances):
        raise InputError(
            f"{len(names)} columns and {table.frame.height:,} rows have only "
            f"{counted(len(variances), 'component')}. Ask for fewer."
        )
    kept = components or min(
        len(shares), max(2, int(np.searchsorted(shares.cumsum(), _ENOUGH)) + 1)
    )
    model = Components(names, means, scales, directions[:, :kept])

    summary = pl.DataFrame(
        {
            "component": model.names,
            "variance": variances[:kept],
            "explained": shares[:kept],
            "cumulative": shares.cumsum()[:kept],
        }
    )
    loadings = pl.DataFrame({"name": names} | dict(zip(model.names, model.loadings.T, strict=True)))
    scores = cache(lambda: model.transform(table))
    charts = {
        "variance": lambda: _variance_chart(summary),
        "loadings": lambda: _loadings_chart(model),
    }
    if kept > 1:
        charts["map"] = lambda: _map(table, scores(), seed)
    return Result(
        f"Principal components of {table.name}",
        findings=lambda: list(_findings(model, shares)),
        notes=[*table.notes, *notes],
        metrics={
            "components": kept,
            "explained": float(shares[:kept].sum()),
            "rows": table.frame.height,
        },
        tables={"components": summary, "loadings": loadings, "scores": scores},
        charts=charts,
        formats={"explained": PERCENT, "cumulative": PERCENT},
        view=lambda: [
            Block("Components", chart="variance", table=summary),
            Block(
                "Loadings",
                chart="loadings",
                table=loadings,
                formats=dict.fromkeys(model.names, STRENGTH),
            ),
            *([Block("", chart="map")] if kept > 1 else []),
        ],
        steps=[
            Block(
                "Centering and scaling",
                _METHOD,
                table=pl.DataFrame({"name": names, "mean": means, "scale": scales}),
            )
        ],
        model=model,
    )


def _flaw(table: Table, name: str, is_asked: bool) -> str | None:
    if not is_asked and table.kind(name) != "number":
        return "identifier" if table.kind(name) == "identifier" else "no number"
    values = table.finite(name)
    return "constant" if values.min() == values.max() else None


def _matrix(table: Table, names: list[str]) -> NDArray[Any]:
    return pl.DataFrame([table.finite(name) for name in names]).to_numpy(writable=True)


def _scaled(matrix: NDArray[Any], means: NDArray[Any], scales: NDArray[Any]) -> NDArray[Any]:
    matrix -= means
    matrix /= scales
    matrix[np.isnan(matrix)] = 0
    return matrix


def _decompose(scaled: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each component's variance, the largest first, and the components as columns."""
    rows, columns = scaled.shape
    if rows > 10 * columns:  # the small square matrix has the same vectors, for far less work
        _, squares, directions = np.linalg.svd(scaled.T @ scaled, hermitian=True)
    else:
        _, singular, directions = np.linalg.svd(scaled, full_matrices=False)
        squares = singular**2
    count = min(rows - 1, columns)
    directions = directions[:count].T
    largest = directions[np.abs(directions).round(9).argmax(axis=0), np.arange(count)]
    return squares[:count] / (rows - 1), directions * np.sign(largest)


def _findings(model: Components, shares: NDArray[Any]) -> Iterator[str]:
    kept = len(model.names)
    yield (
        f"{counted(kept, 'component holds', 'components hold')} {PERCENT(shares[:kept].sum())} of "
        f"the variation in {len(model.columns):,} columns."
    )
    for name, share, loadings in zip(
        model.names[:_MOST_TOLD], shares, model.loadings.T, strict=False
    ):
        leading = [
            at
            for at in np.argsort(-np.abs(loadings), kind="stable")
            if abs(loadings[at]) >= 0.5 * loadings.max()
        ]
        high, low = (
            [model.columns[at] for at in leading if loadings[at] * sign > 0] for sign in (1, -1)
        )
        against = f", and falls with {listing(low, most=4)}" if low else ""
        yield f"{name} ({PERCENT(share)}) rises with {listing(high, most=4)}{against}."


def _variance_chart(summary: pl.DataFrame) -> "Chart":
    from orebody.charts.basic import bars

    return bars(
        summary["component"], [(summary["explained"].alias("Share of the variance"), PERCENT)]
    )


def _loadings_chart(model: Components) -> "Chart":
    from orebody.charts.matrix import heat_map

    loadings = model.loadings[:, :_MOST_DRAWN_COMPONENTS]
    shown = np.sort(np.argsort(-np.abs(loadings).max(axis=1), kind="stable")[:_MOST_DRAWN_COLUMNS])
    is_cut = loadings[shown].shape != model.loadings.shape
    part = (
        f"The {len(shown)} weightiest of {len(model.columns):,} columns, in the first "
        f"{loadings.shape[1]} components"
        if is_cut
        else ""
    )
    return heat_map(
        loadings[shown],
        [model.columns[at] for at in shown],
        model.names[: loadings.shape[1]],
        "",
        part,
    )


def _map(table: Table, scores: pl.DataFrame, seed: int) -> "Chart":
    from orebody.charts.matrix import points

    few = (
        name
        for name in reversed(table.frame.columns)
        if table.kind(name) == "category" and 1 < len(table.dictionary(name).members) <= 6
    )
    colored = next(few, None)
    return points(
        scores["PC1"],
        scores["PC2"],
        table.frame[colored] if colored else None,
        seed,
        "The rows on the first two components",
    )
