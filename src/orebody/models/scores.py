"""How good predictions are, in numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from orebody.models.goal import Array, Goal
from orebody.prepare.shares import wilson_interval

FALSE_ALARM = 0.05
DEVIATE = 1.959963984540054  # of a 95% interval

_TENTHS = np.arange(1, 11) / 10


@dataclass(frozen=True, eq=False)
class Ranking:
    """What taking the rows from the highest score down gives, at each distinct score."""

    cutoffs: Array
    taken: Array
    hits: Array

    @classmethod
    def of(cls, scores: Array, is_positive: Array, weights: Array) -> "Ranking":
        cutoffs, place = np.unique(-scores, return_inverse=True)
        sums = (np.bincount(place, each).cumsum() for each in (weights, weights * is_positive))
        return cls(0.0 - cutoffs, *sums)

    @cached_property
    def roc(self) -> pl.DataFrame:
        misses = self.taken - self.hits
        return pl.DataFrame(
            {
                "cutoff": [None, *self.cutoffs.tolist()],
                "false_positive_rate": np.append(0, misses / misses[-1]),
                "true_positive_rate": np.append(0, self.hits / self.hits[-1]),
            }
        )

    @cached_property
    def auc(self) -> float:
        """The chance that a positive row outscores a negative one, ties counting half."""
        misses, hits = np.append(0, self.taken - self.hits), np.append(0, self.hits)
        return float(np.trapezoid(hits, misses) / (hits[-1] * misses[-1]))

    def lift(self) -> pl.DataFrame:
        """By tenths of the rows. Rows of one score are taken in proportion."""
        rows = _TENTHS * self.taken[-1]
        hits = np.interp(rows, np.append(0, self.taken), np.append(0, self.hits))
        gain = hits / self.hits[-1]
        columns = {"share": _TENTHS, "rows": rows, "positives": hits, "rate": hits / rows}
        return pl.DataFrame(columns | {"gain": gain, "lift": gain / _TENTHS})


@dataclass(frozen=True, eq=False)
class Scores:
    """Predictions beside the truth."""

    goal: Goal
    actual: Array
    predicted: Array
    chances: Array | None  # of the positive class, or any score that rises with that
    baseline: Array  # what doing nothing would have predicted
    weights: Array
    groups: Array | None = None

    @cached_property
    def metrics(self) -> dict[str, Any]:
        found = self._of_amounts() if self.goal.is_amount else self._of_classes()
        return found | {"tested_rows": len(self.actual)}

    @property
    def _by_row(self) -> tuple[Any, ...]:
        return self.actual, self.predicted, self.chances, self.baseline, self.weights, self.groups

    def rows(self, chosen: Array) -> "Scores":
        kept: list[Any] = [None if each is None else each[chosen] for each in self._by_row]
        return Scores(self.goal, *kept)

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        alike = zip(*(part._by_row for part in parts), strict=True)
        whole: list[Any] = [None if each[0] is None else np.concatenate(each) for each in alike]
        # A model that gives all its rows one chance ranks none, though its folds differ a little.
        chances = [part.chances for part in parts]
        if all(each is not None and len(each) > 1 and not np.ptp(each) for each in chances):
            whole[2] = np.full_like(whole[2], whole[2].mean())
        return cls(parts[0].goal, *whole)

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.weights))

    def losses(self, predicted: Array) -> Array:
        """Each row's squared error, or the cost of its mistake."""
        if self.goal.is_amount:
            return np.asarray((predicted - self.actual) ** 2)
        if self.goal.costs is None:
            return np.asarray(predicted != self.actual, float)
        return np.asarray(self.goal.costs[self.actual, predicted])

    def standard_error(self, values: Array) -> float:
        """Of the mean. Rows of one group are not taken to be independent."""
        pulls: Array = self.weights * (values - self.mean(values))
        if self.groups is not None:
            pulls = np.bincount(np.unique(self.groups, return_inverse=True)[1], pulls)
        return float(math.sqrt(pulls @ pulls) / self.weights.sum())

    @cached_property
    def independent_rows(self) -> float:
        """How many equal, independent rows would tell as much (Kish, 1965)."""
        rows = float(self.weights.sum() ** 2 / (self.weights @ self.weights))
        right = self.actual == self.predicted
        if self.groups is None or not (error := self.standard_error(right)):
            return rows
        return min(rows, self.mean(right) * (1 - self.mean(right)) / error**2)

    @cached_property
    def confusion(self) -> Array:
        """Rows by actual class (down) and predicted class (across)."""
        return confusion_of(self.actual, self.predicted, self.weights, len(self.goal.classes))

    @property
    def ranked_by(self) -> Array:
        """Without chances, the rows that are called positive come before the rest."""
        return (
            np.asarray(self.predicted == self.goal.positive, float)
            if self.chances is None
            else self.chances
        )

    @cached_property
    def ranking(self) -> Ranking | None:
        is_positive = self.actual == self.goal.positive
        if self.goal.is_amount or is_positive.all() or not is_positive.any():
            return None
        return Ranking.of(self.ranked_by, is_positive, self.weights)

    def by_class(self) -> pl.DataFrame:
        counts = self.confusion
        hits, actual, called = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
        frame = pl.DataFrame({"class": self.goal.classes, "rows": as_counts(actual)})
        with np.errstate(invalid="ignore"):
            rates = {
                "precision": hits / called,
                "recall": hits / actual,
                "f1": 2 * hits / (actual + called),
            }
        return frame.hstack(pl.DataFrame(rates, nan_to_null=True))

    def calibration(self) -> pl.DataFrame:
        """The rows by tenths of their predicted chance, and how often it came true."""
        assert self.chances is not None
        tenth = np.minimum(self.chances * 10 + 1e-9, 9).astype(int)
        rows = np.bincount(tenth, self.weights, 10)
        happened = self.actual == self.goal.positive
        means = {
            name: np.bincount(tenth, self.weights * values, 10)[rows > 0] / rows[rows > 0]
            for name, values in (("predicted", self.chances), ("observed", happened))
        }
        bounds = {"from": (np.arange(10) / 10)[rows > 0], "to": _TENTHS[rows > 0]}
        return pl.DataFrame(bounds | {"rows": as_counts(rows[rows > 0])} | means)

    def _of_classes(self) -> dict[str, Any]:
        counts, positive = self.confusion, self.goal.positive
        total, actual, called = counts.sum(), counts.sum(axis=1), counts.sum(axis=0)
        accuracy, by_chance = float(counts.trace() / total), float(actual @ called / total**2)
        low, high = wilson_interval(min(accuracy, 1), self.independent_rows)
        hits = counts[positive, positive]
        false, missed = called[positive] - hits, actual[positive] - hits
        cells = as_counts(np.array([hits, false, missed, total - hits - false - missed])).tolist()
        classes = self.by_class()
        found = {
            "accuracy": accuracy,
            "accuracy_low": low,
            "accuracy_high": high,
            "baseline_accuracy": self.mean(self.baseline == self.actual),
            "kappa": (accuracy - by_chance) / (1 - by_chance) if by_chance < 1 else None,
            **classes.select("precision", "recall", "f1").row(positive, named=True),
            "macro_f1": classes["f1"].mean(),
            "false_positive_rate": cells[1] / (cells[1] + cells[3])
            if cells[1] + cells[3]
            else None,
            **dict(zip(_CELLS, cells, strict=True)),
            **self._auc(),
        }
        if self.goal.costs is not None:
            found["mean_cost"] = self.mean(self.losses(self.predicted))
            found["baseline_cost"] = self.mean(self.losses(self.baseline))
        return found

    def _auc(self) -> dict[str, float | None]:
        """With the interval of Hanley and McNeil (1982), in Newcombe's (2006) score form."""
        if self.chances is None or self.ranking is None:
            return {"auc": None}
        auc, share = self.ranking.auc, self.ranking.hits[-1] / self.ranking.taken[-1]
        rows = self.independent_rows
        tried = np.linspace(0, 1, 10_001)
        pairs = 1 + max(rows / 2 - 1, 0) * ((1 - tried) / (2 - tried) + tried / (1 + tried))
        variance = tried * (1 - tried) * pairs / (rows**2 * share * (1 - share))
        likely = np.append(tried[(tried - auc) ** 2 <= DEVIATE**2 * variance], auc)
        return {"auc": auc, "auc_low": float(likely.min()), "auc_high": float(likely.max())}

    def _of_amounts(self) -> dict[str, Any]:
        errors = self.predicted - self.actual
        squared, spread = (
            self.mean(errors**2),
            self.mean((self.actual - self.mean(self.actual)) ** 2),
        )
        # Squared errors are skewed, so the interval is made for the logarithm.
        factor = math.exp(DEVIATE * self.standard_error(errors**2) / squared / 2) if squared else 1
        return {
            "rmse": math.sqrt(squared),
            "rmse_low": math.sqrt(squared) / factor,
            "rmse_high": math.sqrt(squared) * factor,
            "baseline_rmse": math.sqrt(self.mean(self.losses(self.baseline))),
            "mae": self.mean(np.abs(errors)),
            "bias": self.mean(errors),
            "r_squared": 1 - squared / spread if np.ptp(self.actual) and spread else None,
        }


_CELLS = ("true_positives", "false_positives", "false_negatives", "true_negatives")


def confusion_of(actual: Array, predicted: Array, weights: Array | None, classes: int) -> Array:
    cells = actual.astype(np.int64) * classes + predicted
    return np.bincount(cells, weights, classes * classes).reshape(classes, classes)


def as_counts(weights: Array) -> Array:
    """Whole numbers, unless some rows are fractions."""
    whole = np.rint(weights)
    is_whole = np.abs(weights - whole).max(initial=0) < 1e-6 and whole.max(initial=0) < 2**62
    return whole.astype(np.int64) if is_whole else weights
