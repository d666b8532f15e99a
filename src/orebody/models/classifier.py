"""A fitted model that carries its preparation, and so scores raw rows."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import polars as pl
from numpy.typing import NDArray

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common
from orebody.core.names import distinct_names
from orebody.core.words import label
from orebody.prepare.encoding import Feature


@dataclass(frozen=True, eq=False)
class Classifier(ABC):
    target: str
    classes: pl.Series
    features: Sequence[Feature]  # only those that the model reads

    @abstractmethod
    def probabilities(self, columns: Sequence[NDArray[Any]], rows: int) -> NDArray[Any]:
        """Each class's probability in each row, from the encoded features."""

    def predict(self, data: Data, **common: Unpack[Common]) -> pl.DataFrame:
        """The input columns, then `prediction`, and `probability_CLASS` for each class."""
        if isinstance(data, str | os.PathLike):
            # A new file's few rows might make `7` a number where training saw `007` and `7`.
            as_text: Any = {f.name: "category" for f in self.features if f.type == "category"}
            common["kind"] = as_text | (common.get("kind") or {})
        table = load(data, common)
        columns = [feature.encode(table) for feature in self.features]
        chances = self.probabilities(columns, table.frame.height)
        added = [self.classes.gather(chances.argmax(axis=1)), *map(pl.Series, chances.T)]
        names = ["prediction", *(f"probability_{label(value)}" for value in self.classes.to_list())]
        # An input column of such a name, say from an earlier scoring, moves aside.
        distinct = distinct_names([*names, *table.frame.columns])
        kept = table.frame.rename(
            dict(zip(table.frame.columns, distinct[len(names) :], strict=True))
        )
        return kept.with_columns(
            values.alias(name) for values, name in zip(added, distinct, strict=False)
        )
