"""Scores for people: their findings, tables and charts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.words import NUMBER, PERCENT, STRENGTH, Format
from orebody.models.goal import Array, Goal
from orebody.models.scores import DEVIATE, Scores, as_counts

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

SHARES = ("accuracy", "precision", "recall", "share", "rate", "gain", "observed")
FORMATS = dict.fromkeys(SHARES, PERCENT) | dict.fromkeys(["f1", "kappa", "auc"], STRENGTH)

_MOST_IN_MATRIX = 12  # classes
_NOTABLE_GAP = 0.05  # between the chances given and the rate seen


def confusion_table(counts: Array, goal: Goal) -> pl.DataFrame:
    actual, predicted = np.indices(counts.shape).reshape(2, -1)
    names = {"actual": goal.values(actual), "predicted": goal.values(predicted)}
    return pl.DataFrame(names | {"count": as_counts(counts.ravel())})


def confusion_block(counts: Array, goal: Goal, title: str) -> Block:
    if len(counts) > _MOST_IN_MATRIX:
        cells = confusion_table(counts - np.diag(counts.diagonal()), goal).filter(
            pl.col("count") > 0
        )
        commonest = cells.sort("count", descending=True, maintain_order=True)
        return Block(title, "The commonest mistakes.", table=commonest, most_rows=10)
    matrix = pl.DataFrame(as_counts(counts), orient="row").insert_column(
        0, pl.Series("actual", goal.names)
    )
    return Block(
        title, table=matrix, headings=["actual", *(f"predicted\n{name}" for name in goal.names)]
    )


@dataclass(frozen=True, eq=False)
class Assessment:
    scores: Scores
    rows: str  # which were tested: "rows that it had not seen"
    method: str = ""
    has_probabilities: bool = True  # or else scores that only rank the rows

    def findings(self) -> list[str]:
        return list(self._of_amounts() if self.scores.goal.is_amount else self._of_classes())

    def _likely(self, name: str, show: Callable[[float], str]) -> str:
        low, high = (show(self.scores.metrics[f"{name}_{end}"]) for end in ("low", "high"))
        return f"(likely between {low} and {high}{self.method and '; '}{self.method})"

    def _of_classes(self) -> Iterator[str]:
        scores, goal, found = self.scores, self.scores.goal, self.scores.metrics
        usual = np.unique(scores.baseline)
        doing_nothing = goal.names[usual[0]] if len(usual) == 1 else "the commonest class"
        yield (
            f"On {self.rows}, it is right {PERCENT(found['accuracy'])} of the time "
            f"{self._likely('accuracy', PERCENT)}. Always answering {doing_nothing} is right "
            f"{PERCENT(found['baseline_accuracy'])} of the time."
        )
        if goal.costs is not None:
            yield (
                f"Its mistakes cost {NUMBER(found['mean_cost'])} a row, against "
                f"{NUMBER(found['baseline_cost'])} for always answering {doing_nothing}."
            )
        if scores.ranking is not None:
            outcome = f"{goal.name} = {goal.names[goal.positive]}"
            catch = f"It never answers {outcome}"
            if found["precision"] is not None:
                catch = (
                    f"It catches {PERCENT(found['recall'])} of the rows with {outcome}, and is "
                    f"right {PERCENT(found['precision'])} of the times that it says so"
                )
            auc = found["auc"]
            yield catch + (
                "." if auc is None else f" (AUC {auc:.2f}, where 0.5 is chance and 1 is perfect)."
            )

    def _of_amounts(self) -> Iterator[str]:
        found, show = self.scores.metrics, self.scores.goal.shown_as.brief
        yield (
            f"On {self.rows}, its typical error (RMSE) is {show(found['rmse'])} "
            f"{self._likely('rmse', show)}. Always answering the mean is off by "
            f"{show(found['baseline_rmse'])}."
        )
        if (explained := found["r_squared"]) is not None:
            share = PERCENT(explained) if explained > 0 else "none"
            yield (
                f"It explains {share} of the variance of {self.scores.goal.name} (R² "
                f"{explained:.3f}), and its mean miss is {show(found['mae'])}."
            )

    def further_findings(self) -> Iterator[str]:
        """What matters when the scores themselves are the subject."""
        scores, found = self.scores, self.scores.metrics
        if scores.goal.is_amount:
            bias = found["bias"]
            if abs(bias) > DEVIATE * scores.standard_error(scores.predicted - scores.actual) > 0:
                side = "high" if bias > 0 else "low"
                yield f"It runs {side}, by {scores.goal.shown_as.brief(abs(bias))} on average."
            return
        if found["kappa"] is not None:
            yield (
                f"Kappa is {found['kappa']:.3f}, where 0 is what guessing would score and 1 is "
                "perfect."
            )
        if scores.chances is None or scores.ranking is None:
            return
        fifth, name = (
            scores.ranking.lift().row(1, named=True),
            scores.goal.names[scores.goal.positive],
        )
        yield (
            f"The fifth of the rows that it scores highest holds {PERCENT(fifth['gain'])} of those "
            f"that are {name}: {fifth['lift']:.1f} times their share."
        )
        gaps = scores.chances - (scores.actual == scores.goal.positive)
        gap = scores.mean(gaps)
        if self.has_probabilities and abs(gap) > max(
            _NOTABLE_GAP, DEVIATE * scores.standard_error(gaps)
        ):
            said = scores.mean(scores.chances)
            yield (
                f"Its probabilities run {'high' if gap > 0 else 'low'}: they average "
                f"{PERCENT(said)}, and {PERCENT(said - gap)} of the rows are {name}."
            )

    def tables(self) -> dict[str, Callable[[], pl.DataFrame]]:
        scores = self.scores
        if scores.goal.is_amount:
            return {"residuals": self._residuals}
        tables: dict[str, Callable[[], pl.DataFrame]] = {
            "confusion": lambda: confusion_table(scores.confusion, scores.goal),
            "classes": scores.by_class,
        }
        if ranking := scores.ranking:
            tables |= {"lift": ranking.lift, "roc": lambda: ranking.roc}
            if scores.chances is not None and self.has_probabilities:
                tables["calibration"] = scores.calibration
        return tables

    def _residuals(self) -> pl.DataFrame:
        actual, predicted = self.scores.actual, self.scores.predicted
        return pl.DataFrame(
            {"actual": actual, "predicted": predicted, "residual": actual - predicted}
        )

    def charts(self) -> dict[str, Callable[[], "Chart"]]:
        def drawn(name: str) -> Callable[[], "Chart"]:
            return lambda: self._chart(name)

        tables = self.tables()
        names = [
            name
            for name in ("confusion", "roc", "lift", "calibration", "residuals")
            if name in tables
        ]
        return {name: drawn(name) for name in names}

    def _chart(self, name: str) -> "Chart":
        from orebody.charts import scores as charts

        scores, goal, table = self.scores, self.scores.goal, self.tables()[name]
        if name == "residuals":
            return charts.residuals(table(), goal.name, goal.shown_as)
        if name == "confusion":
            return charts.confusion(as_counts(scores.confusion), goal.names)
        positive = f"{goal.name} = {goal.names[goal.positive]}"
        if name == "roc":
            return charts.roc(table(), positive, scores.metrics["auc"])
        return (charts.lift if name == "lift" else charts.calibration)(table(), positive)

    def main_block(self) -> Block:
        if self.scores.goal.is_amount:
            return Block(f"Errors on {self.rows}", chart="residuals")
        return confusion_block(
            self.scores.confusion, self.scores.goal, f"Right and wrong on {self.rows}"
        )

    def further_blocks(self) -> Iterator[Block]:
        tables = self.tables()
        if "classes" in tables:
            yield Block("Each class against the rest", table=tables["classes"]())
        if "lift" in tables and self.scores.chances is not None:
            yield Block("", chart="roc")
            counts = dict.fromkeys(["rows", "positives"], Format(places=0))
            yield Block(
                "From the highest score down", chart="lift", table=tables["lift"](), formats=counts
            )
        if "calibration" in tables:
            yield Block("", chart="calibration")

    def working(self) -> Block:
        found = self.scores.metrics
        if self.scores.goal.is_amount:
            formulas = {
                "rmse": "the root of the mean of (actual − predicted)²",
                "mae": "the mean of |actual − predicted|",
                "r_squared": "1 − Σ(actual − predicted)² / Σ(actual − mean)²",
            }
            text = f"Over {found['tested_rows']:,} rows."
        else:
            tp, fp, fn, tn = (
                NUMBER(found[f"{each}s"])
                for each in ("true_positive", "false_positive", "false_negative", "true_negative")
            )
            counts = self.scores.confusion
            by_chance = counts.sum(axis=0) @ counts.sum(axis=1) / counts.sum() ** 2
            formulas = {
                "accuracy": f"right / all = {NUMBER(counts.trace())} / {NUMBER(counts.sum())}",
                "precision": f"TP / (TP + FP) = {tp} / ({tp} + {fp})",
                "recall": f"TP / (TP + FN) = {tp} / ({tp} + {fn})",
                "false_positive_rate": f"FP / (FP + TN) = {fp} / ({fp} + {tn})",
                "f1": "2 × precision × recall / (precision + recall)",
                "kappa": f"(accuracy − chance) / (1 − chance), where chance = {by_chance:.4f}",
            }
            positive = self.scores.goal.names[self.scores.goal.positive]
            text = (
                f"With {positive} as the positive class, TP = {tp}, FP = {fp}, FN = {fn} and TN = "
                f"{tn}."
            )
        rows = [(name.replace("_", " "), how, found[name]) for name, how in formulas.items()]
        schema = {"score": pl.String, "formula": pl.String, "value": pl.Float64}
        table = pl.DataFrame(rows, schema, orient="row")
        return Block(
            "How the scores are worked out", text, table=table, formats={"value": Format(places=4)}
        )
