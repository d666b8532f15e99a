"""From the name of a measure, or `sum:COLUMN`, `share:MEASURE` and the like, to a term."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import find, suggest
from orebody.core.words import NUMBER, PERCENT, listing, quoted
from orebody.cube.aggregation import Aggregation, stated_format
from orebody.cube.levels import Levels
from orebody.cube.question import Question, WhatIf
from orebody.cube.star import Star
from orebody.cube.terms import Comparison, Formula, Leaf, Term, filled_in
from orebody.table import sql
from orebody.table.conditions import Condition, parse_conditions
from orebody.table.duck import to_text
from orebody.table.expressions import compile_expression, whole_name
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
    "to_date": "{} to date",
    "moving": "{}, moving average",
    "previous": "previous {}",
    "change": "change in {}",
    "growth": "growth in {}",
    "last_year": "{} a year before",
    "change_on_year": "change in {} on the year",
    "growth_on_year": "growth in {} on the year",
}
_SYNONYMS = {"avg": "mean", "average": "mean", "total": "sum"}
_PERCENTILE = re.compile(r"p(\d{1,2}(?:\.\d+)?|100)")
_MOVING = re.compile(r"moving_?(\d{1,3})")
_PREFIXED = re.compile(r"""'[^']*'|"[^"]*"|((?:[^\W\d][\w.]*:)+(?:[\w.]+|"[^"]*"|\([^()]*\)))""")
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

    def parts_of(self, name: str) -> list[str]:
        """The names that a measure is made from, at any depth."""
        probe = replace(self, scaled=set(), seen=[])
        probe.term(name)
        return probe.seen[1:]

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
        if kind == "to_date" and not inner.additive:
            raise InputError(f"{quoted(inner.name)} does not add up, so it has no share of a day.")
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
            return Aggregation(
                self.levels, inner.where, self.what_if, self.scaled, name in self.named
            ).leaf(name, title, measure)
        parts: dict[str, Term] = {}

        def part(other: str) -> sql.Node:
            parts[other] = parts.get(other) or inner.term(other)
            return sql.column(other)

        is_one_name = self._is_one_name(text.strip())
        tree = (
            part(text.strip())
            if is_one_name
            else compile_expression(_with_prefixes_quoted(text), self.named, part)
        )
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
        return replace(term, format=stated_format(measure, money) or term.format)

    def _is_one_name(self, text: str) -> bool:
        """`ytd:sum:Unit Price` is, and `sum:profit / sales` is not."""
        match = re.fullmatch(r"(?:[\w.]+:\s*)+(.+)", text)
        known = [*self.named, *self.star.names]
        return bool(match and (re.fullmatch(r"[\w .]+", match[1]) or whole_name(match[1], known)))


def _with_prefixes_quoted(text: str) -> str:
    """A prefix binds to the one name, or the one pair of brackets, that follows it."""
    return _PREFIXED.sub(lambda match: to_text(sql.name(match[1])) if match[1] else match[0], text)


def _adds_from_zero(node: sql.Node, parts: Mapping[str, Term]) -> bool:
    """Whether it is made of sums and counts alone, each perhaps times or over a number."""
    node = node.unnest()
    if node.is_number:
        return not node.to_py()
    if isinstance(node, exp.Div):
        return not node.right.find(exp.Column) and _adds_from_zero(node.left, parts)
    if isinstance(node, exp.Column):
        return parts[node.name].additive
    if isinstance(node, exp.Mul):
        sides = [each for each in (node.left, node.right) if not each.is_number]
        return len(sides) == 1 and _adds_from_zero(sides[0], parts)
    is_linear = isinstance(node, exp.Add | exp.Sub | exp.Neg)
    return is_linear and all(_adds_from_zero(each, parts) for each in node.iter_expressions())


def _combined(tree: sql.Node, parts: Mapping[str, Term], name: str, title: str) -> Term:
    """One query gives a formula of one star's aggregates. Any other is worked out from cells."""
    leaves = [each for each in parts.values() if isinstance(each, Leaf) and not each.balance]
    is_additive = _adds_from_zero(tree, parts)
    if len(leaves) < len(parts) or len({leaf.star for leaf in leaves}) != 1:
        if not parts:
            raise InputError(f"The formula of {quoted(name)} uses no measure.")
        return Formula(name=name, title=title, tree=tree, parts=parts, additive=is_additive)
    # Sales less returns is the sales where nothing came back, or cells would not reach their total.
    for node in [each for each in tree.find_all(exp.Add, exp.Sub) if _adds_from_zero(each, parts)]:
        for side in ("this", "expression"):
            node.set(side, sql.first_filled(node.args[side], sql.literal(0)))
    trees = {key: exp.Paren(this=leaf.tree.copy()) for key, leaf in zip(parts, leaves, strict=True)}
    calls = {call.text: call for leaf in leaves for call in leaf.calls}
    return Leaf(
        name=name,
        title=title,
        additive=is_additive,
        counts_from_zero=is_additive,
        star=leaves[0].star,
        tree=filled_in(tree, trees),
        calls=tuple(calls.values()),
    )
