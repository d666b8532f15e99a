"""Sequential patterns and rules as findings, tables and charts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.kernels import Array
from orebody.core.words import PERCENT, counted, label
from orebody.mining.patterns.clock import NEVER
from orebody.mining.patterns.explain import share
from orebody.mining.patterns.found_sequences import Sequences
from orebody.mining.patterns.prefix_tree import COUNT, ITEM, LENGTH, PARENT
from orebody.mining.patterns.thresholds import (
    Cut,
)

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_FINDINGS, _MOST_TOLD, _MOST_SHOWN = 4, 12, 15
_MOST_STEPS = 4


@dataclass(frozen=True, eq=False)
class Report:
    found: Sequences
    cut: Cut
    min_length: int
    min_confidence: float
    seed: int

    @cached_property
    def listed(self) -> Array:
        rows = self.found.kept[self.found.lengths >= self.min_length]
        counts = pl.Series(self.found.tree[rows, COUNT])
        return rows.take(counts.arg_sort(descending=True)[: self.cut.size].to_numpy())

    @cached_property
    def told(self) -> tuple[Array, Array]:
        rules, by_chance = self.found.beyond_chance(
            self.found.rules(self.min_confidence), self.seed
        )
        return rules[:_MOST_TOLD], by_chance[:_MOST_TOLD]

    def patterns(self, rows: Array) -> pl.DataFrame:
        counts = self.found.tree[rows, COUNT].astype(np.int64)
        support = counts / len(self.found.events)
        return pl.DataFrame(
            {"pattern": self.found.lists(rows), "count": counts, "support": support}
        )

    def rules(self, rows: Array) -> pl.DataFrame:
        found, tree = self.found, self.found.tree
        counts, confidence = tree[rows, COUNT].astype(np.int64), found.confidence(rows)
        delays = found.delays[rows] if len(rows) else np.empty(0)
        return pl.DataFrame(
            {
                "antecedent": _as_text(found.lists(tree[rows, PARENT])),
                "consequent": found.last_items(rows),
                "count": counts,
                "support": counts / len(found.events),
                "confidence": confidence,
                "lift": confidence * len(found.events) / tree[tree[rows, ITEM] >> 1, COUNT],
                "delay": delays / found.events.clock.ticks,
            }
        )

    def strongest(self) -> pl.DataFrame:
        return self.rules(self.told[0]).with_columns(count_if_shuffled=self.told[1])

    def findings(self) -> Iterator[str]:
        found, clock = self.found, self.found.events.clock
        soon = min(found.limits.max_gap, found.limits.window)
        within = f"within {clock.in_words(soon)}" if soon < NEVER else "later"
        told = self.strongest()[:_MOST_FINDINGS]
        rules = told if told.height else self.rules(found.rules(self.min_confidence)[:1])
        if not told.height and found.max_length != 1:
            yield "No item follows another clearly more often than a random order would have it."
        for rule in rules.iter_rows(named=True):
            chance = ""
            if (shuffled := rule.get("count_if_shuffled")) is not None:
                chance = f" In a random order it would be about {max(shuffled, 1):,}."
            yield (
                f"After {rule['antecedent']}, {label(rule['consequent'])} follows {within} in "
                f"{share(rule['confidence'])} of cases ({counted(rule['count'], 'sequence')}), "
                f"typically after {clock.in_words(rule['delay'] * clock.ticks)}.{chance}"
            )
        yield self.cut.summary("pattern" if found.keep == "all" else f"{found.keep} pattern")
        if len(self.listed) and (lengths := found.tree[self.listed, LENGTH]).max() > 2:
            text, count, support = self._shown(self.listed[[lengths.argmax()]]).row(0)
            yield (
                f"The commonest of the longest is {text}: {counted(count, 'sequence')} "
                f"({PERCENT(support)})."
            )

    def _shown(self, rows: Array) -> pl.DataFrame:
        table = self.patterns(rows)
        return table.with_columns(_as_text(table["pattern"]))

    @cached_property
    def _combined(self) -> Array:
        longer = self.listed[self.found.tree[self.listed, LENGTH] > 1]
        return longer if len(longer) else self.listed

    def blocks(self) -> Iterator[Block]:
        unit, every = self.found.events.clock.unit, self.found.rules(self.min_confidence)
        if len(self.told[0]):
            yield Block(
                "The strongest rules", f"Delays are in {unit}.", table=self.strongest().drop("lift")
            )
        elif len(every):
            table = self.rules(every[:_MOST_SHOWN])
            size = len(every), table.width
            yield Block(
                "The commonest rules", f"Delays are in {unit}.", table=table, full_size=size
            )
        if len(self.listed):
            table = self._shown(self._combined[:_MOST_SHOWN])
            yield Block(
                "The commonest patterns", table=table, full_size=(self.cut.size, table.width)
            )

    def bars(self) -> "Chart":
        from orebody.charts.basic import bars

        top = self._shown(self._combined[:_MOST_SHOWN])
        return bars(
            top["pattern"],
            [(top["support"].alias("Share of sequences"), PERCENT)],
            "The commonest patterns",
        )

    def flow(self) -> "Chart":
        """From the strongest rules, or else the commonest, on by each one's commonest next item."""
        from orebody.charts.flow import Flow, draw_flows

        found, tree = self.found, self.found.tree
        every = found.rules(0)
        rows = self.told[0] if len(self.told[0]) else every[tree[every, LENGTH] == 2]
        flows = []
        for row in rows[:8]:
            origin = str(tree[row, PARENT])
            for step in range(_MOST_STEPS - 1):
                start, end = map(label, found.last_items(np.array([tree[row, PARENT], row])))
                flows.append(Flow(step, start, end, int(tree[row, COUNT]), origin))
                later = np.arange(*found.children[row])
                later = later[
                    (tree[later, ITEM] & 1 == 0)
                    & (found.confidence(later) >= max(self.min_confidence, 0.3))
                ]
                if not len(later) or step + 2 == found.max_length:
                    break
                row = later[tree[later, COUNT].argmax()]
        subtitle = (
            "A band is the sequences that come that far along one pattern. One may be in several."
        )
        return draw_flows(flows, "What follows what", subtitle)

    def working(self) -> Block:
        by_length = np.bincount(self.found.tree[:, LENGTH], minlength=2)[1:]
        return Block(
            "Growing patterns",
            f"A pattern is frequent if it is in {self.cut.threshold}, with other events between "
            "its own or not. Each frequent pattern is extended by the items that come with or "
            "after it.",
            table=pl.DataFrame({"items": np.arange(len(by_length)) + 1, "frequent": by_length}),
        )


def _as_text(patterns: pl.Series) -> pl.Series:
    events = patterns.cast(pl.List(pl.List(pl.String))).list.eval(pl.element().list.join(" + "))
    return events.list.join(" → ")
