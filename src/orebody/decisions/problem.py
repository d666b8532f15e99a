"""A decision problem: a tree of decisions, chances and payoffs, with its variables."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from orebody.core.kernels import Array
from orebody.core.names import fold
from orebody.core.words import NUMBER, Format, figure
from orebody.decisions.formulas import Formula

ARROW = " › "


@dataclass(eq=False)
class Node:
    """What a branch leads to, with the branch's own chance and cash."""

    path: tuple[str, ...]  # the branches from the root
    kind: Literal["decision", "chance", "payoff"]
    title: str = ""
    children: list["Node"] = field(default_factory=list)
    p: Formula | None = None  # under a chance, None is the rest
    cost: Formula | None = None
    payoff: Formula | None = None
    years: float = 0  # from now
    keys: tuple[str, ...] = ()  # that lead to it in its file

    @property
    def name(self) -> str:
        return self.path[-1] if self.path else self.title

    @property
    def place(self) -> str:
        return ARROW.join(self.path) or self.title

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Variable(NamedTuple):
    """A formula, or draws from a distribution."""

    formula: Formula | None
    low: float | None = None
    high: float | None = None
    draws: Array | None = None  # a column
    about: str = ""


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    root: Node
    variables: dict[str, Variable] = field(default_factory=dict)  # each after those that it uses
    discount: Formula | None = None
    minimizes: bool = False  # the payoffs are costs
    shown_as: Format = NUMBER
    notes: list[str] = field(default_factory=list)

    @property
    def sign(self) -> int:
        """Times this, more is better."""
        return -1 if self.minimizes else 1

    @cached_property
    def nodes(self) -> list[Node]:
        return list(self.root.walk())

    @cached_property
    def events(self) -> dict[Node, Node]:
        """For each chance, the first with its name, outcomes and probabilities: the same event."""
        firsts: dict[object, Node] = {}

        def mark(node: Node) -> object:
            given = [each.p for each in node.children if each.p]
            is_plain = not any(each.names for each in given)
            rest = 1 - sum(float(each.value({})) for each in given) if is_plain else None

            def chance(own: Formula | None) -> object:
                if own and own.names:
                    return own.text
                value = float(own.value({})) if own else rest
                return value and round(value, 12)

            outcomes = [(fold(each.name), chance(each.p)) for each in node.children]
            is_clear = len(dict(outcomes)) == len(outcomes)
            return (fold(node.title), frozenset(outcomes)) if is_clear else node

        found = {}

        def visit(node: Node, above: frozenset[Node]) -> None:
            if node.kind == "chance":
                first = firsts.setdefault(mark(node), node)
                found[node] = (
                    node if first in above else first
                )  # one that comes again is drawn anew
                above |= {first}
            for child in node.children:
                visit(child, above)

        visit(self.root, frozenset())
        return found

    def outcome_places(self, chance: Node) -> list[int]:
        """Where each of its outcomes stands in its event, which may list them in another order."""
        event = self.events[chance]
        if event is chance:
            return list(range(len(chance.children)))
        places = {fold(each.name): at for at, each in enumerate(event.children)}
        return [places[fold(each.name)] for each in chance.children]

    @cached_property
    def drawn(self) -> dict[str, Array]:
        return {name: own.draws for name, own in self.variables.items() if own.draws is not None}

    @property
    def is_uncertain(self) -> bool:
        return bool(self.drawn)

    def show(self, value: float) -> str:
        value = float(tidy(value))
        if self.shown_as == NUMBER and abs(value) < 1:
            return figure(value, 4)
        return self.shown_as.brief(value)


def tidy(values: Array | float, scale: float = 0) -> Array:
    """Without the last few digits, where 14 would be 14.000000000000002."""
    own = np.asarray(values, float)
    with np.errstate(all="ignore"):
        digits = 13 - np.floor(np.log10(np.maximum(np.abs(own), scale)))
        power = 10.0 ** np.clip(np.nan_to_num(digits), 0, 22)
        return np.asarray(np.where(digits > 22, own, np.rint(own * power) / power) + 0.0)
