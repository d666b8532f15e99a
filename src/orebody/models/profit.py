"""Whom it pays to contact, when each contact costs something and each positive row brings more."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from orebody.core.words import NUMBER, PERCENT, exact
from orebody.models.goal import Array
from orebody.models.scores import Ranking, Scores, as_counts

if TYPE_CHECKING:
    from orebody.charts.theme import Chart


@dataclass(frozen=True, eq=False)
class Campaign:
    scores: Scores
    ranking: Ranking
    benefit: float
    cost: float
    has_probabilities: bool

    @cached_property
    def curve(self) -> pl.DataFrame:
        """A row for contacting nobody, then one for each score taken as the cut-off."""
        taken, hits = np.append(0, self.ranking.taken), np.append(0, self.ranking.hits)
        return pl.DataFrame(
            {
                "cutoff": pl.Series(np.append(np.nan, self.ranking.cutoffs), nan_to_null=True),
                "contacted": as_counts(taken),
                "share": taken / taken[-1],
                "positives": as_counts(hits),
                "profit": np.round(self.benefit * hits - self.cost * taken, 9) + 0.0,
            }
        )

    @cached_property
    def best(self) -> dict[str, Any]:
        """Of equal profits, the one with the fewest contacts."""
        return self.curve.row(int(self.curve["profit"].to_numpy().argmax()), named=True)

    def metrics(self) -> dict[str, Any]:
        best = {name: self.best[name] for name in ("cutoff", "contacted", "profit")}
        return {f"best_{name}": value for name, value in best.items()} | {
            "profit_of_all": self.curve["profit"][-1]
        }

    def contacts(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those of the scored rows that reach the best cut-off, the highest first."""
        scores: Array = self.scores.ranked_by
        least = np.inf if self.best["cutoff"] is None else self.best["cutoff"]
        return rows[np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= least)]]

    def findings(self) -> Iterator[str]:
        best, everyone = self.best, NUMBER.brief(self.curve["profit"][-1])
        if best["cutoff"] is None:
            yield (
                "No cut-off makes a profit: it is best to contact nobody. Contacting everyone "
                f"gives {everyone}."
            )
            return
        if best["share"] == 1:
            whom = f"all {NUMBER(best['contacted'])} rows"
        else:
            cutoff = (
                PERCENT(math.floor(best["cutoff"] * 1000) / 1000)
                if self.has_probabilities
                else exact(best["cutoff"])
            )
            which = (
                "that it calls positive"
                if self.scores.chances is None
                else f"that score {cutoff} or more"
            )
            whom = f"the {NUMBER(best['contacted'])} rows {which} ({PERCENT(best['share'])} of all)"
        yield (
            f"Contact {whom}. That reaches {NUMBER(best['positives'])} positive rows for a profit "
            f"of {NUMBER.brief(best['profit'])}"
            + ("." if best["share"] == 1 else f", against {everyone} for contacting everyone.")
        )
        if self.scores.chances is not None and self.cost:
            yield (
                f"A contact pays when its chance is above {PERCENT(self.cost / self.benefit)}. The "
                "cut-off was picked on these rows, so expect a little less on others."
            )

    def chart(self) -> "Chart":
        from orebody.charts.scores import profit

        return profit(self.curve, self.best["share"], self.best["profit"])
