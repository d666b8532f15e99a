"""From the name of a measure, or `sum:COLUMN`, `share:MEASURE` and the like, to a term."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import find, fold, suggest
from orebody.core.words import NUMBER, PERCENT, Format, listing, quoted
from orebody.cube.levels import Levels
from orebody.cube.question import Question, WhatIf
from orebody.cube.star import Star
from orebody.cube.terms import Balance, Call, Comparison, Formula, Leaf, Term, filled_in
from orebody.table import sql
from orebody.table.conditions import Condition, parse_conditions, predicate
from orebody.table.expressions import compile_expression
from orebody.table.fields import Field
from orebody.warehouse.definition import Measure

_TITLES = {
    "sum": "total {}",
    "count": "filled {}",
    "mean": "average {}",
    "min": "lowest {}",
    "max": "highest {}",
    "median": "median {}",
    "distinct": "distinct {}",
    "last": "closing {}",
}
COMPARISONS = {
    "share": "share of {}",
    "share_of_parent": "share of parent's {}",
    "rank": "rank by {}",
    "pareto": "Pareto class by {}",
    "running": "running {}",
    "ytd": "{} year to date",
    "fiscal_ytd": "{} fiscal year to date",
    "moving": "{}, moving average",
    "previous": "previous {}",
    "change": "change in {}",
    "growth": "growth in {}",
    "last_year": "{} a year before",
    "change_on_year": "change in {} on the year",
    "growth_on_year": "growth in {} on the year",
}
_SYNONYMS = {"avg": "mean", "average": "mean", "total": "sum"}
_ARITHMETIC = ("sum", "mean", "median", "percentile", "last")
_PERCENTILE = re.compile(r"p(\d{1,2}(?:\.\d+)?|100)")
_MOVING = re.compile(r"moving_?(\d{1,3})")
_DEEPEST = 30
_MOST_TERMS = 2000


@dataclass(frozen=True, eq=False)
class Measures:
    """Understands the names of measures, for one question to one star."""

    levels: Levels
    what_if: tuple[WhatIf, ...] = ()
    where: tuple[Condition, ...] = ()  # of the filtered measures being expanded
    within: tuple[str, ...] = ()  # the formulas being expanded
    scaled: set[WhatIf] = field(default_factory=set)  # those that some measure has met
    seen: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, star: Star) -> "Measures":
        return cls(Levels(star, Question()))

    @property
    def star(self) -> Star:
        return self.levels.star

    @property
    def named(self) -> Mapping[str, Measure]:
        added = {name: Measure(formula=text) for name, text in self.levels.question.formulas}
        return self.star.cube.measures | added if added else self.star.cube.measures

    def term(self, name: str) -> Term:
        self.seen.append(name)
        if len(self.within) > _DEEPEST or len(self.seen) > _MOST_TERMS:
            raise InputError(f"The measure {quoted(self.seen[0])} is made of too many others.")
        named = self.named
        if known := find(name, named):
            full = f"{self.star.facts}.{known}"
            if full in self.within:
                through = listing(each.partition(".")[2] or each for each in self.within)
                raise InputError(
                    f"The formula of {quoted(known)} refers to itself, through {through}."
                )
            return replace(self, within=(*self.within, full))._compile(known, known, named[known])
        if name.casefold() == "count":
            return self._compile(name, "rows", Measure(count="*"))
        prefix, _, rest = (part.strip() for part in name.partition(":"))
        prefix = _SYNONYMS.get(prefix.casefold(), prefix.casefold().replace("-", "_"))
        found = (
            replace(self, within=(*self.within, prefix))._prefixed(name, prefix, rest)
            if rest
            else None
        )
        if found := found or self._of_other_cube(name):
            return found
        example = find(name, self.star.columns) or "COLUMN"
        hint = f"{suggest(name, named)} " if named else ""
        if rest:
            hint = (
                f"{suggest(prefix, [*_TITLES, *COMPARISONS])} " if not find(prefix, named) else hint
            )
        raise InputError(
            f"No measure {quoted(name)} in {self.star.name}. {hint}A column can be measured as "
            f'"sum:{example}", or with mean:, min:, max:, median:, p90: or distinct:; count counts '
            "rows."
        )

    def _prefixed(self, name: str, prefix: str, rest: str) -> Term | None:
        column = find(rest, self.star.columns) or rest
        if prefix in _TITLES:
            return self._compile(
                name, _TITLES[prefix].format(column), Measure.model_validate({prefix: rest})
            )
        if match := _PERCENTILE.fullmatch(prefix):
            measure = Measure(percentile=rest, at=float(match[1]))
            return self._compile(name, f"percentile {match[1]} of {column}", measure)
        if prefix == "actual":
            actual = replace(self, what_if=()).term(rest)
            return replace(actual, name=name, title=f"actual {actual.title}")
        if prefix == "effect":
            parts = {"if": self.term(rest), "is": replace(self, what_if=()).term(rest)}
            effect = _combined(
                sql.column("if") - sql.column("is"), parts, name, f"effect on {parts['if'].title}"
            )
            return replace(effect, format=parts["if"].format)
        if match := _MOVING.fullmatch(prefix):
            return self._compared(name, "moving", self.term(rest), max(1, int(match[1])))
        return self._compared(name, prefix, self.term(rest), 3) if prefix in COMPARISONS else None

    def _compared(self, name: str, kind: str, inner: Term, periods: int) -> Comparison:
        shown = (
            PERCENT
            if kind.startswith(("share", "growth"))
            else NUMBER
            if kind == "rank"
            else inner.format
        )
        title = COMPARISONS[kind].format(inner.title) + f" of {periods}" * (kind == "moving")
        if kind == "fiscal_ytd" and self.star.schema.calendar.fiscal_shift is None:
            raise InputError("fiscal_ytd needs fiscal_year_starts in the project's calendar.")
        if kind == "pareto" and not inner.additive:
            raise InputError(f"{quoted(inner.name)} does not add up, so it has no Pareto classes.")
        keeps_zero = kind in ("running", "ytd", "fiscal_ytd") and inner.counts_from_zero
        return Comparison(
            name=name,
            title=title,
            format=shown,
            kind=kind,
            inner=inner,
            periods=periods,
            counts_from_zero=keeps_zero,
        )

    def _of_other_cube(self, name: str) -> Term | None:
        """`targets.target`, or just `target` where only one other cube has it."""
        cubes = self.star.schema.cubes
        cube, _, rest = name.partition(".")
        homes = [each for each in cubes if find(name, cubes[each].measures)]
        if rest and (home := find(cube, cubes)):
            homes = [home]
        else:
            rest = name
        if len(homes) > 1:
            choices = listing((quoted(f"{each}.{name}") for each in homes), joiner="or")
            raise InputError(f"{quoted(name)} could mean {choices}. Write one of those.")
        if not homes or homes[0] not in self.star.siblings:
            return None
        levels = Levels(
            self.star.siblings[homes[0]],
            Question(today=self.levels.today.isoformat()),
            self.levels.notes,
        )
        term = replace(self, levels=levels).term(rest)
        return replace(term, name=name if rest != name else term.name)

    def _compile(self, name: str, title: str, measure: Measure) -> Term:
        # Each level of nesting has a group of its own, so that its filter can only narrow.
        own = (replace(each, group=len(self.within)) for each in parse_conditions(measure.where))
        inner = replace(self, where=(*self.where, *own))
        function, text = measure.definition
        if function != "formula":
            return inner._aggregate(name, title, measure)
        parts: dict[str, Term] = {}

        def part(other: str) -> sql.Node:
            parts[other] = parts.get(other) or inner.term(other)
            return sql.column(other)

        is_one_name = re.match(r"\s*[\w.]+:", text)
        tree = part(text.strip()) if is_one_name else compile_expression(text, self.named, part)
        term = _combined(tree, parts, name, title)
        if isinstance(tree.unnest(), exp.Column):
            term = replace(*parts.values(), name=name, title=title)
        elif not tree.find(exp.Div) and all(
            each.format.style == "currency" for each in parts.values()
        ):
            term = replace(term, format=next((each.format for each in parts.values()), NUMBER))
        money = next(
            (each.format for each in parts.values() if each.format.style == "currency"), None
        )
        return replace(term, format=_stated(measure, money) or term.format)

    def _aggregate(self, name: str, title: str, measure: Measure) -> Leaf:
        star, (function, text) = self.star, measure.definition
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
            if fold(change.name) == fold(name) and (is_column or name in self.named):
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


def _combined(tree: sql.Node, parts: Mapping[str, Term], name: str, title: str) -> Term:
    """One query gives a formula of one star's aggregates. Any other is worked out from cells."""
    leaves = [each for each in parts.values() if isinstance(each, Leaf) and not each.balance]
    if len(leaves) < len(parts) or len({leaf.star for leaf in leaves}) != 1:
        if not parts:
            raise InputError(f"The formula of {quoted(name)} uses no measure.")
        return Formula(name=name, title=title, tree=tree, parts=parts)
    trees = {key: exp.Paren(this=leaf.tree.copy()) for key, leaf in zip(parts, leaves, strict=True)}
    calls = {call.text: call for leaf in leaves for call in leaf.calls}
    return Leaf(
        name=name,
        title=title,
        star=leaves[0].star,
        tree=filled_in(tree, trees),
        calls=tuple(calls.values()),
    )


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


def _stated(measure: Measure, money: Format | None) -> Format | None:
    return measure.format and ((measure.format == "currency" and money) or Format(measure.format))


def _format(measure: Measure, parts: list[Format]) -> Format:
    """The measure's own format, or else what it inherits: quantity times dollars is dollars."""
    money = next((each for each in parts if each.style == "currency"), None)
    function = measure.definition[0]
    if measure.format or function in ("count", "distinct"):
        return _stated(measure, money) or NUMBER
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
