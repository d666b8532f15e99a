"""Raw columns as the arrays that a model takes: learned from one table, applied to any other."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.core.errors import InputError
from orebody.core.words import exact, label
from orebody.table.table import Table, not_of_kind

_EPOCH = datetime(1970, 1, 1)
_MICROSECONDS_A_DAY = 86_400_000_000


@dataclass(frozen=True)
class Feature:
    """One column that a model reads.

    Numbers become floats and dates become days, with NaN for a blank. A category becomes its
    position in `members`; a blank is `len(members)`, and one never seen is one more than that.
    """

    name: str
    type: Literal["number", "date", "category"]
    members: tuple[str, ...] = ()

    def encode(self, table: Table) -> NDArray[Any]:
        values = table.use(self.name)
        if self.type == "category":
            return self._codes(values)
        if not values.count():
            return np.full(len(values), np.nan)
        if self.type == "number":
            return table.numbers(self.name).cast(pl.Float64).to_numpy()
        if not isinstance(values.dtype, pl.Date | pl.Datetime):
            raise InputError(not_of_kind(values, "date"))
        return np.asarray(values.dt.epoch("us").to_numpy() / _MICROSECONDS_A_DAY)

    def _codes(self, values: pl.Series) -> NDArray[Any]:
        exactly = {member: code for code, member in enumerate(self.members)}
        loosely = {member.casefold(): code for member, code in exactly.items()}
        if len(loosely) < len(exactly):
            loosely = {}  # letter case tells these members apart
        distinct = values.unique().drop_nulls()
        texts = [label(value).strip() for value in distinct.to_list()]
        unseen = len(self.members) + 1
        codes = [exactly.get(text, loosely.get(text.casefold(), unseen)) for text in texts]
        if not codes:
            return np.full(len(values), len(self.members))
        found = values.replace_strict(
            distinct, codes, default=len(self.members), return_dtype=pl.UInt32
        )
        return found.to_numpy()

    def show(self, value: float) -> str:
        """An encoded number or date in the user's terms."""
        if self.type == "number":
            return exact(value, grouped=abs(value) >= 10_000)
        moment = _EPOCH + timedelta(seconds=round(value * 86_400))
        return label(moment).removesuffix(" 00:00:00")


def learn_feature(table: Table, name: str) -> tuple[Feature, NDArray[Any]]:
    """The feature for a column, with the column encoded by it."""
    values, kind = table.use(name), table.kind(name)
    if kind in ("number", "date") or (values.dtype.is_numeric() and table.about(name).kind is None):
        feature = Feature(name, "date" if kind == "date" else "number")
        return feature, feature.encode(table)
    if values.dtype.is_nested():
        raise InputError(f"Column '{name}' holds lists, which a model cannot use.")
    found = table.dictionary(name)
    return Feature(name, "category", tuple(map(label, found.members.to_list()))), found.codes
