"""A tree as an outline and as a drawing. A large one shows its main branches."""

import heapq
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from orebody.analysis.result import Block
from orebody.core.words import counted, shortened
from orebody.mining.trees.model import FittedTree
from orebody.mining.trees.structure import LEAF

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

MOST_LEAVES = 150

_MOST_LEVELS = 24
_MOST_BRANCHES = 40
_LONGEST_CONDITION = 90


class Drawing:
    def __init__(self, fitted: FittedTree) -> None:
        self.fitted, self.tree = fitted, fitted.tree

    def _shown(self, node: int) -> list[int]:
        """Its branches that have rows; of very many, the largest."""
        filled = [child for child in self.tree.children(node) if self.tree.sizes[child]]
        return sorted(heapq.nlargest(_MOST_BRANCHES, filled, key=self.tree.sizes.__getitem__))

    @cached_property
    def _opened(self) -> dict[int, list[int]]:
        """The nodes whose branches are shown: all of them, or those with the most rows."""
        opened, queue, ends = {}, [(0.0, 0, 0)], 1
        while queue and ends < MOST_LEAVES:
            _, node, depth = heapq.heappop(queue)
            if (children := self._shown(node)) and depth < _MOST_LEVELS:
                opened[node], ends = children, ends + len(children) - 1
                for child in children:
                    heapq.heappush(queue, (-self.tree.sizes[child], child, depth + 1))
        return opened

    @cached_property
    def _leaves_below(self) -> list[int]:
        return self.tree.summed_up((self.tree.feature == LEAF).astype(int)).tolist()  # type: ignore[no-any-return]

    def _branches(self, node: int) -> list[tuple[int, str]]:
        if node not in self._opened:
            return []
        texts, first = self.fitted.wording.branches(node), self.tree.child_span[node]
        return [
            (child, shortened(" ".join(texts[child - first].split()), _LONGEST_CONDITION))
            for child in self._opened[node]
        ]

    def _verdict(self, node: int) -> tuple[str, str]:
        detail = self.fitted.support(node).removeprefix("the mean of ")
        if node and node not in self._opened and self._leaves_below[node] > 1:
            detail += f", {self._leaves_below[node]:,} leaves"
        return shortened(
            " ".join(self.fitted.goal.show(self.fitted.outcomes[node]).split()), 40
        ), detail

    def _folding(self) -> str:
        hidden, empty = (
            len(self.tree) - 1 - sum(map(len, self._opened.values())),
            (self.tree.sizes == 0).sum(),
        )
        if hidden > empty:
            return (
                f"The main branches of {len(self.tree.leaves):,} leaves; the rules table has them "
                "all."
            )
        return (
            f"Not shown: {counted(hidden, 'leaf', 'leaves')} that no training row reached."
            if hidden
            else ""
        )

    def block(self) -> Block:
        def lines(node: int, indent: str) -> Iterator[str]:
            branches = self._branches(node)
            for at, (child, condition) in enumerate(branches, 1):
                is_last = at == len(branches)
                verdict = (
                    "" if child in self._opened else "  →  {} ({})".format(*self._verdict(child))
                )
                yield f"{indent}{'└─' if is_last else '├─'} {condition}{verdict}"
                yield from lines(child, indent + ("   " if is_last else "│  "))

        root = "All rows: {} ({})".format(*self._verdict(0))
        outline = "\n".join([root, *lines(0, ""), self._folding()]).rstrip()
        return Block("Tree", chart="tree", outline=outline)

    def chart(self) -> "Chart":
        from orebody.charts.tree import Branch, draw_tree

        goal, estimates = self.fitted.goal, self.tree.estimates
        if goal.is_amount:  # a bar from zero, or from the lowest mean if that is below
            low, high = min(0, estimates.min()), max(0, estimates.max())
            estimates = (estimates - low) / (high - low or 1)

        def branch(node: int, condition: str) -> Branch:
            weight = self.tree.sizes[node] / self.tree.sizes[0]
            children = [branch(*pair) for pair in self._branches(node)]
            return Branch(condition, weight, estimates[node], *self._verdict(node), children)

        return draw_tree(
            branch(0, ""), goal.names or ["mean"], goal.positive, goal.name, self._folding()
        )
