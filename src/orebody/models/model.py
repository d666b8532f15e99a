"""A fitted model with its preparation and its history. It scores raw rows, and can be saved."""

import os
from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from orebody.analysis.inputs import Data, is_slice, load
from orebody.analysis.options import Common
from orebody.analysis.render.files import apart_from
from orebody.core.errors import InputError
from orebody.core.names import distinct_names, find
from orebody.models.fitted import Answers, Fitted
from orebody.models.goal import Array, Goal
from orebody.models.testing import HeldOut, encoded
from orebody.models.training import Training
from orebody.prepare.encoding import Feature
from orebody.table.options import ExpectedKinds
from orebody.table.sources import files_of
from orebody.table.table import Table
from orebody.table.writers import writer_of


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    fitted: Fitted
    analysis: str
    options: dict[str, Any]  # that would fit it again
    recall: Callable[[], Training]
    held: HeldOut | None = None  # of this run; a file keeps only its scores
    files: Sequence[Path] = ()  # that it was opened from

    @property
    def goal(self) -> Goal:
        return self.fitted.goal

    @property
    def features(self) -> Sequence[Feature]:
        """The columns that it needs."""
        return self.fitted.features

    @cached_property
    def training(self) -> Training:
        return self.recall()

    @property
    def notes(self) -> list[str]:
        """What anyone who applies it should know."""
        if not (where := self.options.get("where")):
            return []
        from orebody.table.conditions import describe, parse_conditions

        return [f"The model learned only from rows where {describe(parse_conditions(where))}."]

    def predict(
        self, data: Data, *, explain: bool = False, **common: Unpack[Common]
    ) -> pl.DataFrame:
        """The input columns, then `prediction`, and `probability_CLASS` for each class."""
        reading = self.reading(data, common)
        table = load(data, reading)
        if again := self.with_doubts_as_text(data, reading, table):
            table = load(data, again)
        return beside(table, self.scored(encoded(table, self.fitted), table.frame.height, explain))

    def reading(self, data: Data, common: Common, also: Sequence[Feature] = ()) -> Common:
        """The options with which new data is read as the training rows were."""
        return reading_options(
            data, common, [*self.features, *also], self.options.get("kind") or {}
        )

    def with_doubts_as_text(self, data: Data, reading: Common, table: Table) -> Common | None:
        """Options that pass on, as written, the unread columns whose cells can be read two ways."""
        read = {find(feature.source, table.names) for feature in self.features}
        doubted = [name for name, about in table.known.items() if about.doubt and name not in read]
        if not doubted or not any(file.is_file() for file in files_of(data)):
            return None
        kinds: Any = copy(reading.get("kind") or {})
        kinds.update(dict.fromkeys(doubted, "text"))
        return {**reading, "kind": kinds}

    def scored(self, columns: Sequence[Array], rows: int, explain: bool) -> pl.DataFrame:
        """Only the columns that scoring adds."""
        added = self._columns(self.fitted.answer(columns, rows)).with_columns(
            pl.Series(name, values, nan_to_null=True)
            for name, values in self.fitted.extras(columns, rows).items()
        )
        return added.with_columns(reason=self.fitted.reasons(columns, rows)) if explain else added

    def _columns(self, answers: Answers) -> pl.DataFrame:
        values = [self.goal.values(answers.outcomes)]
        if not self.fitted.has_target:
            return pl.DataFrame(
                {"prediction": values[0], "segment": self.fitted.named(answers.outcomes)}
            )
        if answers.probabilities is not None:
            values += map(pl.Series, answers.probabilities.T)
        names = distinct_names(["prediction", *(f"probability_{name}" for name in self.goal.names)])
        return pl.DataFrame(list(map(pl.Series.alias, values, names)))

    def save(self, path: str | os.PathLike[str], inputs: Sequence[Path] = ()) -> Path:
        """Writes it as one JSON file, which `orebody.load_model` opens, and never over `inputs`."""
        from orebody.models.stored import write

        destination = check_model_destination(path, inputs)
        write(self, destination)
        return destination

    def __repr__(self) -> str:
        purpose = f" that predicts {self.goal.name}" if self.fitted.has_target else ""
        return f"<{self.fitted.describe()}{purpose}>"


def beside(table: Table, added: pl.DataFrame) -> pl.DataFrame:
    """An input column with an added one's name, say from an earlier scoring, moves aside."""
    frame = table.use_all()
    names = distinct_names([*added.columns, *frame.columns])[added.width :]
    return frame.rename(dict(zip(frame.columns, names, strict=True))).hstack(added)


def reading_options(
    data: Data, common: Common, features: Sequence[Feature], stated: Collection[str]
) -> Common:
    """`common`, with the kinds of these columns. `stated` had theirs given in training."""
    own = common.get("kind") or {}
    # A new file's few rows might make `7` a number, where training saw `007` and `7`.
    is_file = isinstance(data, str | os.PathLike)
    kinds = ExpectedKinds(
        (feature.source, "text" if feature.term else feature.type)
        for feature in features
        if (
            is_file and feature.members != ("False", "True")
            if feature.type == "category" or feature.term
            else find(feature.name, stated)
        )
        and not find(feature.source, own)
    )
    kinds.optional = frozenset(kinds)
    kinds.update(own)
    return common | {"kind": kinds} if kinds and not is_slice(data) else common


def check_model_destination(location: str | os.PathLike[str], inputs: Sequence[Path]) -> Path:
    path = Path(location).expanduser()
    if writer_of(path) and path.suffix.lower() != ".json":
        raise InputError(f"'{location}' names a table, not a model. Save it as, say, churn.model.")
    return apart_from(path, inputs)
