"""Evolving a rule list. An individual is some rules, each a few places among the conditions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from orebody.mining.classifiers.evolution import evolve
from orebody.mining.classifiers.rule_list import Condition, Learned, RuleList, first_fitting
from orebody.mining.classifiers.settings import Settings
from orebody.mining.classifiers.tuning import Tuning
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.prepare.encoding import Feature

USUAL_RULES, MOST_JUDGED = 6, 8000  # and the rows that a list is judged on

_LENGTH = 3  # conditions in a rule
_POPULATION, _GENERATIONS, _PATIENCE = 150, 300, 40
_TIE = 1e-7  # for each row that a rule takes: rules name the exceptions
_MOST_CUTS, _MOST_MEMBERS = 24, 15


def evolved_rules(problem: Problem, settings: Settings) -> RuleList:
    random = np.random.default_rng(problem.seed)
    judged, _ = _unweighted(problem, random).among_present()
    pairs = zip(judged.features, judged.columns, strict=True)
    conditions = [each for pair in pairs for each in _conditions(*pair)]
    judge = _Judge(judged, conditions)
    shape = _POPULATION, settings.max_rules or USUAL_RULES, _LENGTH

    def drawn(size: Any, share_unused: float) -> Array:
        chosen = random.choice(len(conditions) + 1, size, p=judge.promise)
        return np.asarray(chosen * (random.random(size) > share_unused))

    def mutate(lists: Array) -> Array:
        """About one change each: another condition, the next threshold, or rules trading places."""
        fate = random.random(lists.shape) * lists[0].size
        nudged = (lists + random.choice([-1, 1], lists.shape)).clip(0, len(conditions)) * (
            lists > 0
        )
        lists = np.select([fate < 0.9, fate < 1.6], [drawn(lists.shape, 0.35), nudged], lists)
        some = np.flatnonzero(random.random(len(lists)) < 0.2)
        a, b = random.integers(lists.shape[1], size=(2, len(some)))
        lists[some, a], lists[some, b] = lists[some, b], lists[some, a]
        return np.asarray(lists)

    best, history = evolve(drawn(shape, 0.6), judge.losses, mutate, random, _GENERATIONS, _PATIENCE)
    rules = [
        [conditions[at - 1] for at in sorted(set(rule)) if at]
        for rule in judge.trimmed(best).tolist()
    ]
    rules = [rule for rule in rules if rule]
    counts = np.zeros((len(rules) + 1, len(problem.goal.classes)))
    places = first_fitting(rules, problem.columns_by_name, len(problem.outcomes))
    np.add.at(counts, (places, problem.outcomes), problem.row_weights())
    tuning = Tuning(
        setting="generations",
        values=np.arange(len(history)),
        losses=np.empty(0),
        own_losses=history / len(judged.outcomes),
        chosen=int(history.argmin()),
    )
    used = {each.name for rule in rules for each in rule}
    features = [each for each in problem.features if each.name in used]
    return RuleList(problem.goal, features, Learned(rules=rules, counts=counts, tuning=tuning))


def _unweighted(problem: Problem, random: np.random.Generator) -> Problem:
    """Rows that each count once: evenly spaced along the running total of the weights."""
    if problem.weights is None:
        return problem.sampled(MOST_JUDGED)
    count = min(MOST_JUDGED, max(round(problem.size), 1))
    marks = (np.arange(count) + random.random()) * problem.size / count
    return problem.rows(
        problem.weights.cumsum().searchsorted(marks).clip(max=len(problem.weights) - 1)
    )


def _conditions(feature: Feature, column: Array) -> Iterator[Condition]:
    if feature.type == "category":
        codes, sizes = np.unique(column, return_counts=True)
        signs: Any = "=≠" if len(codes) > 2 else "=" * (len(codes) > 1)
        for code in codes[np.argsort(-sizes, kind="stable")[:_MOST_MEMBERS]].tolist():
            yield from (Condition(name=feature.name, sign=sign, value=code) for sign in signs)
        return
    known = column[np.isfinite(column)]
    if len(cuts := np.unique(known)[:-1]) > _MOST_CUTS:
        shares = (np.arange(_MOST_CUTS) + 1) / (_MOST_CUTS + 1)
        cuts = np.unique(np.quantile(known, shares, method="lower"))
    for sign in ("≤", ">"):
        yield from (Condition(name=feature.name, sign=sign, value=cut) for cut in cuts.tolist())
    if np.isnan(column).any():
        yield Condition(name=feature.name, sign="is blank")


@dataclass(frozen=True, eq=False)
class _Judge:
    """A list's loss is the surprise of the classes given its rules, and a price a condition."""

    problem: Problem
    conditions: list[Condition]

    @cached_property
    def _layout(self) -> tuple[Array, Array]:
        """The bit of each row, and the first of the words that each class has to itself."""
        sizes, order = (
            np.bincount(self.problem.outcomes),
            self.problem.outcomes.argsort(kind="stable"),
        )
        starts = np.append(0, (-(-sizes // 64)).cumsum())
        places = np.empty(len(order), int)
        places[order] = np.arange(len(order)) + (
            starts[:-1] * 64 - (sizes.cumsum() - sizes)
        ).repeat(sizes)
        return places, starts

    @cached_property
    def _bits(self) -> Array:
        """The rows that meet each condition, after those that meet no condition at all."""
        (places, starts), columns = self._layout, self.problem.columns_by_name
        room, found = np.zeros(starts[-1] * 64, bool), []
        for each in (None, *self.conditions):
            room[places] = each.holds(columns[each.name]) if each else True
            found.append(np.packbits(room).view(np.uint64))
        return np.array(found)

    def _surprise(self, rows: Array) -> Array:
        counts = np.add.reduceat(
            np.bitwise_count(rows), self._layout[1][:-1], axis=1, dtype=np.int32
        )
        chances = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
        return np.asarray(-(counts * np.log(chances)).sum(axis=1))

    def losses(self, lists: Array) -> Array:
        price = min(np.log(len(self._bits)), np.sqrt(len(self.problem.outcomes)) / 3)
        left = np.tile(self._bits[0], (len(lists), 1))
        found = price * np.count_nonzero(lists, axis=(1, 2))
        for rules in lists.transpose(1, 0, 2):
            fitting = np.bitwise_and.reduce(self._bits[rules.T]) & left
            fitting[~rules.any(axis=1)] = 0
            found, left = found + self._surprise(fitting), left ^ fitting
        ruled = np.bitwise_count(left ^ self._bits[0]).sum(axis=1)
        return np.asarray(found + self._surprise(left) + _TIE * ruled)

    @cached_property
    def promise(self) -> Array:
        """How often to try each condition: more often if it tells much alone."""
        alone = self._surprise(self._bits) + self._surprise(self._bits ^ self._bits[0])
        gains = np.sqrt((alone[0] - alone).clip(0))
        gains += gains.mean() / 2 + 1e-9
        return np.asarray(gains / gains.sum())

    def trimmed(self, best: Array) -> Array:
        """Without any condition or rule that does not pay its price, and with a condition turned
        around where that leaves more rows to the last answer."""
        places = {bits.tobytes(): at for at, bits in enumerate(self._bits)}
        opposite = np.array(
            [places.get((bits ^ self._bits[0]).tobytes(), 0) for bits in self._bits]
        )
        slots = np.eye(best.size, dtype=bool).reshape(-1, *best.shape)
        rules = np.eye(len(best), dtype=bool)[..., None]
        while True:
            turned = np.where(slots & (best > 0), opposite[best], best)
            tried = np.concatenate([best[None], best * ~slots, best * ~rules, turned])
            if not (at := self.losses(tried).round(9).argmin()):
                return best
            best = tried[at]
