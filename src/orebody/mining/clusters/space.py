"""Raw columns as points with a distance between them: learned from a table, applied to any."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.pool import run_each, spans
from orebody.core.words import counted, listing, quoted
from orebody.mining.clusters.kernels import Metric, find_nearest
from orebody.prepare.choosing import candidates, left_out
from orebody.prepare.encoding import MICROSECONDS_A_DAY, Feature, learn_feature
from orebody.prepare.predictors import as_predictors
from orebody.prepare.scaling import Scale, center_and_spread
from orebody.table.kinds import counts_rows
from orebody.table.table import Table

Distance = Literal["euclidean", "manhattan"]

MOST_MEMBERS, MOST_NAMED_MEMBERS = 60, 1000
LARGEST = 1e70
MOST_TERMS = 200

_TEXT_WEIGHT = 4  # standardized numbers
_UNFIT_KINDS = ("identifier", "text", "items", "date")
_MOST_TERM_CELLS = 30_000_000
_CELLS_IN_CACHE = 1 << 16


@dataclass(frozen=True, eq=False)
class Columns:
    """Those of a table that rows can be compared by, encoded."""

    table: Table
    features: list[Feature]
    values: list[Array]
    notes: list[str]

    @classmethod
    def of(
        cls,
        table: Table,
        features: Sequence[str],
        ignore: Sequence[str],
        stated: Collection[str],
        most_terms: int = 0,
    ) -> "Columns":
        table = as_predictors(table, stated)
        names, terms = candidates(table, features, ignore), {}
        if most_terms and any(table.frame[name].dtype == pl.String for name in names):
            from orebody.prepare.text.features import is_text, term_features

            texts = (
                name for name in names if is_text(table, name, bool(features) or len(names) == 1)
            )
            most = min(most_terms, max(_MOST_TERM_CELLS // table.frame.height, 20))
            terms = {name: own for name in texts if (own := term_features(table, name, most, True))}
            names = [name for name in names if name not in terms]

        def examine(name: str) -> tuple[Feature, Array] | str:
            kind = table.kind(name)
            if (
                kind == "number"
                and counts_rows(table.frame[name].head(10))
                and counts_rows(table.frame[name])
            ):
                kind = "identifier"  # row numbers, wherever they stand
            is_only_number = len(names) == 1 and table.frame[name].dtype.is_numeric()
            if not features and kind in _UNFIT_KINDS and not is_only_number:
                return kind
            feature, column = learn_feature(table, name)
            if len(feature.members) > (MOST_NAMED_MEMBERS if features else MOST_MEMBERS):
                return "many values"
            return (feature, column) if _varies(column) else "constant"

        found = dict(zip(names, run_each(examine, names, table.frame.height > 20_000), strict=True))
        notes = left_out({name: each for name, each in found.items() if isinstance(each, str)})
        kept = [each for each in found.values() if not isinstance(each, str)]
        for name, own in terms.items():
            kept += [(each, each.encode(table)) for each in own]
            notes.append(f"{name} is read as its {len(own):,} commonest terms, weighed by TF-IDF.")
        if not kept:
            lack = f"No column of {table.name} is left to compare its rows by."
            raise InputError(" ".join([lack, *notes, "Name the columns to use with --features."]))
        return cls(table, [each for each, _ in kept], [each for _, each in kept], notes)


def _varies(column: Array) -> bool:
    known = (part[np.isfinite(part)] for part in (column[:100], column))
    return any(len(part) and part.min() < part.max() for part in known)


@dataclass(frozen=True, eq=False)
class Space:
    features: Sequence[Feature]
    metric: Metric
    # For each feature that is not a category:
    origins: Array
    spreads: Array
    fills: Array  # what stands for a blank

    @classmethod
    def learned(
        cls, columns: Columns, scale: Scale, distance: Distance = "euclidean"
    ) -> tuple["Space", list[str]]:
        """With a note on the blanks."""

        wild: set[int] = set()

        def footing(at: int) -> tuple[float, float, float, int]:
            values = column = columns.values[at]
            if not max(-column.min(), column.max()) <= LARGEST:
                values = column[np.isfinite(column)]
                if np.abs(values).max() > LARGEST:
                    name = quoted(columns.features[at].name)
                    raise LimitError(f"{name} has values past {LARGEST:g}. Scale it down.")
            origin, spread = center_and_spread(values, scale)
            if scale == "standard" and (tame := _without_wild(values, origin, spread)) is not None:
                origin, spread = center_and_spread(tame, scale)
                wild.add(at)
            return origin, spread, values.mean(), len(column) - len(values)

        numbers = [at for at, each in enumerate(columns.features) if each.type != "category"]
        found = run_each(footing, numbers, len(columns.values[0]) > 20_000)
        origins, spreads, fills, blanks = np.array(found).reshape(-1, 4).T
        sources = [columns.features[at].term and columns.features[at].source for at in numbers]
        for source in set(
            filter(None, sources)
        ):  # a text's terms share one scale, or rare ones would rule
            own = [place for place, each in enumerate(sources) if each == source]
            variance = sum(columns.values[numbers[place]].var() for place in own)
            origins[own], spreads[own] = 0, np.sqrt(variance / _TEXT_WEIGHT) or 1
            wild.difference_update(numbers[place] for place in own)
        # Two categories then weigh as much as a standardized number does, on average.
        apart = 2 ** (0.5 if distance == "manhattan" else 1) if scale == "standard" else 1
        metric = Metric(len(numbers), float(apart), distance == "manhattan")
        gappy = [columns.features[at].name for at, n in zip(numbers, blanks, strict=True) if n]
        note = f"{counted(int(blanks.sum()), 'blank')} in {listing(gappy)} took the column's mean."
        names = listing(columns.features[at].name for at in sorted(wild))
        tamed = (
            f"A few extreme values of {names} took no part in the scale, which they would swamp."
        )
        notes = [note] * bool(gappy) + [tamed] * bool(wild)
        return cls(columns.features, metric, origins, spreads, fills), notes

    @cached_property
    def order(self) -> list[int]:
        """The feature at each place of a point."""
        places = range(len(self.features))
        return sorted(places, key=lambda at: self.features[at].type == "category")

    @cached_property
    def placed(self) -> list[Feature]:
        return [self.features[at] for at in self.order]

    @cached_property
    def slots(self) -> Array:
        """Where each place of a point starts in a row of sums, and where the count is."""
        widths = [len(each.members) + 2 if each.type == "category" else 1 for each in self.placed]
        return np.cumsum([0, *widths])

    def points(self, columns: Sequence[Array]) -> Array:
        points = np.empty((len(columns[0]), len(columns)))
        numbers, stride = self.metric.numbers, max(_CELLS_IN_CACHE // len(columns), 2048)
        is_scaled = self.origins.any() or (self.spreads != 1).any()

        def fill(span: tuple[int, int]) -> None:
            buffer = np.empty((len(columns), min(stride, span[1] - span[0])))
            for start in range(*span, stride):
                stop = min(start + stride, span[1])
                part = buffer[:, : stop - start]
                np.stack([columns[at][start:stop] for at in self.order], out=part)
                own = part[:numbers]
                if numbers and not max(-own.min(), own.max()) <= LARGEST:
                    np.copyto(own, self.fills[:, None], where=~np.isfinite(own))
                    own.clip(-LARGEST, LARGEST, out=own)
                if is_scaled:
                    own -= self.origins[:, None]
                    own /= self.spreads[:, None]
                points[start:stop] = part.T

        run_each(fill, spans(len(points)))
        return points

    def nearest(self, points: Array, centers: Array) -> tuple[Array, Array]:
        """Each point's nearest center, the first of equals, and how far it is."""
        labels, distances = np.empty(len(points), np.uint32), np.empty(len(points))
        stride = max(256, 20_000_000 // centers.size)

        def search(start: int) -> None:
            part = slice(start, start + stride)
            find_nearest(points[part], centers, self.metric, labels[part], distances[part])

        run_each(search, range(0, len(points), stride))
        return labels, distances

    def embedded(self, points: Array) -> Array:
        """Plain numbers at the same distances: a category becomes a column for each member."""
        numbers, mismatch, is_manhattan = self.metric
        height = mismatch / 2 if is_manhattan else np.sqrt(mismatch / 2)
        plain = np.zeros((len(points), self.slots[-1]))
        plain[:, :numbers] = points[:, :numbers]
        hot = points[:, numbers:].astype(int) + self.slots[numbers:-1]
        np.put_along_axis(plain, hot, height, axis=1)
        return plain

    def distances(self, points: Array) -> Array:
        """Between every two points, in SciPy's condensed form."""
        from scipy.spatial.distance import pdist

        numbers, mismatch, is_manhattan = self.metric
        costs = pdist(points[:, :numbers], "cityblock" if is_manhattan else "sqeuclidean")
        if categories := points.shape[1] - numbers:
            costs += pdist(points[:, numbers:], "hamming") * (categories * mismatch)
        return np.asarray(costs if is_manhattan else np.sqrt(costs, out=costs))

    def in_own_units(self, points: Array) -> list[pl.Series]:
        """A column for each feature."""
        columns = {}
        for place, feature in enumerate(self.placed):
            values = points[:, place]
            if feature.type == "category":
                members = pl.Series([*feature.members, None, None], dtype=pl.String)
                columns[feature.name] = members.gather(values.astype(int))
                continue
            column = pl.Series(values * self.spreads[place] + self.origins[place])
            if feature.type == "date":
                moments = (column * MICROSECONDS_A_DAY).cast(pl.Int64).cast(pl.Datetime("us"))
                column = moments.dt.round("1s")
            columns[feature.name] = column
        return [columns[each.name].alias(each.name) for each in self.features]


def _without_wild(values: Array, mean: float, spread: float) -> Array | None:
    """The values less a stray few, if those make up nearly all of the variance."""
    if max(values.max() - mean, mean - values.min()) < 6 * spread:
        return None
    tame = values[np.abs(values - mean) < 6 * spread]
    return tame if 0 < 4 * tame.std() < spread else None


def sample_rows(count: int, most: int, seed: int) -> Array:
    """Up to so many places, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def principal_plane(plain: Array) -> tuple[Array, float]:
    """The rows on their two directions of most variance, and the share that those hold."""
    centered = plain[:, np.ptp(plain, axis=0) > 0]
    centered = np.pad(centered - centered.mean(axis=0), ((0, 0), (0, 2)))
    left, sizes, _ = np.linalg.svd(centered, full_matrices=False)
    plane = left[:, :2] * sizes[:2]
    plane *= np.sign(plane[np.abs(plane).argmax(axis=0), [0, 1]])
    return plane, float((sizes[:2] ** 2).sum() / ((sizes**2).sum() or 1))
