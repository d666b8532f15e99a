"""A change cut into the finest pieces that the levels give. Any slice is a set of them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.names import words_of
from orebody.core.words import listing, quoted
from orebody.cube.across import conformed
from orebody.cube.star import Star
from orebody.project.why.sides import AMOUNT, BASE, Side
from orebody.table import sql
from orebody.table.fields import Field

MOST_LEVELS, MOST_MEMBERS = 16, 2000

_MOST_ASKED = 20  # levels of one query
_CODES = {"id", "sku", "code", "key", "no"}


class Level(NamedTuple):
    name: str
    members: pl.Series
    codes: Array  # by piece


@dataclass(frozen=True, eq=False)
class Pieces:
    """`amounts` and `bases` are by side and piece. A sum has no bases."""

    levels: list[Level]
    amounts: Array
    bases: Array | None
    notes: list[str]

    @cached_property
    def _middle(self) -> float:
        assert self.bases is not None
        return float((self.amounts.sum(axis=1) / self.bases.sum(axis=1)).mean())

    @cached_property
    def changes(self) -> Array:
        """They add up to the whole change, also for a ratio."""
        own = self.amounts
        if self.bases is not None:
            own = (own - self._middle * self.bases) / self.bases.sum(axis=1, keepdims=True)
        return np.asarray(own[1] - own[0])

    @cached_property
    def sizes(self) -> Array:
        if self.bases is None:
            return np.asarray(np.abs(self.amounts).sum(axis=0))
        return np.asarray(np.abs(self.bases / self.bases.sum(axis=1, keepdims=True)).sum(axis=0))

    def sums(self, codes: Array, values: Array) -> Array:
        """By side and code."""
        return np.array([np.bincount(codes, each) for each in values])

    def rate_effects(self, codes: Array) -> Array:
        """For each group, what its own ratio's move does at its mean share. The rest is mix."""
        assert self.bases is not None
        bases = self.sums(codes, self.bases)
        with np.errstate(all="ignore"):
            before, after = self.sums(codes, self.amounts) / bases
        shares = (bases / bases.sum(axis=1, keepdims=True)).mean(axis=0)
        return np.where(bases.all(axis=0), np.nan_to_num(after - before) * shares, 0)


def pieces_of(sides: tuple[Side, Side], named: Sequence[str]) -> Pieces:
    star, notes = sides[1].query.star, []
    names = list(dict.fromkeys(star.level(each).name for each in named)) or _usual_levels(sides)
    if not all(side.surely_adds_up for side in sides):
        kept = _adding_up(sides, names)
        if left := [name for name in names if name not in kept]:
            told = f"{quoted(sides[1].term.name)} does not add up over {listing(left)}"
            if named or not kept:
                raise InputError(f"{told}, so no slice has a part of its change. Try a sum.")
            notes.append(f"{told}, so those were not searched.")
        names = kept
    movers = [] if named else _movers(star, names)
    while True:
        try:
            frames = [side.by([*names, *(key for key, _ in movers)]) for side in sides]
            break
        except LimitError:
            if named:
                raise
            counts = _member_counts(star, list(map(star.level, names)))
            names.remove(largest := max(names, key=counts.__getitem__))
            notes.append(f"{largest} was not searched: it made too many combinations.")
    if not all(map(_reaches_totals, sides, frames)):
        raise InputError(f"{quoted(sides[1].term.name)} does not add up over {listing(names)}.")
    both = pl.concat(
        [each.with_columns(side=at) for at, each in enumerate(frames)], how="vertical_relaxed"
    )
    for at, (_, path) in enumerate(movers, len(names)):
        places = [str(names.index(name)) for name in path if name in names]
        latest = both.with_columns(
            pl.col(places).sort_by("side", AMOUNT, *places).last().over(str(at))
        )
        if moved := [names[int(each)] for each in places if not latest[each].equals(both[each])]:
            notes.append(f"A member that changed its {listing(moved)} counts in one throughout.")
        both = latest
    return _joined(names, both, list(sides[1].parts), notes)


def _movers(star: Star, names: list[str]) -> list[tuple[str, list[str]]]:
    """The key and hierarchy of each dimension with a history.

    A store that changes region is no fall in one region and rise in another.
    """
    found = []
    for name, own in star.dimensions.items():
        if own.history and len(own.key) == 1:
            key = star.level(f"{name}.{own.key[0]}")
            path = [star.field_of(name, column) for column in own.hierarchy]
            levels = [each for each in names if any(map(star.level(each).is_same, path))]
            is_new = not any(key.is_same(star.level(each)) for each in names)
            if levels and is_new and _member_counts(star, [key])[key.name] <= MOST_MEMBERS:
                found.append((key.name, levels))
    return found[: _MOST_ASKED - len(names)]


def _joined(names: list[str], both: pl.DataFrame, parts: list[str], notes: list[str]) -> Pieces:
    keys = both.columns[: len(names)]
    sums = [
        pl.col(part).filter(side=at).sum().alias(f"{part}{at}") for part in parts for at in (0, 1)
    ]
    found = both.group_by(keys).agg(sums).sort(keys) if keys else both.select(sums)
    values = {part: found.select(f"{part}0", f"{part}1").to_numpy().T.copy() for part in parts}
    is_present, levels = values.get(BASE, values[AMOUNT]) != 0, []
    for name, key in zip(names, keys, strict=True):
        ranks = found[key].rank("dense").fill_null(0).to_numpy()
        _, firsts, codes = np.unique(ranks, return_index=True, return_inverse=True)
        # A level with no member on both sides only restates what is compared.
        on_both = np.array([np.bincount(codes, each) for each in is_present]).all(axis=0)
        if len(firsts) > 1 and on_both.any():
            levels.append(Level(name, found[key].gather(firsts), codes))
    return Pieces(levels, values[AMOUNT], values.get(BASE), notes)


def _usual_levels(sides: tuple[Side, Side]) -> list[str]:
    """Names and flags. Identifiers come last, so that a name wins where they say the same."""
    star = sides[1].query.star
    others = {leaf.star for side in sides for leaf in side.term.leaves()}
    levels = [
        level
        for level in star.columns.values()
        if level.type in ("text", "boolean")
        and all(conformed(level, star, each) for each in others)
    ]
    # A share of the web by channel would only restate the measure.
    own = sides[1].term.reads if BASE in sides[1].parts else []
    levels = [
        each
        for each in levels
        if star.stored(each).kind != "text" and not any(map(each.is_same, own))
    ]
    counts = _member_counts(star, levels)
    smallest = sorted(
        (each.name for each in levels if 1 < counts[each.name] <= MOST_MEMBERS),
        key=counts.__getitem__,
    )[:MOST_LEVELS]
    levels.sort(key=lambda each: bool(_CODES & set(words_of(each.column))))
    return [each.name for each in levels if each.name in smallest]


def _member_counts(star: Star, levels: Sequence[Field]) -> dict[str, int]:
    """Each from its own table, which for a dimension is far smaller than the facts."""
    counts = {}
    for level in levels:
        members = sql.select(sql.table(level.table), level.key()).distinct()
        counts[level.name] = star.engine_for([level]).fetch(members, MOST_MEMBERS + 1).height
    return counts


def _adding_up(sides: tuple[Side, Side], names: list[str]) -> list[str]:
    """Orders add up over stores and not over products, which only the facts can show."""
    star, groups = sides[1].query.star, defaultdict(list)
    for name in names:
        table = star.level(name).table
        groups[name if table == star.facts else table].append(name)
    kept = {
        name
        for group in groups.values()
        if all(_reaches_totals(side, side.by(group)) for side in sides)
        for name in group
    }
    return [name for name in names if name in kept]


def _reaches_totals(side: Side, frame: pl.DataFrame) -> bool:
    return all(
        math.isclose(frame[part].sum(), total, abs_tol=1e-9 * float(frame[part].abs().sum()))
        for part, total in zip(side.parts, side.totals, strict=True)
    )
