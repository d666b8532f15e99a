"""The one score by which models are set against each other, and the error of a gap in it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from orebody.core.words import NUMBER, PERCENT, STRENGTH, Format
from orebody.models.goal import Array
from orebody.models.scores import Scores

Name = Literal["auc", "accuracy", "mean_cost", "rmse"]

_LABELS = {"auc": "AUC", "accuracy": "accuracy", "mean_cost": "cost a row", "rmse": "RMSE"}


@dataclass(frozen=True)
class Yardstick:
    name: Name
    shown_as: Format

    @classmethod
    def of(cls, scores: Scores, by_accuracy: bool = False) -> "Yardstick":
        """Of two classes, AUC tells more than accuracy, which ignoring a rare class can win."""
        goal = scores.goal
        if goal.is_amount:
            return cls("rmse", goal.shown_as)
        if goal.costs is not None and not by_accuracy:
            return cls("mean_cost", NUMBER)
        is_ranked = len(goal.classes) == 2 and scores.ranking is not None and not by_accuracy
        return cls("auc", STRENGTH) if is_ranked else cls("accuracy", PERCENT)

    @property
    def label(self) -> str:
        return _LABELS[self.name]

    @property
    def rises_with_merit(self) -> bool:
        return self.name in ("auc", "accuracy")

    def worsening(self, gap: float) -> str:
        size = f"{gap * 100:.1f} points" if self.name == "accuracy" else self.shown_as.brief(gap)
        return f"its {self.label} {'falls' if self.rises_with_merit else 'rises'} by {size}"

    def loss(self, scores: Scores) -> tuple[float, Array]:
        """The score, turned so that less is better, and each row's pull on it."""
        if self.name == "auc":
            return _lost_area(scores)
        is_wrong = np.asarray(scores.predicted != scores.actual, float)
        losses = is_wrong if self.name == "accuracy" else scores.losses(scores.predicted)
        mean = scores.mean(losses)
        if self.name != "rmse" or not mean:
            return mean, losses
        return math.sqrt(mean), losses / (2 * math.sqrt(mean))

    def gap(self, better: Scores, *worse: Scores) -> tuple[float, float]:
        """By how much others trail on the same rows, on average, and its standard error."""
        loss, pulls = self.loss(better)
        losses, their_pulls = zip(*map(self.loss, worse), strict=True)
        error = better.standard_error(np.mean(their_pulls, axis=0) - pulls)
        return float(np.mean(losses)) - loss, error


def _lost_area(scores: Scores) -> tuple[float, Array]:
    """A row pulls by the share of the other class that it is wrongly ranked against (DeLong)."""
    if scores.ranking is None:
        return 0.5, np.zeros(len(scores.actual))
    ranking, is_positive = scores.ranking, scores.actual == scores.goal.positive
    place = np.searchsorted(-ranking.cutoffs, -scores.ranked_by)

    def above(running: Array) -> Array:
        return np.asarray((running - np.diff(running, prepend=0) / 2)[place] / running[-1])

    lost, share = 1 - ranking.auc, ranking.hits[-1] / ranking.taken[-1]
    wrong = np.where(is_positive, above(ranking.taken - ranking.hits), 1 - above(ranking.hits))
    return lost, (wrong - lost) / np.where(is_positive, share, 1 - share)
