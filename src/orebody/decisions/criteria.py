"""The textbook's ways to choose from a payoff table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.kernels import Array
from orebody.core.names import unused_names
from orebody.core.words import exact, figure, listing
from orebody.decisions.payoffs import Payoffs
from orebody.decisions.problem import Problem, tidy
from orebody.decisions.rollback import TIE
from orebody.decisions.sensitivity import flips_along

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_SUMMED = 12  # states
_MEANINGS = {
    "maximax": "the best case",
    "maximin": "the worst case",
    "minimax regret": "the largest regret",
    "hurwicz": "a blend of the best and the worst case",
    "laplace": "the plain average",
}


class Criterion(NamedTuple):
    name: str
    values: Array  # by option
    sense: int  # 1 if more is better

    @property
    def best(self) -> Array:
        own = self.sense * self.values
        return np.flatnonzero(own >= own.max() - TIE * np.abs(own).max())


@dataclass(frozen=True, eq=False)
class Criteria:
    payoffs: Payoffs
    problem: Problem
    alpha: float

    @cached_property
    def gains(self) -> Array:
        return self.problem.sign * self.payoffs.values

    @cached_property
    def regrets(self) -> Array:
        return self._tidy(self.gains.max(axis=0) - self.gains)

    def _tidy(self, values: Array) -> Array:
        return tidy(values, float(np.abs(self.gains).max()))

    def _blends(self, alphas: Array) -> Array:
        best, worst = self.gains.max(axis=1), self.gains.min(axis=1)
        return np.asarray(np.outer(best, alphas) + np.outer(worst, 1 - alphas))

    @cached_property
    def all(self) -> list[Criterion]:
        gains, sign, chances = self.gains, self.problem.sign, self.payoffs.probabilities
        found = [
            ("maximax", gains.max(axis=1), sign),
            ("maximin", gains.min(axis=1), sign),
            ("minimax regret", -self.regrets.max(axis=1), -1),
            ("hurwicz", self._blends(np.array([self.alpha]))[:, 0], sign),
            ("laplace", gains.mean(axis=1), sign),
        ]
        if chances is not None:
            found += [
                ("expected value", gains @ chances, sign),
                ("expected opportunity loss", -self.regrets @ chances, -1),
            ]
        return [Criterion(name, self._tidy(sense * own), sense) for name, own, sense in found]

    def choice(self, own: Criterion) -> str:
        return " or ".join(self.payoffs.options[at] for at in own.best)

    def rows(self) -> list[tuple[str, str, float]]:
        return [
            (each.name, self.choice(each), float(each.values[each.best[0]])) for each in self.all
        ]

    def _beside(self, names: list[str], columns: Array) -> pl.DataFrame:
        return pl.DataFrame(
            [
                pl.Series("option", self.payoffs.options),
                *map(pl.Series, unused_names(names, ["option"]), columns),
            ]
        )

    def options(self) -> pl.DataFrame:
        table = self._beside(
            [each.name.replace(" ", "_") for each in self.all],
            np.array([each.values for each in self.all]),
        )
        return table.with_columns(dominated_by=pl.Series(self.dominators, dtype=pl.String))

    def regret_table(self) -> pl.DataFrame:
        return self._beside(self.payoffs.states, self.regrets.T)

    @cached_property
    def dominators(self) -> list[str | None]:
        """For each option, the best on average that is never worse and sometimes better."""
        order = np.argsort(-self.gains.sum(axis=1), kind="stable")
        ranked, found = self.gains[order], []
        for own in self.gains:
            better = order[(ranked >= own).all(axis=1) & (ranked > own).any(axis=1)]
            found.append(self.payoffs.options[better[0]] if len(better) else None)
        return found

    @cached_property
    def favorite(self) -> str:
        """What most of the five criteria without probabilities choose."""
        votes = np.bincount(np.concatenate([each.best for each in self.all[:5]]))
        return " or ".join(self.payoffs.options[at] for at in np.flatnonzero(votes == votes.max()))

    @cached_property
    def alpha_flips(self) -> list[tuple[float, int, int]]:
        return flips_along(self._blends, 0, 1)

    def findings(self) -> Iterator[str]:
        by_choice: dict[str, list[str]] = {}
        for each in self.all[:5]:
            by_choice.setdefault(self.choice(each), []).append(each.name)
        if self.payoffs.probabilities is None:
            verb = "All five criteria choose" if len(by_choice) == 1 else "Most criteria choose"
            yield (
                f"{verb} {self.favorite}. With a --probability for each state, it would go by the "
                "expected value."
            )
        for choice, names in (
            by_choice.items()
            if len(by_choice) > 1 or self.payoffs.probabilities is not None
            else ()
        ):
            ways = listing(
                f"{_MEANINGS[name]} ({name.replace('hur', 'Hur').replace('lap', 'Lap')})"
                for name in names
            )
            is_one = choice in self.payoffs.options
            yield f"{choice} is best by {ways}." if is_one else f"It is a tie, {choice}, by {ways}."
        for at, below, above in self.alpha_flips[:2]:
            options = self.payoffs.options
            yield (
                f"By Hurwicz, {options[below]} gives way to {options[above]} once the optimism α "
                f"passes {figure(at, 4)}."
            )
        pairs = [
            (own, other)
            for own, other in zip(self.payoffs.options, self.dominators, strict=True)
            if other
        ]
        if pairs:
            yield (
                "Dominated, so never the better choice: "
                f"{listing(f'{own} by {other}' for own, other in pairs)}."
            )

    def alpha_chart(self) -> "Chart":
        from orebody.charts.decisions import crossing_lines

        alphas, own = np.linspace(0, 1, 41), self.payoffs
        values, flips = (
            self.problem.sign * self._blends(alphas),
            [each[0] for each in self.alpha_flips],
        )
        return crossing_lines(
            alphas,
            values,
            own.options,
            self.problem.sign,
            self.alpha,
            flips,
            "Optimism α",
            "Hurwicz's blend, as the optimism moves",
        )

    def working(self) -> Iterator[Block]:
        own, sign, count = self.payoffs, self.problem.sign, len(self.payoffs.states)
        yield Block(
            "Regret",
            "What each option loses, in each state, against the best option for that state.",
            table=self.regret_table(),
        )
        by_name = {each.name: each.values for each in self.all}

        def sums(name: str, weights: Array, rows: Array) -> Block:
            def written(row: Array) -> str:
                terms = [
                    f"{figure(w, 6)} × {f'({exact(v)})' if v < 0 else exact(v)}"
                    for w, v in zip(weights.tolist(), row.tolist(), strict=True)
                ]
                return " + ".join(terms[:_MOST_SUMMED]) + " + …" * (len(terms) > _MOST_SUMMED)

            table = pl.DataFrame(
                {"option": own.options, "sum": list(map(written, rows)), "value": by_name[name]}
            )
            return Block(name.capitalize(), table=table)

        ends = sign * np.column_stack([self.gains.max(axis=1), self.gains.min(axis=1)])
        yield sums("hurwicz", tidy(np.array([self.alpha, 1 - self.alpha])), ends)
        yield sums("laplace", np.full(count, 1 / count), own.values)
        if own.probabilities is not None:
            yield sums("expected value", own.probabilities, own.values)
            yield sums("expected opportunity loss", own.probabilities, self.regrets)
