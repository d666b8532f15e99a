"""A tree's tests as conditions: one branch's, and the whole rule that leads to a node."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array
from orebody.mining.trees.structure import Tree
from orebody.prepare.encoding import Feature

EVERY_ROW = "every row"


class Range(NamedTuple):
    """The values of a number column that lead somewhere."""

    above: float | None = None
    at_most: float | None = None
    numbers: bool = True
    blanks: bool = False

    def within(self, wider: "Range") -> "Range":
        lows = [each for each in (self.above, wider.above) if each is not None]
        highs = [each for each in (self.at_most, wider.at_most) if each is not None]
        return Range(max(lows, default=None), min(highs, default=None), self.numbers, self.blanks)

    def holds(self, column: Array) -> Array:
        inside = ~np.isnan(column) & self.numbers
        if self.above is not None:
            inside &= column > self.above
        if self.at_most is not None:
            inside &= column <= self.at_most
        return inside | np.isnan(column) if self.blanks else inside


class Members(NamedTuple):
    """The categories that lead somewhere."""

    codes: list[int]
    takes_others: bool = False  # those that the node never saw come this way too

    def holds(self, column: Array) -> Array:
        return np.isin(column, self.codes)


_NO_NUMBERS = Range(numbers=False)

Condition = Range | Members
Rule = dict[int, tuple[Condition, str]]  # by feature, in the order of the path: each with its words


class Wording:
    def __init__(self, tree: Tree, features: Sequence[Feature]) -> None:
        self._features, tests = features, tree.tests
        # Plain lists: this runs once a node, where indexing NumPy would be most of the cost.
        self._child_span, self._test_span = tree.child_span.tolist(), tree.test_span.tolist()
        self._fallback, self._feature = tree.fallback.tolist(), tests.feature.tolist()
        self._starts, self._keys, self._sides = (
            each.tolist() for each in (tests.starts, tests.keys, tests.sides)
        )
        self._codes = (
            np.where(tests.by_category.repeat(tests.lengths), tests.keys, 0).astype(int).tolist()
        )
        self._names = [[*feature.members, "blank"] for feature in features]

    def conditions(self, test: int, fallback: int = -1) -> list[Condition]:
        """What leads down each branch."""
        run = slice(self._starts[test], self._starts[test + 1])
        sides = self._sides[run]
        if self._features[self._feature[test]].type == "category":
            groups: list[list[int]] = [[] for _ in range(max(sides) + 1)]
            for code, side in zip(self._codes[run], sides, strict=True):
                groups[side].append(code)
            return [Members(codes, side == fallback) for side, codes in enumerate(groups)]
        ranges, above = [_NO_NUMBERS] * (max(sides) + 1), None
        for key, side in zip(self._keys[run], sides, strict=True):
            if math.isnan(key):
                ranges[side] = ranges[side]._replace(blanks=True)
            else:
                ranges[side], above = Range(above, None if key == math.inf else key), key
        return [*ranges]

    def text(self, at: int, condition: Condition) -> str:
        feature = self._features[at]
        if isinstance(condition, Range):
            return _range_text(feature, condition)
        codes, names, verb = condition.codes, self._names[at], "is"
        if condition.takes_others and len(codes) > 4 and len(codes) * 2 > len(names):
            # Nearly everything comes this way, so it is shorter to say what does not.
            others = sorted(set(range(len(names) - 1)).difference(codes))
            codes, verb = (others, "is not") if others else (codes, verb)
        *first, last = [names[code] for code in codes]
        return (
            f"{feature.name} {verb} {', '.join(first)} or {last}"
            if first
            else f"{feature.name} {verb} {last}"
        )

    def branches(self, node: int) -> list[str]:
        return self.of_test(self._test_span[node], self._fallback[node])

    def of_test(self, test: int, fallback: int = -1) -> list[str]:
        return [self.text(self._feature[test], each) for each in self.conditions(test, fallback)]

    def rules(self) -> Iterator[tuple[int, Rule]]:
        """Each node, from the first branch to the last, with one condition for each column."""
        stack: list[tuple[int, Rule]] = [(0, {})]
        while stack:
            node, rule = stack.pop()
            yield node, rule
            child, test = self._child_span[node + 1], self._test_span[node]
            if child == self._child_span[node]:
                continue
            at = self._feature[test]
            wider = rule[at][0] if at in rule else None
            for condition in reversed(self.conditions(test, self._fallback[node])):
                if isinstance(condition, Range) and isinstance(wider, Range):
                    condition = condition.within(wider)
                child -= 1
                stack.append((child, {**rule, at: (condition, self.text(at, condition))}))


def spoken(rule: Rule) -> str:
    return " and ".join([text for _, text in rule.values()]) or EVERY_ROW


def _range_text(feature: Feature, known: Range) -> str:
    name, (above, at_most, numbers, blanks) = feature.name, known
    if not numbers:
        return f"{name} is blank"
    if above is not None and at_most is not None:
        text = f"{feature.show(above)} < {name} ≤ {feature.show(at_most)}"
    elif above is not None:
        text = f"{name} > {feature.show(above)}"
    elif at_most is not None:
        text = f"{name} ≤ {feature.show(at_most)}"
    else:
        return f"{name} is not blank"
    return f"{text} (or blank)" if blanks else text
