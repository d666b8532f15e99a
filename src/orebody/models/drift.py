"""Whether new rows are unlike the training rows, and whether a model does worse on them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.words import NUMBER, PERCENT, STRENGTH, listing
from orebody.models.model import Model
from orebody.models.training import Spread
from orebody.prepare.association import chi_square
from orebody.table.table import Table

NOTABLE_INDEX = 0.1  # the usual bar for the population stability index

_ALPHA = 0.01  # shared among the columns
_MOST_TOLD = 3
_SCHEMA = {
    "name": pl.String, "role": pl.String, "shifted": pl.Boolean,
    "stability_index": pl.Float64, "p_value": pl.Float64, "change": pl.String,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Shift:
    model: Model
    table: Table

    @cached_property
    def columns(self) -> pl.DataFrame:
        """The most shifted first. Dates move on by nature, so they count only if it reads them."""
        training, read = self.model.training, {feature.name for feature in self.model.features}
        roles = dict.fromkeys(read, "used") | {training.target.feature.name: "target"}
        spreads = [
            each
            for each in (*training.spreads, training.target)
            if find(each.feature.source, self.table.names)
            and (each is not training.target or self.table.use(each.feature.name).count())
            and (each.feature.type != "date" or each.feature.name in roles)
        ]
        rows = []
        for spread in spreads:
            index, p_value, change = _compared(spread, self.table)
            has_shifted = index is None or (
                index >= NOTABLE_INDEX and p_value * len(spreads) < _ALPHA
            )
            name = spread.feature.name
            rows.append((name, roles.get(name, "unused"), has_shifted, index, p_value, change))
        frame = pl.DataFrame(rows, _SCHEMA, orient="row")
        return frame.sort("shifted", "stability_index", descending=True, maintain_order=True)

    def findings(self) -> Iterator[str]:
        shifted = self.columns.filter("shifted")
        if shifted.is_empty():
            yield "No column has shifted notably since training."
            return
        read = shifted.filter(role="used")["name"]
        use = "" if read.is_empty() else f" The model reads {listing(read)}."
        changes = (f"{name} ({change})" for name, change in shifted.select("name", "change").rows())
        verb = "has" if shifted.height == 1 else "have"
        yield f"Since training, {listing(changes, _MOST_TOLD)} {verb} shifted.{use}"


def _compared(spread: Spread, table: Table) -> tuple[Any, Any, str]:
    """The population stability index, the p-value of chi-square, and the change in words."""
    from scipy import special

    feature = spread.feature
    try:
        column = feature.encode(table)
    except InputError:
        return None, None, f"it no longer reads as {feature.type}s"
    counts = np.array([spread.counts, spread.counts_of(column)], float)
    before, now = counts / counts.sum(axis=1, keepdims=True)
    used = counts[:, counts.any(axis=0)]
    statistic, freedom = chi_square(used)[:2] if used.shape[1] > 1 else (0, 1)
    # Half a row in each bin keeps an empty one from making the index infinite.
    old, new = (used + 0.5) / (used + 0.5).sum(axis=1, keepdims=True)
    index = float((new - old) @ np.log(new / old))

    at, filled = int(np.abs(now - before).argmax()), column[np.isfinite(column)]
    if feature.type == "category":
        change = [*feature.members, "blanks", "new or rare values"][at]
    elif at == len(now) - 1 or spread.median is None or not len(filled):
        at, change = -1, "blanks"
    else:
        show = NUMBER.brief if feature.type == "number" else feature.show
        medians = show(spread.median), show(float(np.quantile(filled, 0.5, method="lower")))
        moved = f"its median from {medians[0]} to {medians[1]}"
        return (
            index,
            special.chdtrc(freedom, statistic),
            moved if len(set(medians)) > 1 else f"its spread around a median of {medians[0]}",
        )
    return (
        index,
        special.chdtrc(freedom, statistic),
        f"{change} from {PERCENT(before[at])} to {PERCENT(now[at])} of rows",
    )


class Decay(NamedTuple):
    is_real: bool | None  # None if there is nothing to compare with
    finding: str


def decay(model: Model, now: dict[str, Any]) -> Decay:
    """A score has fallen if the gap is more than the two tests' own errors can explain."""
    before = model.training.scores
    shows = (
        {"rmse": model.goal.shown_as.brief}
        if model.goal.is_amount
        else {"accuracy": PERCENT, "auc": STRENGTH}
    )
    worse, told = [], {}
    for name, show in shows.items():
        old: list[Any]
        new: list[Any]
        old, new = (
            [scores.get(name + end) for end in ("", "_low", "_high")] for scores in (before, now)
        )
        if None not in (*old, *new):
            told[name] = (
                f"its {_NAMES[name]} is {show(new[0])}, against {show(old[0])} when it was tested"
            )
            worse += [name] if _is_worse(*((new, old) if name == "rmse" else (old, new))) else []
    if not told:
        return Decay(
            None, "It was not tested when it was trained, so there is no score to compare with."
        )
    if worse:
        return Decay(
            True, f"The model has decayed: {told[worse[0]]}. `orebody retrain` fits it again."
        )
    return Decay(False, f"There is no sign of decay: {next(iter(told.values()))}.")


_NAMES = {"rmse": "RMSE", "accuracy": "accuracy", "auc": "AUC"}


def _is_worse(higher: list[Any], lower: list[Any]) -> bool:
    """Each is a value and its interval, which combine as in Newcombe (1998)."""
    return bool(higher[0] - lower[0] > math.hypot(higher[0] - higher[1], lower[2] - lower[0]))
