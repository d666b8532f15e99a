"""The charts of a solved decision. Each imports its builder when it is first asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from orebody.core.words import figure
from orebody.decisions import policies
from orebody.decisions.problem import Node
from orebody.decisions.rollback import Rolled
from orebody.decisions.sensitivity import Sensitivity

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_DRAWN_ENDS = 48


@dataclass(frozen=True, eq=False)
class Drawings:
    sensitivity: Sensitivity
    measure: str
    has_chances: bool
    best_way: set[Node]

    @property
    def rolled(self) -> Rolled:
        return self.sensitivity.rolled

    def by_name(self) -> dict[str, Callable[[], "Chart"]]:
        charts: dict[str, Callable[[], Chart]] = {"tree": self._tree}
        if not self.has_chances:
            return charts
        if self.sensitivity.inputs:
            if len(self.sensitivity.varied) == 2:
                charts["two_way"] = self._two_way
            charts |= {"sensitivity": self._one_way, "tornado": self._tornado}
        return charts | {"risk": self._risk}

    def _tree(self) -> "Chart":
        from orebody.charts.decision_tree import Twig, draw_decisions

        opened, ends, waiting = set[Node](), 1, [self.rolled.problem.root]
        # The best way is opened first, and the rest while there is room.
        while waiting:
            node = waiting.pop(
                next((at for at, each in enumerate(waiting) if each in self.best_way), 0)
            )
            if node.children and (ends + len(node.children) - 1 <= _MOST_DRAWN_ENDS or not opened):
                opened.add(node)
                ends, waiting = (
                    ends + len(node.children) - 1,
                    waiting + node.children[:_MOST_DRAWN_ENDS],
                )

        def twig(node: Node) -> Twig:
            chance = (
                f"p {figure(self.rolled.chance(node), 3)}"
                if node in self.rolled.chances and self.has_chances
                else ""
            )
            value = (
                self.rolled.problem.show(self.rolled.value(node))
                if self.has_chances or not node.children
                else ""
            )
            children = [twig(each) for each in node.children[:_MOST_DRAWN_ENDS] if node in opened]
            return Twig(
                node.name,
                ", ".join(filter(None, [chance, policies.cash_of(self.rolled, node)])),
                node.kind,
                value,
                node in self.best_way,
                children,
            )

        told = (
            f"Each number is the {self.measure} from its branch on. The best path is blue"
            * self.has_chances
        )
        is_cut = (
            any(each.children and each not in opened for each in self.rolled.problem.nodes)
            or ends > _MOST_DRAWN_ENDS
        )
        return draw_decisions(
            twig(self.rolled.problem.root),
            "Squares are decisions, and circles are chances",
            told + ". Some branches are folded" * is_cut,
        )

    def _two_way(self) -> "Chart":
        from orebody.charts.decisions import regions

        own = self.sensitivity
        return regions(own.two_way(), own.options, *((each.name, each.base) for each in own.varied))

    def _one_way(self) -> "Chart":
        from orebody.charts.decisions import crossing_lines

        own, sign = self.sensitivity, self.rolled.problem.sign
        assert own.followed
        name, base = own.followed.name, own.followed.base
        flips = own.flips.filter(input=name)["flips_at"].to_list()
        title = f"The {self.measure} as {name} moves"
        return crossing_lines(*own.one_way(), own.options, sign, base, flips, name, title)

    def _tornado(self) -> "Chart":
        from orebody.charts.decisions import tornado

        value = self.rolled.value(self.rolled.problem.root)
        return tornado(self.sensitivity.tornado, value, self.measure)

    def _risk(self) -> "Chart":
        from orebody.charts.decisions import risk_profiles

        return risk_profiles(policies.risk_profile(self.rolled), self.rolled.problem.minimizes)
