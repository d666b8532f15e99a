"""A column as its distinct values and a small integer for each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.core.pool import run_each, spans

_SAMPLE = 20_000


@dataclass(frozen=True, eq=False)
class Dictionary:
    members: pl.Series  # sorted, or in an Enum's own order; none is null
    codes: NDArray[Any]  # positions in `members`; a blank is `len(members)`


def dictionary(values: pl.Series) -> Dictionary:
    if values.dtype == pl.String:
        return _of_text(values)
    if isinstance(values.dtype, pl.Enum | pl.Categorical):
        members = values.unique().drop_nulls().sort()
        return Dictionary(
            members.cast(pl.String), _looked_up(values.to_physical(), members.to_physical())
        )
    members = values.unique().drop_nulls().sort()
    if values.dtype.is_integer() and len(members) and members[0] >= 0 and members[-1] < 1 << 22:
        return Dictionary(members, _looked_up(values, members))
    return Dictionary(members, _filled(values.rank("dense") - 1, len(members)))


def _of_text(values: pl.Series) -> Dictionary:
    """A sample shows nearly every member, which saves one pass of hashing over the column."""

    def coded(texts: pl.Series, members: pl.Series) -> pl.Series:
        known = pl.Enum(members)
        parts = spans(len(texts), 200_000)
        return pl.concat(
            run_each(lambda at: texts[slice(*at)].cast(known, strict=False).to_physical(), parts)
        )

    sampled = values.gather_every(len(values) // _SAMPLE + 1).unique().drop_nulls().sort()
    codes = coded(values, sampled)
    if codes.null_count() == values.null_count():
        return Dictionary(sampled, _filled(codes, len(sampled)))
    missed = codes.is_null().arg_true()
    rest = values.gather(missed)
    members = pl.concat([sampled, rest.unique().drop_nulls()]).sort()
    renumbered = _filled(coded(sampled, members), len(members))
    merged = np.append(renumbered, renumbered.dtype.type(0)).take(_filled(codes, len(sampled)))
    merged[missed.to_numpy()] = _filled(coded(rest, members), len(members))
    return Dictionary(members, merged)


def _code_type(members: int) -> type[np.unsignedinteger[Any]]:
    return np.uint8 if members < 1 << 8 else np.uint32


def _filled(codes: pl.Series, members: int) -> NDArray[Any]:
    if codes.has_nulls():
        codes = codes.cast(pl.UInt32).fill_null(members)
    return codes.to_numpy().astype(_code_type(members))


def _looked_up(values: pl.Series, members: pl.Series) -> NDArray[Any]:
    """Codes for small integers, through a table with a slot for each."""
    known = members.to_numpy()
    blank = int(known.max(initial=0)) + 1
    table = np.full(blank + 1, len(members), _code_type(len(members)))
    table[known] = np.arange(len(members))
    if values.has_nulls():
        values = values.cast(pl.UInt32).fill_null(blank)
    return table.take(values.to_numpy())


def exceptions(finer: NDArray[Any], wider: NDArray[Any]) -> int:
    """The rows whose `wider` code is not the commonest one for their `finer` code."""
    width, height = int(wider.max()) + 1, int(finer.max()) + 1
    pairs = finer.astype(np.int64) * width + wider
    if width * height <= len(pairs):
        return len(pairs) - int(
            np.bincount(pairs, minlength=width * height).reshape(-1, width).max(axis=1).sum()
        )
    pairs, counts = np.unique(pairs, return_counts=True)
    starts = np.flatnonzero(np.diff(pairs // width, prepend=-1))
    return len(finer) - int(np.maximum.reduceat(counts, starts).sum())
