"""`rank`: the columns in the order of how much each one alone tells of a target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.pool import run_each
from orebody.core.words import NUMBER, PERCENT, STRENGTH, Format, listing, quoted
from orebody.mining.ranking import scores, splits
from orebody.mining.ranking.scores import Scored
from orebody.models.problem import Problem, Target, is_amount, pose
from orebody.models.rows import without_blanks
from orebody.prepare.choosing import Features, Ignore
from orebody.prepare.predictors import as_predictors

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

By = Literal["gain", "gain_ratio", "chi_square", "errors", "variance_reduction"]

_MOST_DRAWN, _MOST_IN_STEPS = 6, 20
_NOTABLE_SHARE = 0.05
_BITS = Format(places=4)


@analysis(takes="table", example=("weather.csv", {"target": "Play"}))
def rank(
    data: Data,
    *,
    target: Target,
    features: Features = (),
    ignore: Ignore = (),
    by: Annotated[
        By | None,
        option("The score that orders them; by default gain, or for an amount variance_reduction."),
    ] = None,
    **common: Unpack[Common],
) -> Result:
    """Scores each column by information gain, chi-square and errors, or by variance reduction."""
    table = load(data, common, [target, *features, *ignore] if features else None)
    table = as_predictors(table, common.get("kind") or {})
    as_amount = by == "variance_reduction" or is_amount(table, target)
    if as_amount and by not in (None, "variance_reduction"):
        raise InputError(f"{quoted(target)} is an amount. Rank by variance_reduction.")
    table = without_blanks(table, target, as_amount)
    problem = pose(table, target, features, ignore, as_amount=as_amount)
    ranking = _of_amount(problem) if as_amount else _of_classes(problem, by or "gain")
    graph = f"{ranking.impurity} graph"
    return Result(
        f"What tells the most of {ranking.problem.goal.name} in {table.name}",
        findings=lambda: list(ranking.findings()),
        notes=[*table.notes, *ranking.problem.notes],
        metrics=ranking.metrics,
        tables={"attributes": ranking.attributes, "branches": ranking.branches},
        charts={"scores": ranking.bars, graph: ranking.graph},
        formats=dict.fromkeys(["gain", "gain_ratio", "entropy"], _BITS)
        | {"variance_share": PERCENT},
        view=lambda: [
            Block("Columns, the most telling first", table=ranking.attributes()),
            Block("", chart="scores"),
            Block("", chart=graph),
        ],
        steps=lambda: [
            Block(f"The split on {each.name}", table=each.branches)
            for each in ranking.scored[:_MOST_IN_STEPS]
        ],
    )


@dataclass(frozen=True, eq=False)
class _Ranking:
    problem: Problem
    by: By
    impurity: Literal["entropy", "variance"]
    metrics: dict[str, float]  # of the rows before any split
    scored: Sequence[Scored]

    def attributes(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "name": each.name,
                **each.scores,
                "branches": each.branches.height,
                "split": each.description,
            }
            for each in self.scored
        )

    def branches(self) -> pl.DataFrame:
        return pl.concat(
            each.branches.select(pl.lit(each.name).alias("name"), pl.all()) for each in self.scored
        )

    def findings(self) -> Iterator[str]:
        best, target, whole = self.scored[0], self.problem.goal.name, self.metrics[self.impurity]
        if self.impurity == "variance":
            share = PERCENT(best.scores["variance_share"])
            yield (
                f"{best.name} tells the most: its split explains {share} of the variance of "
                f"{target}."
            )
            if (luck := (best.branches.height - 1) / (self.metrics["rows"] - 1)) >= _NOTABLE_SHARE:
                yield (
                    f"Any {best.branches.height:,} branches of these rows would explain about "
                    f"{PERCENT(luck)} by chance."
                )
        else:
            errors = best.scores["errors"]
            guessing = (
                f" Guessing by it is wrong on {errors:,} of {self.metrics['rows']:,} rows, against "
                f"{self.metrics['errors']:,} with no column."
            )
            yield (
                f"{best.name} comes first by {self.by.replace('_', ' ')}. It removes "
                f"{best.scores['gain']:.3f} of the {whole:.3f} bits of uncertainty about {target}."
            ) + guessing * (errors < self.metrics["errors"])
            fairest = _in_order(self.scored, "gain_ratio")[0]
            if self.by != "gain_ratio" and fairest.branches.height < best.branches.height:
                yield (
                    f"{best.name} has {best.branches.height:,} branches, which flatters it. By "
                    f"gain ratio, which allows for that, {fairest.name} comes first."
                )
        idle = [each.name for each in self.scored if each.scores["p_value"] >= 0.05]
        if len(idle) == len(self.scored):
            yield "On these rows, chance alone could explain every one of the scores."
        elif idle:
            yield f"Chance could explain the score{'s' * (len(idle) > 1)} of {listing(idle)}."
        yield "Each column is judged alone, so one that matters only beside another ranks low."

    def bars(self) -> "Chart":
        from orebody.charts.basic import bars

        table, title = self.attributes(), self.by.replace("_", " ").capitalize()
        shown_as = STRENGTH if self.by.startswith("gain") else NUMBER
        return bars(table["name"], [(table[self.by].alias(title), shown_as)])

    def graph(self) -> "Chart":
        from orebody.charts.impurity import impurity_graph

        panels = {each.name: each.branches for each in self.scored[:_MOST_DRAWN]}
        return impurity_graph(panels, self.impurity, self.metrics[self.impurity])


def _of_classes(problem: Problem, by: By) -> _Ranking:
    labels, sizes = problem.outcomes, np.bincount(problem.outcomes)
    cost = splits.errors_left if by == "errors" else splits.bits_left

    def score(at: int) -> Scored:
        found = splits.split(problem.features[at], problem.columns[at], labels, cost)
        return scores.for_classes(found, labels, len(sizes))

    scored = run_each(score, range(len(problem.features)), len(labels) > 20_000)
    metrics = {
        "rows": len(labels),
        "entropy": float(scores.entropy(sizes)),
        "errors": int(len(labels) - sizes.max()),
    }
    return _Ranking(problem, by, "entropy", metrics, _in_order(scored, by))


def _of_amount(problem: Problem) -> _Ranking:
    amounts = problem.outcomes

    def score(at: int) -> Scored:
        found = splits.split(
            problem.features[at], problem.columns[at], amounts, splits.squares_left
        )
        return scores.for_amounts(found, amounts)

    scored = run_each(score, range(len(problem.features)), len(amounts) > 20_000)
    metrics = {"rows": len(amounts), "variance": float(amounts.var())}
    by: By = "variance_reduction"
    return _Ranking(problem, by, "variance", metrics, _in_order(scored, by))


def _in_order(scored: Sequence[Scored], by: By) -> list[Scored]:
    """Equal errors go by gain. Other ties keep their order."""

    def key(each: Scored) -> tuple[float, float]:
        if by == "errors":
            return each.scores[by], -round(each.scores["gain"], 12)
        return -float(f"{each.scores[by]:.12g}"), 0

    return sorted(scored, key=key)
