"""Charts of how good predictions are: confusion, ROC, gains, calibration, residuals and profit."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.charts.matrix import heat_map
from orebody.charts.theme import BLUE, MUTED, PALETTE, WIDTH, Chart, data, number_axis, themed
from orebody.core.words import NUMBER, PERCENT, Format, capitalized, shortened

_MOST_POINTS, _MOST_CLASSES = 1000, 20
_SIDE = 320


def _thinned(frame: pl.DataFrame) -> pl.DataFrame:
    return frame[np.unique(np.linspace(0, frame.height - 1, _MOST_POINTS).astype(int))]


def guide(x: Sequence[float], y: Sequence[float]) -> Any:
    ends = pl.DataFrame({"x": x, "y": y}, dict.fromkeys("xy", pl.Float64))
    return (
        alt.Chart(data(ends))
        .mark_line(color=MUTED, strokeDash=[5, 4], strokeWidth=1.5)
        .encode(x="x:Q", y="y:Q")
    )


def _against_diagonal(x: pl.Series, y: pl.Series, has_dots: bool = False) -> Any:
    frame, whole = (
        _thinned(pl.DataFrame({"x": x, "y": y})).with_row_index("at"),
        alt.Scale(domain=[0, 1]),
    )
    line = (
        alt.Chart(data(frame))
        .mark_line(strokeWidth=2.2, point=has_dots, strokeJoin="round")
        .encode(
            x=alt.X("x:Q", scale=whole, axis=number_axis(PERCENT, x.name)),
            y=alt.Y("y:Q", scale=whole, axis=number_axis(PERCENT, y.name)),
            order="at:Q",
        )
    )
    return alt.layer(line, guide([0, 1], [0, 1])).properties(width=_SIDE, height=_SIDE - 40)


def confusion(counts: NDArray[Any], names: Sequence[str]) -> Chart:
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    cells, shown = counts[np.ix_(kept, kept)], [names[at] for at in kept]
    shades = cells / np.maximum(counts.sum(axis=1)[kept, None], 1e-9) * (2 * np.eye(len(kept)) - 1)
    part = f"The {len(kept)} commonest of {len(names):,} classes" if len(kept) < len(names) else ""
    texts = np.vectorize(NUMBER.brief)(cells.astype(object))
    return heat_map(
        shades, shown, shown, "Actual class (down) against predicted (across)", part, texts
    )


def roc(curve: pl.DataFrame, positive: str, auc: float | None) -> Chart:
    x = curve["false_positive_rate"].alias("Other rows wrongly called so")
    chart = _against_diagonal(x, curve["true_positive_rate"].alias("Positive rows caught"))
    area = "" if auc is None else f"AUC {auc:.3f}. "
    return themed(
        chart, f"ROC curve of {shortened(positive, 60)}", f"{area}The dashed line is chance"
    )


def lift(tenths: pl.DataFrame, positive: str) -> Chart:
    taken = "Rows taken, from the highest score down"
    gains = _against_diagonal(
        pl.Series(taken, [0.0, *tenths["share"]]),
        pl.Series("Positive rows caught", [0.0, *tenths["gain"]]),
        True,
    )
    lifts = (
        alt.Chart(data(tenths.select(x="share", y="lift")))
        .mark_line(strokeWidth=2.2, point=True)
        .encode(
            x=alt.X("x:Q", axis=number_axis(PERCENT, taken)),
            y=alt.Y("y:Q", axis=number_axis(NUMBER, "Lift: times the overall rate")),
        )
    )
    beside = alt.layer(lifts, guide([0, 1], [1, 1])).properties(width=_SIDE, height=_SIDE - 40)
    return themed(
        alt.hconcat(gains, beside, spacing=40),
        f"Gains and lift for {shortened(positive, 60)}",
        "The dashed lines are chance",
    )


def calibration(tenths: pl.DataFrame, positive: str) -> Chart:
    chart = _against_diagonal(
        tenths["predicted"].alias("Probability given"),
        tenths["observed"].alias("Share that was so"),
        True,
    )
    return themed(
        chart,
        f"Calibration for {shortened(positive, 60)}",
        "On the dashed line, a probability means what it says",
    )


def residuals(rows: pl.DataFrame, target: str, shown_as: Format) -> Chart:
    shown = rows.sample(min(rows.height, _MOST_POINTS), seed=0)
    target, predicted = shortened(target, 40), shown["predicted"].to_numpy()
    ends = [predicted.min(), predicted.max()]

    def panel(y: str, title: str, perfect: Sequence[float]) -> Any:
        dots = (
            alt.Chart(data(shown.select(x="predicted", y=y)))
            .mark_circle(size=32, opacity=0.5)
            .encode(
                x=alt.X(
                    "x:Q",
                    scale=alt.Scale(zero=False),
                    axis=number_axis(shown_as, f"Predicted {target}"),
                ),
                y=alt.Y("y:Q", scale=alt.Scale(zero=False), axis=number_axis(shown_as, title)),
            )
        )
        return alt.layer(dots, guide(ends, perfect)).properties(width=_SIDE, height=_SIDE - 40)

    both = alt.hconcat(
        panel("actual", f"Actual {target}", ends),
        panel("residual", "Actual less predicted", [0, 0]),
        spacing=40,
    )
    part = (
        f"A random {shown.height:,} of {rows.height:,} rows. " if shown.height < rows.height else ""
    )
    return themed(both, "", f"{part}A perfect prediction lies on the dashed line")


def profit(curve: pl.DataFrame, best_share: float, best: float) -> Chart:
    line = (
        alt.Chart(data(_thinned(curve).select(x="share", y="profit")))
        .mark_line(strokeWidth=2.2, color=BLUE)
        .encode(
            x=alt.X(
                "x:Q", axis=number_axis(PERCENT, "Rows contacted, from the highest score down", 10)
            ),
            y=alt.Y("y:Q", scale=alt.Scale(padding=20), axis=number_axis(NUMBER, "Profit")),
        )
    )
    text = f"{NUMBER.brief(best)} at {PERCENT(best_share, 0)}"
    peak = alt.Chart(data(pl.DataFrame({"x": [best_share], "y": [best], "text": [text]}))).encode(
        x="x:Q", y="y:Q"
    )
    align: Any = "left" if best_share < 0.1 else "right" if best_share > 0.9 else "center"
    layers = alt.layer(
        line,
        guide([0, 1], [0, curve["profit"][-1]]),
        peak.mark_circle(size=90, opacity=1, color=PALETTE[1]),
        peak.mark_text(dy=-13, align=align, fontWeight="bold").encode(text="text:N"),
    )
    return themed(
        layers.properties(width=WIDTH - 40, height=280),
        "Profit",
        "The dashed line is contacting rows at random",
    )


def leaderboard(
    rows: pl.DataFrame, chosen: str, label: str, shown_as: Format, rises: bool
) -> Chart:
    """`method`, `score`, `verdict`, and the `reach` of chance in its gap; the best first."""
    is_chosen, toward = pl.col("method") == chosen, 1 if rises else -1
    colors = pl.when(is_chosen).then(pl.lit(PALETTE[1])).when(pl.col("verdict") == "worse")
    frame = rows.with_row_index("row").with_columns(
        color=colors.then(pl.lit(MUTED)).otherwise(pl.lit(BLUE)),
        end=pl.col("score") + toward * pl.col("reach"),
        text=pl.Series(map(shown_as.brief, rows["score"])),
        method=pl.when(is_chosen).then(pl.col("method") + " (chosen)").otherwise("method"),
    )
    base = alt.Chart(data(frame), width=WIDTH - 160, height=alt.Step(24)).encode(
        y=alt.Y("row:O", axis=None)
    )
    scale = alt.Scale(zero=False, padding=50, nice=False, reverse=not rises)
    along = alt.X("score:Q", scale=scale, axis=number_axis(shown_as, capitalized(label), 7))
    color = alt.Color("color:N", scale=None)
    layers = alt.layer(
        alt.Chart(data(frame[:1])).mark_rule(color=MUTED, strokeDash=[5, 4]).encode(x="score:Q"),
        base.mark_rule(strokeWidth=3, opacity=0.45).encode(x="score:Q", x2="end", color=color),
        base.mark_circle(size=90, opacity=1).encode(x=along, color=color),
        base.mark_text(align="right", dx=-9, fontSize=11).encode(x="score:Q", text="text:N"),
        base.mark_text(align="right", x=-8).encode(text="method:N"),
    )
    return themed(layers, "", "A line shows how much of the gap to the best chance could explain")
