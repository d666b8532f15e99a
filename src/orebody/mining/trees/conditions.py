"""A tree's tests in words: one branch's condition, and the whole rule that leads to a leaf."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from orebody.mining.trees.structure import LEAF, Tree
from orebody.prepare.encoding import Feature

EVERY_ROW = "every row"


class Range(NamedTuple):
    """The values of a number column that lead somewhere."""

    above: str = ""
    at_most: str = ""
    numbers: bool = True
    blanks: bool = False


class Wording:
    def __init__(self, tree: Tree, features: Sequence[Feature]) -> None:
        self._features = features
        # Plain lists: this runs once a node, where indexing NumPy would be most of the cost.
        self._feature, self._threshold = tree.feature.tolist(), tree.threshold.tolist()
        self._default, self._saw_blanks = tree.default_branch.tolist(), tree.saw_blanks.tolist()
        self._child_span, self._member_span = tree.child_span.tolist(), tree.member_span.tolist()
        self._members, self._member_branch = tree.members.tolist(), tree.member_branch.tolist()
        self._names = [[*feature.members, "blank"] for feature in features]

    def branches(self, node: int, known: Range | None = None) -> list[tuple[str, Range | None]]:
        """The condition of each branch of a node, narrowing what is `known` of its column."""
        feature = self._features[self._feature[node]]
        if feature.type == "category":
            count = self._child_span[node + 1] - self._child_span[node]
            return [(self._group(node, branch), None) for branch in range(count)]
        known = known or Range(blanks=True)
        blank_side = self._default[node] if self._saw_blanks[node] else None
        if self._threshold[node] == math.inf:
            sides = known._replace(blanks=False), Range(numbers=False, blanks=True)
        else:
            cut = feature.show(self._threshold[node])
            sides = (
                Range(known.above, cut, True, blank_side == 0),
                Range(cut, known.at_most, True, blank_side == 1),
            )
        return [(_range_text(feature.name, side), side) for side in sides]

    def _group(self, node: int, branch: int) -> str:
        at = self._feature[node]
        start, stop = self._member_span[node]
        taken = map(branch.__eq__, self._member_branch[start:stop])
        codes, names = list(compress(self._members[start:stop], taken)), self._names[at]
        verb = "is"
        if len(codes) > 4 and len(codes) * 2 > len(names) and branch == self._default[node]:
            # Nearly everything comes this way, so it is shorter to say what does not.
            others = sorted(set(range(len(names) - 1)).difference(codes))
            codes, verb = (others, "is not") if others else (codes, verb)
        last = names[codes.pop()]
        listed = f"{', '.join(map(names.__getitem__, codes))} or {last}" if codes else last
        return f"{self._features[at].name} {verb} {listed}"

    def rules(self) -> Iterator[tuple[int, str]]:
        """Each leaf, from the first branch to the last, with one condition for each column."""
        stack: list[tuple[int, dict[int, str], dict[int, Range]]] = [(0, {}, {})]
        while stack:
            node, texts, ranges = stack.pop()
            at = self._feature[node]
            if at == LEAF:
                yield node, " and ".join(texts.values()) or EVERY_ROW
                continue
            child = self._child_span[node + 1]
            for text, known in reversed(self.branches(node, ranges.get(at))):
                child -= 1
                stack.append(
                    (child, {**texts, at: text}, {**ranges, at: known} if known else ranges)
                )


def _range_text(name: str, known: Range) -> str:
    above, at_most, numbers, blanks = known
    if not numbers:
        return f"{name} is blank"
    if above and at_most:
        text = f"{above} < {name} ≤ {at_most}"
    elif above or at_most:
        text = f"{name} > {above}" if above else f"{name} ≤ {at_most}"
    else:
        return f"{name} is not blank"
    return f"{text} (or blank)" if blanks else text
