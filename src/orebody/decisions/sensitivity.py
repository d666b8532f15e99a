"""How the value and the choice move with each input, one or two at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.names import find, resolve
from orebody.core.words import figure, quoted
from orebody.decisions.formulas import Formula
from orebody.decisions.problem import ARROW, Node, tidy
from orebody.decisions.rollback import DISCOUNT, TIE, Cases, Rolled, first_options, option_values

MOST_INPUTS = 200

Flip = tuple[float, int, int]

_SWING, _CHANCE_SWING = 0.2, 0.1
_STEPS, _GRID, _MOST_SEARCHED = 41, 31, 10


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    base: float
    low: float  # the ends of its bar in the tornado
    high: float
    key: Any
    shares: Array | None = None  # of an event: how its other outcomes part the rest, and NaN here
    is_chance: bool = False
    span: tuple[float, float] | None = None  # if the user gave one

    @property
    def reach(self) -> tuple[float, float]:
        """Where to look for a change of the choice."""
        far = abs(self.base)
        wide = (
            (0, 1)
            if self.is_chance
            else (min(self.low, self.base - far), max(self.high, self.base + far))
        )
        return self.span or wide

    def at(self, values: Array) -> Cases:
        if self.shares is None:
            return {self.key: values}
        return {
            self.key: np.where(
                np.isnan(self.shares)[:, None], values, np.outer(self.shares, 1 - values)
            )
        }


def flips_along(values_at: Callable[[Array], Array], low: float, high: float) -> list[Flip]:
    """Where the best option changes, and from which to which. Values are by option and place."""

    def changes(start: float, end: float, leader: int | None, depth: int) -> Iterator[Flip]:
        places = np.linspace(start, end, _STEPS)
        values = values_at(places)
        values = np.where(np.isfinite(values), values, np.nan)
        is_best = values >= values.max(axis=0) - TIE * np.abs(values).max(axis=0)
        sure: list[int] = np.flatnonzero(is_best.any(axis=0)).tolist()
        leader = int(is_best[:, sure[:3]].sum(axis=1).argmax()) if leader is None else leader
        for since, at in pairwise(sure):
            if is_best[leader, at]:
                continue
            new = int(is_best[:, at].argmax())
            if depth:
                yield from changes(places[since], places[at], leader, depth - 1)
            else:
                lead, lag = values[leader, [since, at]] - values[new, [since, at]]
                part = max(lead, 0) / (max(lead, 0) - lag) if lag < 0 else 0
                place = places[since] + (places[at] - places[since]) * part
                yield float(tidy(place, 1000 * max(abs(low), abs(high)))), leader, new
            leader = new

    return [each for each in changes(low, high, None, 2) if low < each[0] < high]


def short_names(nodes: Sequence[Node]) -> dict[Node, str]:
    """The shortest end of each path that tells it from the others."""
    ends = Counter(node.path[-size:] for node in nodes for size in range(1, len(node.path) + 1))
    return {
        node: ARROW.join(
            next(
                (
                    node.path[-size:]
                    for size in range(1, len(node.path))
                    if ends[node.path[-size:]] == 1
                ),
                node.path,
            )
        )
        or node.title
        for node in nodes
    }


@dataclass(frozen=True, eq=False)
class Sensitivity:
    rolled: Rolled
    asked: Sequence[str]  # NAME, or NAME=LOW..HIGH

    @cached_property
    def event_names(self) -> dict[Node, str]:
        events = list(dict.fromkeys(self.rolled.problem.events.values()))
        titles, places = (
            Counter(each.title for each in events),
            short_names(self.rolled.problem.nodes),
        )
        return {
            each: each.title + f" after {places[each]}" * (titles[each.title] > 1)
            for each in events
        }

    def _variables(self) -> Iterator[Input]:
        problem = self.rolled.problem
        chances = {each.p.text for each in problem.nodes if each.p}
        for name, own in problem.variables.items():
            values, is_chance = self.rolled.variables[name], name in chances
            base = float(tidy(values.mean()))
            ends: Any = (
                np.quantile(values, [0.1, 0.9])
                if own.draws is not None
                else _around(base, is_chance)
            )
            if own.formula and own.formula.names:
                ends = base, base  # it moves with its own variables, unless it is given a range
            low, high = (
                float(tidy(usual)) if given is None else given
                for given, usual in zip((own.low, own.high), ends, strict=True)
            )
            yield Input(own.about or name, base, low, high, name, is_chance=is_chance)

    def _chances(self) -> Iterator[Input]:
        outcomes = Counter(child.name for event in self.event_names for child in event.children)
        for event, title in self.event_names.items():
            if len(event.children) < 2 or any(each.p and each.p.names for each in event.children):
                continue
            own = np.array([self.rolled.chance(each) for each in event.children])
            for at, child in enumerate(event.children):
                shares = np.delete(own, at) + 1e-300
                name = f"P({child.name})" + f" in {title}" * (outcomes[child.name] > 1)
                yield Input(
                    name,
                    own[at],
                    *_around(own[at], True),
                    event,
                    np.insert(shares / shares.sum(), at, np.nan),
                    True,
                )

    def _amounts(self) -> Iterator[Input]:
        problem = self.rolled.problem
        if problem.discount and not problem.discount.names:
            base = float(problem.discount.value({}))
            yield Input("discount", base, *_around(base, False), DISCOUNT)
        for node, name in short_names(problem.nodes).items():
            for part in ("cost", "payoff"):
                if (formula := getattr(node, part)) and not formula.names:
                    base = float(formula.value({}))
                    yield Input(f"{part} of {name}", base, *_around(base, False), (node, part))

    @cached_property
    def every_input(self) -> dict[str, Input]:
        return {
            each.name: each for each in (*self._variables(), *self._chances(), *self._amounts())
        }

    @cached_property
    def inputs(self) -> list[Input]:
        """Of two outcomes, the second says nothing more."""

        def is_mirror(own: Input) -> bool:
            return own.shares is not None and len(own.shares) == 2 and bool(np.isnan(own.shares[1]))

        return [
            each
            for each in self.every_input.values()
            if each.low < each.high and not is_mirror(each)
        ][:MOST_INPUTS]

    def named(self, name: str) -> Input:
        """An outcome's name stands for its probability."""
        known, name = self.every_input, name.strip()
        return known[
            find(name, known)
            or find(f"P({name})", known)
            or resolve(name, known, "input", self.rolled.problem.name)
        ]

    @cached_property
    def varied(self) -> list[Input]:
        found = []
        for text in self.asked:
            name, _, span = text.rpartition("=") if ".." in text else (text, "", "")
            own = self.named(name)
            found.append(replace(own, span=_span(span, own)) if span else own)
            if found[-1].reach[0] == found[-1].reach[1]:
                raise InputError(
                    f'Give {quoted(own.name)} a range, as in --vary "{own.name}=0..100".'
                )
        if len(found) > 2 or (len(found) == 2 and found[0].key == found[1].key):
            raise InputError("--vary takes one input, or two that are not outcomes of one chance.")
        return found

    def values(self, cases: Cases, count: int) -> Array:
        return option_values(self.rolled.problem, self.rolled.utility, cases, count)

    def along(self, own: Input, places: Array) -> Array:
        return self.values(own.at(places), len(places))

    @cached_property
    def options(self) -> list[str]:
        return [each.name for each in first_options(self.rolled.problem)]

    def _best(self, values: Array) -> tuple[pl.Series, pl.Series]:
        """The choice and its value in each case."""
        top = values.max(axis=0)
        choices = pl.Series([*self.options, None]).gather(
            np.where(np.isnan(top), -1, (values >= top - TIE * np.abs(top)).argmax(axis=0))
        )
        return choices, pl.Series(tidy(self.rolled.problem.sign * top), nan_to_null=True)

    @cached_property
    def tornado(self) -> pl.DataFrame:
        """The value with each input at its low and its high, and the best choice made anew."""
        own = self.inputs
        ends = np.hstack(
            [self.along(each, np.array([each.low, each.high])) for each in own]
            or [np.zeros((1, 0))]
        )
        choices, values = self._best(ends)
        numbers = {
            name: pl.Series([getattr(each, name) for each in own], dtype=pl.Float64)
            for name in ("base", "low", "high")
        }
        table = pl.DataFrame(
            {"input": pl.Series([each.name for each in own], dtype=pl.String), **numbers}
        )
        table = table.with_columns(
            value_at_low=values[::2],
            value_at_high=values[1::2],
            choice_at_low=choices[::2],
            choice_at_high=choices[1::2],
        )
        swing = (pl.col("value_at_high") - pl.col("value_at_low")).abs().round_sig_figs(10)
        return table.with_columns(swing=swing).sort(
            "swing", descending=True, nulls_last=True, maintain_order=True
        )

    @cached_property
    def searched(self) -> list[Input]:
        """Those that were asked for, the probabilities, and then those that swing the most."""
        ranked = sorted(
            (self.every_input[name] for name in self.tornado["input"]),
            key=lambda each: not each.is_chance,
        )
        asked = {each.name for each in self.varied}
        return [*self.varied, *(each for each in ranked if each.name not in asked)][:_MOST_SEARCHED]

    @cached_property
    def flips(self) -> pl.DataFrame:
        rows = [
            (own.name, own.base, at, self.options[below], self.options[above])
            for own in self.searched
            for at, below, above in flips_along(lambda places: self.along(own, places), *own.reach)  # noqa: B023
        ]
        schema: Any = {
            "input": str,
            "base": float,
            "flips_at": float,
            "best_below": str,
            "best_above": str,
        }
        return pl.DataFrame(rows, schema, orient="row")

    def nearest_flips(self) -> list[tuple[str, str]]:
        """The new choice and when it comes, the nearest for its size first."""
        found: dict[str, tuple[float, tuple[str, str]]] = {}
        root = self.rolled.problem.root
        chosen = self.rolled.chosen(root).name if root.kind == "decision" else None
        for name, base, at, below, above in self.flips.rows():
            own, rises = self.every_input[name], below == chosen
            far = abs(at - base) / (own.high - own.low or abs(base) or 1)
            shown = figure(at, 4) if own.is_chance else self.rolled.problem.show(at)
            way = "rises above" if rises else "falls below"
            if own.key in self.rolled.problem.drawn:
                way = f"is known to be {way.split()[1]}"
            if chosen in (below, above) and (name not in found or far < found[name][0]):
                found[name] = far, (above if rises else below, f"{name} {way} {shown}")
        first = [each.name for each in self.searched if each.is_chance or each in self.varied]
        return [
            found[name][1]
            for name in sorted(found, key=lambda name: (name not in first, found[name][0]))
        ]

    @property
    def followed(self) -> Input | None:
        """The input of the one-way chart."""
        flipping = [each for each in self.searched if each.name in self.flips["input"]]
        return next(iter([*self.varied, *flipping, *self.searched]), None)

    def one_way(self) -> tuple[Array, Array]:
        assert self.followed
        places = tidy(np.linspace(*self.followed.reach, _STEPS))
        return places, tidy(self.rolled.problem.sign * self.along(self.followed, places))

    def one_way_table(self) -> pl.DataFrame:
        places, values = self.one_way()
        own = {
            "at": places.repeat(len(values)),
            "option": self.options * len(places),
            "value": values.T.ravel(),
        }
        return pl.DataFrame(own, nan_to_null=True)

    def two_way(self) -> pl.DataFrame:
        first, second = self.varied
        across, up = (
            each.ravel()
            for each in np.meshgrid(*(tidy(np.linspace(*own.reach, _GRID)) for own in self.varied))
        )
        choices, values = self._best(
            self.values({**first.at(across), **second.at(up)}, len(across))
        )
        return pl.DataFrame({"first": across, "second": up, "choice": choices, "value": values})


def with_inputs(rolled: Rolled, stated: Mapping[str, str]) -> Rolled:
    """Changes the problem's own nodes. The other outcomes of a chance keep their proportions."""
    for name, text in stated.items():
        own, problem = Sensitivity(rolled, ()).named(name), rolled.problem
        try:
            value = float((formula := Formula.of(text)).value({}))
        except (ValueError, KeyError):
            raise InputError(
                f"--set cannot make {own.name} {quoted(text)}. Write a number."
            ) from None
        variables, discount = dict(problem.variables), problem.discount
        if own.shares is not None:
            chances = tidy(own.at(np.array([value]))[own.key][:, 0]).tolist()
            for node in (node for node, event in problem.events.items() if event is own.key):
                for child, at in zip(node.children, problem.outcome_places(node), strict=True):
                    child.p = Formula.of(chances[at])
        elif isinstance(own.key, tuple):
            setattr(*own.key, formula)  # type: ignore[call-arg]
        elif own.key == DISCOUNT:
            discount = formula
        else:
            variables[own.key] = variables[own.key]._replace(formula=formula, draws=None)
        rolled = Rolled(replace(problem, variables=variables, discount=discount), rolled.utility)
    return rolled


def _around(base: float, is_chance: bool) -> tuple[float, float]:
    reach = _CHANCE_SWING if is_chance else _SWING * abs(base)
    low, high = tidy(np.array([base - reach, base + reach])).tolist()
    return (max(low, 0), min(high, 1)) if is_chance else (low, high)


def _span(text: str, own: Input) -> tuple[float, float]:
    try:
        low, high = (float(Formula.of(each).value({})) for each in text.split(".."))
    except (ValueError, KeyError):
        low = high = 0
    if not -np.inf < low < high < np.inf or (own.is_chance and not 0 <= low < high <= 1):
        raise InputError(f"--vary cannot take {own.name} over {quoted(text)}. Write LOW..HIGH.")
    return low, high
