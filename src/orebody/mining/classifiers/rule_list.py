"""A short list of rules, of which the first that fits a row answers for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import FiniteFloat

from orebody.core.words import NUMBER, PERCENT, counted, one_line
from orebody.mining.classifiers.tuning import Tuning
from orebody.models.fitted import Answers, Fitted
from orebody.models.goal import Array, Goal
from orebody.models.reasons import value_text
from orebody.models.scores import as_counts
from orebody.models.storable import Matrix, Stored, require
from orebody.prepare.encoding import Feature

if TYPE_CHECKING:
    from orebody.models.sql import Reader
    from orebody.table.sql import Node


class Condition(Stored):
    name: str
    sign: Literal["≤", ">", "=", "≠", "is blank"]
    value: FiniteFloat = 0.0  # for a category, a member's code

    def holds(self, column: Array) -> Array:
        if self.sign == "is blank":
            return np.asarray(np.isnan(column))
        tests = {"≤": np.less_equal, ">": np.greater, "=": np.equal, "≠": np.not_equal}
        return np.asarray(tests[self.sign](column, self.value))

    def spoken(self, feature: Feature) -> str:
        if self.sign == "is blank":
            return f"{self.name} is blank"
        is_member = feature.type == "category"
        value = value_text(feature, self.value) if is_member else feature.show(self.value)
        return f"{self.name} {self.sign} {value}"

    def in_sql(self, feature: Feature, reader: "Reader") -> "Node":
        from sqlglot import exp

        if feature.type == "category":
            among = reader.among(feature, [int(self.value)])
            return among if self.sign == "=" else exp.Not(this=exp.Paren(this=among))
        if self.sign == "is blank":
            return reader.is_blank(feature)
        return (reader.above if self.sign == ">" else reader.at_most)(feature, self.value)


Rule = Sequence[Condition]


class Learned(Stored):
    rules: list[list[Condition]]
    counts: Matrix  # by rule and class; the last row is for the rows that fit none
    tuning: Tuning


def first_fitting(rules: Sequence[Rule], columns: dict[str, Array], rows: int) -> Array:
    found = np.full(rows, len(rules))
    for at, rule in reversed(list(enumerate(rules))):
        found[np.all([each.holds(columns[each.name]) for each in rule], axis=0)] = at
    return found


@dataclass(frozen=True, eq=False)
class RuleList(Fitted):
    family = "rule list"

    learned: Learned

    @cached_property
    def _by_name(self) -> dict[str, Feature]:
        return {each.name: each for each in self.features}

    @cached_property
    def _answers(self) -> Answers:
        """By rule. Each gets one more row of each class, so that none is certain."""
        counts = self.learned.counts + 1
        return Answers.of(self.goal, counts / counts.sum(axis=1, keepdims=True))

    def _places(self, columns: Sequence[Array], rows: int) -> Array:
        return first_fitting(
            self.learned.rules, dict(zip(self._by_name, columns, strict=True)), rows
        )

    def answer(self, columns: Sequence[Array], rows: int) -> Answers:
        places = self._places(columns, rows)
        return Answers(self._answers.outcomes[places], self._answers.estimates[places])

    @cached_property
    def table(self) -> pl.DataFrame:
        counts, outcomes = self.learned.counts, self._answers.outcomes
        conditions = [
            " and ".join(each.spoken(self._by_name[each.name]) for each in rule)
            for rule in self.learned.rules
        ]
        sizes = counts.sum(axis=1)
        return pl.DataFrame(
            {
                "condition": [*conditions, "otherwise" if conditions else "always"],
                "prediction": self.goal.values(outcomes),
                "rows": as_counts(sizes),
                "accuracy": counts[np.arange(len(counts)), outcomes] / np.maximum(sizes, 1e-300),
            }
        )

    def _in_words(self) -> Iterator[tuple[str, str]]:
        for (condition, _, rows, share), outcome in zip(
            self.table.rows(), self._answers.outcomes, strict=True
        ):
            support = f"{PERCENT(share, 0)} of {NUMBER.brief(rows)} row{'s' * (rows != 1)}"
            yield condition, f"{self.goal.show(outcome)} ({support})"

    def reasons(self, columns: Sequence[Array], rows: int) -> pl.Series:
        texts = [f"{condition} → {then}" for condition, then in self._in_words()]
        texts[-1] = texts[-1].replace("otherwise", "it fits no rule", 1)
        return pl.Series(texts).gather(self._places(columns, rows))

    def describe(self) -> str:
        return f"list of {counted(len(self.learned.rules), 'rule')}"

    def as_rules(self) -> str:
        *rules, (last, otherwise) = self._in_words()
        lines = [
            f"{'ELSE ' * (at > 0)}IF {condition} THEN {self.goal.name} = {then}"
            for at, (condition, then) in enumerate(rules)
        ]
        lines.append(f"{last.upper()} {self.goal.name} = {otherwise}")
        return "\n".join(one_line(line) for line in lines)

    def as_sql(self, reader: "Reader") -> "Node":
        from orebody.table import sql

        *answers, last = (reader.outcome(self.goal, each) for each in self._answers.outcomes)
        tests = [
            sql.all_of([each.in_sql(self._by_name[each.name], reader) for each in rule])
            for rule in self.learned.rules
        ]
        return sql.cases(zip(tests, answers, strict=True), last)

    def stored(self) -> dict[str, Any]:
        return self.learned.model_dump()

    @classmethod
    def restored(cls, goal: Goal, features: Sequence[Feature], stored: dict[str, Any]) -> Self:
        found, by_name = Learned.model_validate(stored), {each.name: each for each in features}
        shape = len(found.rules) + 1, len(goal.classes)
        require(
            found.counts.shape == shape and found.counts.min() >= 0 and all(found.rules), "rules"
        )
        for each in (condition for rule in found.rules for condition in rule):
            feature = by_name.get(each.name)
            require(feature and (feature.type == "category") == (each.sign in "=≠"), "rules")
            if feature and feature.type == "category":
                require(each.value in range(len(feature.members) + 1), "rules")
        return cls(goal, features, found)
