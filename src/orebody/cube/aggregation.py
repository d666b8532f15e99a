"""A measure that is one aggregate of the facts, such as a sum, under its filters and what-ifs."""

from dataclasses import dataclass

from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import fold
from orebody.core.words import NUMBER, Format, quoted
from orebody.cube.levels import Levels
from orebody.cube.question import WhatIf
from orebody.cube.star import Star
from orebody.cube.terms import Balance, Call, Leaf
from orebody.table import sql
from orebody.table.conditions import Condition, predicate
from orebody.table.expressions import compile_expression
from orebody.table.fields import Field
from orebody.warehouse.definition import Measure

_ARITHMETIC = ("sum", "mean", "median", "percentile", "last")


@dataclass(frozen=True, eq=False)
class Aggregation:
    levels: Levels
    where: tuple[Condition, ...]
    what_if: tuple[WhatIf, ...]
    scaled: set[WhatIf]  # gains those that apply
    is_named: bool  # by the cube, and so open to a what-if of its name

    def leaf(self, name: str, title: str, measure: Measure) -> Leaf:
        star, (function, text) = self.levels.star, measure.definition
        measured: list[Field] = []
        reads: list[Field] = []

        def column(column_name: str) -> sql.Node:
            level = star.own_or_level(column_name)
            about = star.stored(level)
            measured.append(level)
            values = level.key()
            if about.is_blank and function in _ARITHMETIC and about.type == "text":
                values = sql.cast(exp.null(), "bigint")  # it may yet turn out to hold numbers
            if level.type == "number" and about.places is not None:
                values = sql.cast(values, about.engine_type)
            if function not in ("count", "distinct"):
                values = self._scaled(values, level.column, reads, is_column=True)
            return values

        values: sql.Node = sql.literal(1)
        if function != "count" or text.strip() != "*":
            values = compile_expression(text, star.names, column)
        if function in _ARITHMETIC:
            is_bare = len(measured) == 1 and not values.find(exp.Predicate, exp.Func)
            _require_summable(star, measured, is_bare)
            if is_bare and measured[0].type not in ("integer", "number"):
                values = sql.cast(exp.null(), "double")  # all blank, or it would have been refused
        if function not in ("count", "distinct") and not any(
            fold(each.column) == fold(name) for each in measured
        ):
            values = self._scaled(values, name, reads, is_column=False)
        if self.where:
            values = sql.cases([(self._test(self.where, reads), values)])
        tree, calls = _calls(function, values, (*measured, *reads), measure.at)
        return Leaf(
            name=name,
            title=title,
            format=_format(measure, [star.stored(level).format for level in measured]),
            additive=function in ("sum", "count"),
            counts_from_zero=function in ("sum", "count", "distinct"),
            star=star,
            tree=tree,
            calls=calls,
            balance=_balance(star, measure) if function == "last" else None,
        )

    def _test(self, conditions: tuple[Condition, ...], reads: list[Field]) -> sql.Node:
        filters = self.levels.filters(conditions)
        reads.extend(level for level, _ in filters)
        return predicate(filters) if filters else exp.true()

    def _scaled(self, values: sql.Node, name: str, reads: list[Field], is_column: bool) -> sql.Node:
        for change in self.what_if:
            spellings = fold(name), fold(f"{self.levels.star.facts}.{name}")
            if fold(change.name) in spellings and (is_column or self.is_named):
                self.scaled.add(change)
                test = self._test(change.conditions, reads)
                factor = sql.cases([(test, sql.literal(change.factor))], sql.literal(1))
                values = exp.Mul(this=exp.Paren(this=values), expression=factor)
        return values


def _calls(
    function: str, values: sql.Node, reads: tuple[Field, ...], at: float | None
) -> tuple[sql.Node, tuple[Call, ...]]:
    values = values.unnest()
    if function == "mean":  # from the exact sum, so that a mean of parts is the mean of the whole
        total, count = Call("sum", values, reads), Call("count", values, reads)
        return sql.mean(sql.column(total.text), sql.column(count.text)), (total, count)
    if function in ("median", "percentile"):
        call = Call("quantile", sql.cast(values, "double"), reads, (50 if at is None else at) / 100)
    else:
        call = Call("sum" if function == "last" else function, values, reads)  # type: ignore[arg-type]
    return sql.column(call.text), (call,)


def _balance(star: Star, measure: Measure) -> Balance:
    cube = star.cube
    if not star.main_date:
        raise InputError(f"A last value needs a cube with a date, and {star.name} has none.")
    per = measure.per
    if per is None and cube.date in cube.key:
        per = [name for name in cube.key if name != cube.date]
    elif per is None:
        per = list(cube.attributes)
        for name, columns in cube.dimensions.items():
            per += columns or star.dimensions[name].levels
    return Balance(star.main_date, tuple(dict.fromkeys(map(star.own_or_level, per))))


def stated_format(measure: Measure, money: Format | None) -> Format | None:
    return measure.format and ((measure.format == "currency" and money) or Format(measure.format))


def _format(measure: Measure, parts: list[Format]) -> Format:
    """The measure's own format, or else what it inherits: quantity times dollars is dollars."""
    money = next((each for each in parts if each.style == "currency"), None)
    function = measure.definition[0]
    if measure.format or function in ("count", "distinct"):
        return stated_format(measure, money) or NUMBER
    keeps_its_own = len(parts) == 1 and (parts[0].style != "plain" or function in ("min", "max"))
    return parts[0] if keeps_its_own else money or NUMBER


def _require_summable(star: Star, reads: list[Field], is_bare: bool) -> None:
    if reads and all(level.table != star.facts for level in reads):
        raise InputError(
            f"{quoted(reads[0].name)} belongs to the dimension {reads[0].table}, and would be "
            f"counted once for every row of {star.name}. Query {reads[0].table} itself instead."
        )
    if reads and all(star.stored(level).lookup for level in reads):
        raise InputError(
            f"{quoted(reads[0].name)} is looked up in {star.stored(reads[0]).lookup}, and would be "
            f"counted once for every row of {star.name}. Measure it in a cube of its own."
        )
    if is_bare:
        star.require_numbers(reads[0])
