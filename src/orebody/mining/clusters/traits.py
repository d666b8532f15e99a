"""What sets each segment apart: its gaps from the whole table, its name and a rule for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.core.words import PERCENT, Format, capitalized, figure, one_line, shortened
from orebody.mining.clusters.kmeans import Partition
from orebody.mining.clusters.space import Columns, sample_rows
from orebody.models.goal import Goal
from orebody.models.problem import Problem
from orebody.models.reasons import value_text
from orebody.prepare.encoding import PRESENCE, Feature

NOTABLE = 0.25  # standard deviations

_FAR, _MIDDLING = 2.0, 0.5
_MOST_RULED_ROWS, _MOST_RULED_SEGMENTS, _MOST_CONDITIONS = 10_000, 50, 3


class Trait(NamedTuple):
    """One column in one segment. For a category, the member that is most over-represented."""

    feature: Feature
    gap: float  # from the whole table, in its standard deviations
    value: float  # a mean, or the member's share
    usual: float
    member: str = ""

    @property
    def words(self) -> str:
        if self.feature.term:
            return self.feature.term.word
        name = shortened(one_line(self.feature.name), 40)
        if self.feature.type == "category":
            return f"{name} = {shortened(one_line(self.member), 30)}"
        if abs(self.gap) < NOTABLE:
            return f"average {name}"
        ends = ("early", "late") if self.feature.type == "date" else ("low", "high")
        return f"{'very ' * (abs(self.gap) >= _FAR)}{ends[self.gap > 0]} {name}"

    def shown(self, value: float, shown_as: Format) -> str:
        if self.feature.type == "category":
            return PERCENT(value, 0)
        if self.feature.type == "date":
            return self.feature.show(round(value))
        return figure(value, 3) if shown_as == Format() else shown_as.brief(value)

    def against_all(self, shown_as: Format) -> str:
        value, usual = (self.shown(each, shown_as) for each in (self.value, self.usual))
        if self.feature.type == "category":
            return f"{self.feature.name} is {self.member} in {value} against {usual}"
        return f"{self.feature.name} averages {value} against {usual}"


@dataclass(frozen=True, eq=False)
class Profiles:
    partition: Partition  # a last cluster may hold the rows in no segment
    count: int

    @cached_property
    def traits(self) -> list[list[Trait]]:
        """By segment and feature."""
        own, space = self.partition, self.partition.space
        sizes, shares, by_feature = own.sizes[: self.count], own.sizes / own.sizes.sum(), {}
        for place, (at, feature) in enumerate(zip(space.order, space.placed, strict=True)):
            if feature.type == "category":
                counts = own.sums[:, space.slots[place] : space.slots[place + 1]]
                usual, rates = (
                    counts.sum(axis=0) / own.sizes.sum(),
                    counts[: self.count] / sizes[:, None],
                )
                # A member that few of the segment's rows have says little, however rare elsewhere.
                gaps = 2 * (rates - usual) * np.sqrt(rates / np.maximum(usual, 0.1)).clip(max=1.5)
                by_feature[at] = [
                    Trait(feature, gap[code], rate[code], usual[code], value_text(feature, code))
                    for gap, rate, code in zip(gaps, rates, gaps.argmax(axis=1), strict=True)
                ]
                continue
            means, middle = own.centers[:, place], shares @ own.centers[:, place]
            variance = (
                own.squares[:, place].sum() / own.sizes.sum() + shares @ (means - middle) ** 2
            )
            raw = np.append(means, middle) * space.spreads[place] + space.origins[place]
            gaps = (means[: self.count] - middle) / (np.sqrt(variance) or 1)
            by_feature[at] = [
                Trait(feature, gap, mean, raw[-1])
                for gap, mean in zip(gaps.tolist(), raw.tolist(), strict=False)
            ]
        return list(map(list, zip(*(by_feature[at] for at in sorted(by_feature)), strict=True)))

    def telling(self, segment: int) -> list[Trait]:
        own = (each for each in self.traits[segment] if each.gap >= 0 or not each.feature.term)
        return sorted(own, key=lambda trait: -round(abs(trait.gap), 9))

    @cached_property
    def names(self) -> list[str]:
        """From the two most telling columns, or more where two segments would share a name."""
        if self.count == 1:
            return ["The one segment"]

        def name(segment: int, most: int) -> str:
            if not (traits := self.telling(segment)[:most]):
                return "Few of the terms"
            bar = 0 if most > 2 else max(NOTABLE, min(_MIDDLING, abs(traits[0].gap) / 2))
            words = [each.words for each in traits if abs(each.gap) >= bar]
            text = ", ".join(words) or "close to the average"
            return text if words and traits[0].feature.type == "category" else capitalized(text)

        names = [name(segment, 2) for segment in range(self.count)]
        shared = pl.Series(names).is_duplicated()
        names = [name(at, 3) if shared[at] else each for at, each in enumerate(names)]
        shared = pl.Series(names).is_duplicated()
        return [
            f"{name(at, 2)} ({at + 1})" if shared[at] else each for at, each in enumerate(names)
        ]


class Description(NamedTuple):
    rule: str | None = None
    coverage: float | None = None  # of the segment's rows, the share that meet the rule
    purity: float | None = None  # of the rows that meet it, the share in the segment


def descriptions(columns: Columns, labels: Array, count: int, seed: int) -> Sequence[Description]:
    """For each segment, the branch of a small tree that best tells it from the rest."""
    from orebody.mining.trees.conditions import spoken
    from orebody.mining.trees.methods import Method

    pairs = [
        (replace(each, type="category", members=PRESENCE), (own > 0).view(np.uint8))
        if each.term
        else (each, own)
        for each, own in zip(columns.features, columns.values, strict=True)
    ]
    columns = replace(
        columns, features=[each for each, _ in pairs], values=[own for _, own in pairs]
    )
    rows = sample_rows(len(labels), _MOST_RULED_ROWS, seed)
    sample, goal = [each[rows] for each in columns.values], Goal("in", pl.Series([False, True]), 1)
    by_name = {each.name: at for at, each in enumerate(columns.features)}

    def described(segment: int) -> Description:
        inside = labels[rows] == segment
        if segment >= _MOST_RULED_SEGMENTS or inside.all() or not inside.any():
            return Description()
        problem = Problem(goal, inside.astype(np.uint16), columns.features, sample)
        fitted = Method("cart", "entropy", _MOST_CONDITIONS, prune=False).fit(problem)
        totals = fitted.tree.totals
        f_scores = 2 * totals[:, 1] / (totals.sum(axis=1) + inside.sum())
        nodes = [node for node in fitted.rules if node]
        if not nodes:
            return Description()
        rule = fitted.rules[max(nodes, key=lambda at: f_scores[at] - 0.01 * len(fitted.rules[at]))]
        meets = np.ones(len(labels), bool)
        for at, (condition, _) in rule.items():
            meets &= condition.holds(columns.values[by_name[fitted.features[at].name]])
        both = np.count_nonzero(labels[meets] == segment)
        return Description(spoken(rule), both / (labels == segment).sum(), both / meets.sum())

    return [described(segment) for segment in range(count)]
