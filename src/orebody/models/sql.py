"""Reading a model's columns in SQL exactly as `Feature` encodes them, in each dialect."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import reduce
from typing import Literal

from sqlglot import exp

from orebody.core.errors import LimitError
from orebody.models.goal import Goal
from orebody.prepare.encoding import EPOCH, MICROSECONDS_A_DAY, Feature
from orebody.table import sql
from orebody.table.sql import Node

Dialect = Literal["duckdb", "postgres", "sqlite", "spark"]

ALIAS = "t"  # SQLite takes a missing column for a text, unless it is qualified

_JULIAN_EPOCH = 2440587.5
_LONGEST_SUM, _MOST_WEIGHED = 60, 20
_WHOLE_DIVISION = ("postgres", "sqlite")  # or sqlglot casts for them, in PostgreSQL needlessly


def function(name: str, *arguments: Node) -> Node:
    return exp.Anonymous(this=name, expressions=list(arguments))


def grouped(node: Node) -> Node:
    return exp.Paren(this=node)


@dataclass(frozen=True)
class Reader:
    """Each test is true for the rows that meet it, and false or NULL for the others."""

    dialect: Dialect

    def number(self, value: float) -> Node:
        """A literal that the engine reads as this very float."""
        if math.isinf(value):
            return (
                sql.literal(value)
                if self.dialect != "sqlite"
                else exp.Literal.number(f"{'-' * (value < 0)}9e999")
            )
        text = repr(float(value)).removesuffix(".0")
        # Without an exponent it would be a decimal, which is exact only if it is short.
        return exp.Literal(
            this=text if "e" in text or len(text) <= 9 else f"{text}e0", is_string=False
        )

    def outcome(self, goal: Goal, outcome: float) -> Node:
        value = outcome if goal.is_amount else goal.classes[int(outcome)]
        return self.number(value) if isinstance(value, float) else sql.literal(value)

    def greatest(self, values: list[Node]) -> Node:
        if len(values) > 100:  # the most arguments that every engine takes
            values = [self.greatest(values[:50]), self.greatest(values[50:])]
        return function("MAX" if self.dialect == "sqlite" else "GREATEST", *values)

    def finite(self, feature: Feature) -> Node:
        """A number, or a date as days; NULL for a blank or an infinity."""
        value = self._value(feature)
        if feature.type == "number":
            for end in (math.inf, -math.inf):
                value = function("NULLIF", value, self.number(end))
            return value
        if self.dialect == "sqlite":  # whose days lose the milliseconds to rounding
            since = self.sum([function("JULIANDAY", value), self.number(-_JULIAN_EPOCH)])
            ticks, a_day = function("ROUND", self.product([since, self.number(864e5)])), 864e5
        elif self.dialect == "spark":
            start = self._bound(feature, 0)
            ticks = function("TIMESTAMPDIFF", exp.Var(this="MICROSECOND"), start, value)
            a_day = MICROSECONDS_A_DAY
        else:
            ticks, a_day = exp.Extract(this=exp.Var(this="EPOCH"), expression=value), 86_400
        return self.quotient(sql.cast(ticks, "double"), self.number(a_day))

    def clipped(self, feature: Feature, low: float, high: float) -> Node:
        """As `finite`, within bounds. Most engines' LEAST would turn a blank into a bound."""
        beyond = [
            (test(this=self.finite(feature), expression=self.number(end)), self.number(end))
            for test, end in ((exp.LT, low), (exp.GT, high))
        ]
        return sql.cases(beyond, self.finite(feature))

    def sum(self, parts: Sequence[Node]) -> Node:
        """Long sums are nested, since engines limit the depth of an expression."""
        if len(parts) > _LONGEST_SUM:
            parts = [self.sum(parts[: len(parts) // 2]), self.sum(parts[len(parts) // 2 :])]
        return grouped(reduce(lambda left, right: exp.Add(this=left, expression=right), parts))

    def product(self, parts: Sequence[Node]) -> Node:
        return reduce(lambda left, right: exp.Mul(this=left, expression=right), parts)

    def quotient(self, above: Node, below: Node) -> Node:
        return grouped(exp.Div(this=above, expression=below, typed=self.dialect in _WHOLE_DIVISION))

    def looked_up(self, feature: Feature, values: Sequence[float]) -> Node:
        """The value for a row's code: one for each member, a blank, and anything else."""
        codes: dict[float, list[int]] = {}
        for code, value in enumerate(values[:-1]):
            codes.setdefault(value, []).append(code)
        branches = [
            (self.among(feature, each), self.number(value))
            for value, each in codes.items()
            if value != values[-1]
        ]
        return sql.cast(sql.cases(branches, self.number(values[-1])), "double")

    def decision(self, goal: Goal, scores: Sequence[Node], present: Sequence[int]) -> Node:
        """The best class, where those that are `present` have chances in proportion to e^score."""
        if goal.costs is None:
            return self._highest(goal, scores, present)
        if len(goal.classes) > _MOST_WEIGHED:
            raise LimitError(
                f"SQL can weigh the costs of up to {_MOST_WEIGHED} classes. Score with predict."
            )
        # Each score is needed many times over, so a subquery names it once.
        scores, source = self._named(scores, "score", None)
        below = self.product([self.number(-1), self.greatest(list(scores))])
        # PostgreSQL refuses a power that is too small for a float.
        gaps = (self.greatest([self.sum([each, below]), self.number(-99)]) for each in scores)
        chances, source = self._named([function("EXP", gap) for gap in gaps], "chance", source)
        merits = [
            self.sum(
                [
                    self.product([self.number(-cost), each])
                    for cost, each in zip(costs, chances, strict=True)
                ]
            )
            for costs in goal.costs[list(present)].T
        ]
        return exp.Subquery(
            this=sql.select(source, self._highest(goal, merits, range(len(merits))))
        )

    def best_of(
        self, goal: Goal, values: Sequence[Node], scores: Callable[[list[Node]], list[Node]]
    ) -> Node:
        """The class with the highest score, where each score reads all of these values."""
        named, source = self._named(values, "value", None)
        named, source = self._named(scores(named), "score", source)
        return exp.Subquery(this=sql.select(source, self._highest(goal, named, range(len(named)))))

    def _named(
        self, values: Sequence[Node], name: str, source: Node | None
    ) -> tuple[list[Node], Node]:
        names = [f"{name}_{at}" for at in range(len(values))]
        picked = list(map(sql.named, values, names))
        query = exp.Select(expressions=picked) if source is None else sql.select(source, *picked)
        if self.dialect == "postgres":  # which would otherwise write each value out in full again
            query.set("offset", exp.Offset(expression=sql.literal(0)))
        return [sql.column(each, name) for each in names], sql.aliased(query, name)

    def _highest(self, goal: Goal, scores: Sequence[Node], classes: Sequence[int]) -> Node:
        *others, (last, _) = zip(
            (self.outcome(goal, each) for each in classes), scores, strict=True
        )
        if len(others) < 2:
            return sql.cases(
                [(exp.GTE(this=score, expression=scores[1]), answer) for answer, score in others],
                last,
            )
        best = [exp.If(this=score, true=answer) for answer, score in others]
        return exp.Case(this=self.greatest(list(scores)), ifs=best, default=last)

    def is_blank(self, feature: Feature) -> Node:
        return sql.is_null(self._value(feature))

    def is_filled(self, feature: Feature) -> Node:
        return sql.is_filled(self._value(feature))

    def at_most(self, feature: Feature, bound: float) -> Node:
        return exp.LTE(this=self._value(feature), expression=self._bound(feature, bound))

    def above(self, feature: Feature, bound: float) -> Node:
        return exp.GT(this=self._value(feature), expression=self._bound(feature, bound))

    def among(self, feature: Feature, codes: Iterable[int]) -> Node:
        """This one is never NULL, so it can be negated."""
        wanted, text = set(codes), sql.cast(sql.column(feature.name, ALIAS), "text")
        if feature.spellings is None:
            listed = sql.among(
                text, [each for code, each in enumerate(feature.members) if code in wanted]
            )
            return sql.first_filled(listed, sql.literal(len(feature.members) in wanted))
        texts = [each for each, code in feature.spellings.items() if code in wanted]
        # SQLite, and PostgreSQL in some locales, leave the case of letters past ASCII as it is.
        others = [feature.members[code] for code in sorted(wanted) if code < len(feature.members)]
        forms = (
            form.strip()
            for each in others
            if not each.isascii()
            for form in (each, each.upper(), each.title())
        )
        for form in forms:  # others go letter by letter, which Python does not for İ and Σ
            texts += form.encode().lower().decode(), "".join(each.lower()[0] for each in form)
        tidy = function("LOWER", function("TRIM", sql.first_filled(text, sql.literal(""))))
        return sql.among(tidy, dict.fromkeys(texts))

    def _value(self, feature: Feature) -> Node:
        column = sql.column(feature.name, ALIAS)
        if feature.type == "date":
            layout = sql.literal("%Y-%m-%d %H:%M:%f")
            return function("STRFTIME", layout, column) if self.dialect == "sqlite" else column
        number = sql.cast(column, "double")
        # A table loaded from a file may have text, such as NA, for a blank number.
        if self.dialect == "sqlite":  # which has no NaN, and would cast the text to 0
            return sql.cases([(sql.equal(number, column.copy()), number.copy())])
        if self.dialect != "postgres":
            number = exp.TryCast(**number.args)
        return function("NULLIF", number, sql.cast(sql.literal("NaN"), "double"))

    def _bound(self, feature: Feature, bound: float) -> Node:
        if feature.type == "number":
            return self.number(bound)
        near = round(bound * 86_400_000) * 1000
        if near / MICROSECONDS_A_DAY != bound:  # the last microsecond that is not past the bound
            near = math.floor(bound * MICROSECONDS_A_DAY)
            near = max(
                each for each in range(near - 64, near + 64) if each / MICROSECONDS_A_DAY <= bound
            )
        moment = EPOCH + timedelta(microseconds=near)
        if self.dialect == "sqlite":
            return sql.literal(moment.isoformat(" ", "milliseconds"))
        if feature.is_zoned:
            return sql.cast(sql.literal(f"{moment}+00:00"), "timestamptz")
        return sql.cast(
            sql.literal(str(moment)), "timestampntz" if self.dialect == "spark" else "timestamp"
        )
