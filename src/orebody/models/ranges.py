"""A target of numbers, cut into classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from orebody.core.errors import InputError
from orebody.core.words import quoted
from orebody.models.goal import Array
from orebody.models.options import Predictive
from orebody.prepare.cut_points import bin_labels, even_cuts
from orebody.table.table import Column, Table


def cuts_of(table: Table, target: str, options: Predictive) -> tuple[float, ...]:
    if "bins" not in options:
        return tuple(sorted(set(options.get("cut", ()))))
    if options.get("cut"):
        raise InputError("--bins and --cut are different ways to cut the target. Choose one.")
    values = table.finite(target).drop_nulls().to_numpy()
    cuts = even_cuts(values, options["bins"])
    if not cuts:
        raise InputError(f"No two rows differ in {quoted(target)}, so it cannot be cut.")
    return tuple(_shortest(cut, values) for cut in cuts)


def _shortest(cut: float, values: Array) -> float:
    """The cut in the fewest digits that parts the values alike."""
    below, above = values[values < cut].max(initial=-np.inf), values[values >= cut].min()
    rounded = (
        float(f"{each:.{digits}g}")
        for digits in range(1, 18)
        for each in (cut, (below + above) / 2)
    )
    return next((each for each in rounded if below < each <= above), cut)


def in_ranges(table: Table, target: str, cuts: Sequence[float]) -> Table:
    values, labels = table.finite(target), bin_labels(cuts)
    places = pl.Series(np.searchsorted(cuts, values.to_numpy(), "right"))
    ranges = pl.Series(values.name, labels, pl.Enum(labels)).gather(
        places.set(values.is_null(), None)
    )
    known = {**table.known, values.name: Column("ordered")}
    cut = table.with_frame(table.frame.with_columns(ranges))
    return replace(cut, known=known, places=table.places)
