"""The terms of a table's text columns, of which a model takes those that tell of its target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from orebody.models.goal import Array
from orebody.prepare.encoding import Feature
from orebody.table.table import Table

MOST_TERMS, MOST_EQUATION_TERMS = 500, 40

_MOST_OFFERED, _FEWEST_TAKEN = 20_000, 5
_LEAST_EVIDENCE = 6.63  # chi-square, at 1%
_MOST_CELLS = 200_000_000


@dataclass(frozen=True, eq=False)
class Vocabulary:
    columns: list[str]
    features: list[Feature]
    presence: Any  # a SciPy CSR array, by row and term
    most: int

    @classmethod
    def of(
        cls, table: Table, names: Sequence[str], is_chosen: bool, most: int
    ) -> "Vocabulary | None":
        kinds = ("text", "identifier", "category") if is_chosen else ("text",)
        if not (
            names := [
                name for name in names if table.kind(name) in kinds and _has_spaces(table, name)
            ]
        ):
            return None
        from scipy import sparse

        from orebody.prepare.text.features import index_of, is_text, term_features

        offered = {
            name: term_features(table, name, _MOST_OFFERED)
            for name in names
            if is_text(table, name, is_chosen)
        }
        if not (offered := {name: own for name, own in offered.items() if own}):
            return None
        blocks = [index_of(table, name).presence(own) for name, own in offered.items()]
        features = [each for own in offered.values() for each in own]
        most = min(most, max(_MOST_CELLS // table.frame.height, 20))
        return cls(list(offered), features, sparse.hstack(blocks, "csr"), most)

    def rows(self, chosen: Array) -> "Vocabulary":
        return replace(self, presence=self.presence[chosen])

    def telling(self, targets: Array) -> Array:
        """The terms that go most with an amount or any class by chi-square, strongest first."""
        count, gaps = len(targets), targets - targets.mean(axis=0)
        held = np.bincount(self.presence.indices, minlength=len(self.features))
        spreads = np.outer(held * (1 - held / count), gaps.var(axis=0))
        evidence = ((self.presence.T @ gaps) ** 2 / np.maximum(spreads, 1e-300)).max(axis=1)
        evidence *= (held >= min(3 if self.most > MOST_EQUATION_TERMS else 10, count // 20 + 2)) & (
            held < count
        )
        wanted = np.clip(
            (evidence > _LEAST_EVIDENCE).sum(), _FEWEST_TAKEN, max(count // 5, _FEWEST_TAKEN)
        )
        return np.argsort(-evidence.round(9), kind="stable")[: min(wanted, self.most)]

    def taken(self, chosen: Array) -> tuple[list[Feature], list[Array]]:
        columns = self.presence[:, chosen].T.toarray(order="C").view(np.uint8)
        return [self.features[at] for at in chosen], list(columns)


def _has_spaces(table: Table, name: str) -> bool:
    """This spares most tables the loading of the text machinery."""
    values = table.frame[name].head(200)
    return table.kind(name) == "text" or (
        values.dtype == pl.String and bool(values.str.contains(" .* ").any())
    )
