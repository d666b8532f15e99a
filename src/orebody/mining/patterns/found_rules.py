"""Association rules with their scores, and the few among them that are worth telling."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.mining.patterns import significance
from orebody.mining.patterns.baskets import Baskets
from orebody.mining.patterns.frequent import Frequent
from orebody.mining.patterns.prefix_tree import ITEM, PARENT
from orebody.mining.patterns.significance import FALSE_ALARM
from orebody.mining.patterns.thresholds import Threshold

MOST_TOLD = 20

_MOST_CONSIDERED = 5000
_MOST_TESTED = 300


@dataclass(frozen=True, eq=False)
class Rules:
    baskets: Baskets
    frequent: Frequent
    rows: Array  # of the frequent itemsets: the antecedent, the consequent and both
    threshold: Threshold
    min_confidence: float
    is_required: Array  # by rank: the user asked for it, or it is a class

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _tried(self) -> Array:
        items = int((self.baskets.counts >= self.threshold.count).sum())
        return significance.log_tried(items, int(self.frequent.lengths.max(initial=0)))

    @cached_property
    def _ranked(self) -> tuple[Array, Array, Array]:
        """The rules, the best evidenced first; their log p, plain and corrected.

        Lift would put flukes among rare items first. Confidence decides between A → B and B → A.
        """
        counts = self.frequent.counts[self.rows]
        log_p = significance.log_p_values(counts, np.array(len(self.baskets)))
        key = np.round(log_p, 4) - counts[:, 2] / counts[:, 0] * 1e-5
        order = pl.Series(key).arg_sort().to_numpy()
        rows, log_p = self.rows.take(order, axis=0), log_p[order]
        return rows, log_p, np.minimum(log_p + self._tried[self.frequent.lengths[rows[:, 2]]], 0)

    def table(self, chosen: Array | slice = slice(None)) -> pl.DataFrame:
        rows, log_p, corrected = (each[chosen] for each in self._ranked)
        baskets = len(self.baskets)
        given, then, both = self.frequent.counts[rows].astype(np.int64).T
        with np.errstate(divide="ignore", invalid="ignore"):
            conviction = (baskets - then) * given / (baskets * (given - both))
        columns = {
            "antecedent": self.frequent.lists(rows[:, 0]),
            "consequent": self.frequent.lists(rows[:, 1]),
            "count": both,
            "support": both / baskets,
            "confidence": both / given,
            "lift": both * baskets / (given * then),
            "leverage": (both * baskets - given * then) / baskets**2,
            # A rule that never fails has no finite conviction.
            "conviction": pl.Series(np.where(both == given, np.nan, conviction), nan_to_null=True),
            "p_value": np.exp(log_p),
            "corrected_p": np.exp(corrected),
        }
        if self.baskets.takings is not None:
            spend = self._usual_spend(rows[:, 1], self.baskets.takings)
            columns |= {"value": both * spend, "missed_value": (given - both) * spend}
        return pl.DataFrame(columns)

    def _usual_spend(self, rows: Array, takings: Array) -> Array:
        codes, sets = self.frequent.ranked.code_of, self.frequent.sets
        by_rank, spend = takings[codes] / self.baskets.counts[codes], np.zeros(len(rows))
        while (is_open := rows >= 0).any():
            spend += by_rank[sets[rows, ITEM]] * is_open
            rows = np.where(is_open, sets[rows, PARENT], -1)
        return spend

    @property
    def has_significant(self) -> bool:
        return bool((self._ranked[2] < FALSE_ALARM).any())

    @cached_property
    def telling(self) -> Array:
        """The places of the rules that are significant, and not implied by a simpler one."""
        rows, _, corrected = self._ranked
        sure, frequent = np.flatnonzero(corrected < FALSE_ALARM), self.frequent
        tree = frequent.sets, frequent.children, len(self.baskets)
        return sure[significance.are_productive(*tree, rows[sure], self.is_required, self._tried)]

    @cached_property
    def strongest(self) -> Array:
        """Of those, first the ones about items not yet told of, then those with a new pair."""
        rows, told = self._ranked[0], dict[int, set[int]]()
        candidates = {int(at): self._ranks(rows[at, 2]) for at in self.telling[:_MOST_CONSIDERED]}
        tests = 0
        for is_strict in (True, False):
            for at, ranks in list(candidates.items()):
                if len(told) == MOST_TOLD or tests == _MOST_TESTED:
                    break
                free = {rank for rank in ranks if not self.is_required[rank]}
                if any(
                    free & near if is_strict else len(ranks & near) > 1 and free & near
                    for near in told.values()
                ):
                    continue
                del candidates[at]
                tests += 1
                if self._is_beyond_size(rows[at]):
                    told[at] = set().union(*map(self._near, ranks))
        return np.array(list(told), np.int64)

    @property
    def simplest(self) -> Array:
        """What to show where none is strong."""
        lengths = self.frequent.lengths[self._ranked[0][:, 2]]
        return np.argsort(lengths, kind="stable")[:MOST_TOLD]

    def _ranks(self, row: int) -> set[int]:
        parent, item = self.frequent.sets[row, :2].tolist()
        return {item} if parent < 0 else {item, *self._ranks(parent)}

    def _near(self, rank: int) -> set[int]:
        """The item, its groups or members, and any other that is in just the same baskets."""
        pairs = self._alike
        return {rank, *pairs[(pairs == rank).any(axis=1)].ravel().tolist()}

    @cached_property
    def _alike(self) -> Array:
        frequent = self.frequent
        rows = np.flatnonzero(frequent.lengths == 2)
        pairs = frequent.sets[rows, :2]
        are_twins = (frequent.counts[pairs] == frequent.counts[rows, None]).all(axis=1)
        return np.concatenate([pairs[are_twins], frequent.ranked.rank_of[self.baskets.kin]])

    @cached_property
    def _by_size(self) -> Array:
        return np.bincount(np.diff(self.baskets.offsets))

    def _is_beyond_size(self, rule: Array) -> bool:
        if self.baskets.is_attributes or self.baskets.classes:
            return True
        log_p = significance.log_p_beyond_size(self.frequent, rule, self._by_size)
        return bool(log_p + self._tried[self.frequent.lengths[rule[2]]] < FALSE_ALARM)
