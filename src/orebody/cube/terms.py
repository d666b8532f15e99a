"""A measure once its name is understood: what to aggregate, and what to do with the outcome."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sqlglot import exp

from orebody.core.words import NUMBER, Format
from orebody.cube.star import Star
from orebody.table import sql
from orebody.table.duck import to_text
from orebody.table.fields import Field

Function = Literal["sum", "count", "tally", "min", "max", "distinct", "quantile"]

# How the outcomes for parts of the facts give the outcome for them all.
_MERGED_BY: dict[Function, Function] = {
    "sum": "sum",
    "count": "tally",
    "tally": "tally",
    "min": "min",
    "max": "max",
}


@dataclass(frozen=True, eq=False)
class Call:
    """One aggregate function of one expression. A `tally` adds up counts."""

    function: Function
    values: sql.Node
    reads: tuple[Field, ...] = ()
    share: float = 0.5  # of a quantile

    @property
    def can_merge(self) -> bool:
        return self.function in _MERGED_BY

    @property
    def ignores_repeats(self) -> bool:
        return self.function in ("min", "max", "distinct")

    @cached_property
    def text(self) -> str:
        """Equal texts give equal answers, so this is how a stored aggregate names what it holds."""
        return to_text(self.node())

    def node(self) -> sql.Node:
        values = self.values.copy()
        if self.function == "tally":
            return sql.cast(sql.first_filled(exp.Sum(this=values), sql.literal(0)), "bigint")
        if self.function == "quantile":
            share = exp.Literal.number(repr(self.share))
            return exp.Anonymous(this="quantile_cont", expressions=[values, share])
        return sql.aggregated(self.function, values)

    def over(self, values: sql.Node) -> "Call":
        return Call(self.function, values, self.reads, self.share)

    def merging(self, outcomes: sql.Node) -> "Call":
        return Call(_MERGED_BY[self.function], outcomes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Term:
    name: str
    title: str
    format: Format = NUMBER
    additive: bool = False  # whether the cells add up to their total
    counts_from_zero: bool = False  # whether a cell with no facts stands for 0

    @property
    def is_beside_what_if(self) -> bool:
        return self.name.casefold().startswith(("actual:", "effect:"))

    def leaves(self) -> Iterator["Leaf"]:
        raise NotImplementedError

    @property
    def reads(self) -> list[Field]:
        return [level for leaf in self.leaves() for level in leaf.own_reads]


@dataclass(frozen=True, eq=False, kw_only=True)
class Leaf(Term):
    """What one query to one star gives. Each column in `tree` is the `text` of a call."""

    star: Star
    tree: sql.Node
    calls: tuple[Call, ...]
    balance: "Balance | None" = None

    def leaves(self) -> Iterator["Leaf"]:
        yield self

    @property
    def own_reads(self) -> list[Field]:
        held = (self.balance.date, *self.balance.per) if self.balance else ()
        return [*(level for call in self.calls for level in call.reads), *held]


@dataclass(frozen=True)
class Balance:
    """Within a cell, only the latest value of each of these things counts."""

    date: Field
    per: tuple[Field, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Formula(Term):
    """An expression of terms that no one query gives. Each column in `tree` names a part."""

    tree: sql.Node
    parts: Mapping[str, Term] = field(default_factory=dict)

    def leaves(self) -> Iterator[Leaf]:
        return (leaf for part in self.parts.values() for leaf in part.leaves())


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparison(Term):
    """A term set against other cells, or against other dates."""

    kind: str
    inner: Term
    periods: int = 0  # of a moving average

    @property
    def is_over_time(self) -> bool:
        return self.kind not in ("share", "share_of_parent", "rank", "pareto")

    def leaves(self) -> Iterator[Leaf]:
        return self.inner.leaves()


def filled_in(tree: sql.Node, nodes: Mapping[str, sql.Node]) -> sql.Node:
    """The tree with a node in place of each column."""
    if isinstance(tree, exp.Column):
        return nodes[tree.name].copy()
    return tree.transform(
        lambda node: nodes[node.name].copy() if isinstance(node, exp.Column) else node
    )
