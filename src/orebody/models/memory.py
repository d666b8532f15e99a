"""Recognizing the rows that a model learned from, without keeping them."""

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.words import PERCENT, label
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.models.storable import Stored
from orebody.prepare.encoding import Feature
from orebody.table.table import Table

_BITS_A_ROW, _PROBES = 12, 5  # a new row is then taken for an old one about 1 time in 200
_FEWEST_BITS = 8192
_MOST_REMEMBERED = 5_000_000  # rows
_MARGIN = 0.03  # of matches beyond chance, for the filter's own errors
_MOSTLY_ALIKE = 0.5


class Memory(Stored):
    """A Bloom filter of the training rows, without their outcomes."""

    columns: list[tuple[str, Literal["number", "date", "category"]]]
    bits: bytes
    # The share of rows that have a twin, which is also how often a new row matches by chance.
    twins: Annotated[float, Field(ge=0, le=1)]

    @classmethod
    def of(cls, problem: Problem) -> "Memory":
        # Terms are no columns of a table, and the other columns alone would match too often.
        columns = [(each.name, each.type) for each in problem.features if not each.term]
        if len(columns) < len(problem.features):
            return cls(columns=[], bits=b"", twins=1)
        if len(problem.outcomes) > _MOST_REMEMBERED:
            return cls(columns=columns, bits=b"", twins=1)
        prints = _fingerprints(problem.features, problem.columns)
        if problem.groups is not None:  # twins within a group are no sign that new rows will match
            prints = prints[
                np.unique(prints ^ _mixed(problem.groups.astype(np.uint64)), return_index=True)[1]
            ]
        prints, counts = np.unique(prints, return_counts=True)
        bits = np.zeros(max(_FEWEST_BITS, -(-len(prints) * _BITS_A_ROW // 8) * 8), bool)
        for places in _probes(prints, len(bits)):
            bits[places] = True
        twins = 1 - np.count_nonzero(counts == 1) / counts.sum()
        return cls(columns=columns, bits=np.packbits(bits).tobytes(), twins=twins)

    def recognizes(self, table: Table) -> Array | None:
        """Which rows match old ones, if more do than chance explains. None if it cannot tell."""
        if (
            not self.bits
            or not self.columns
            or not all(find(name, table.names) for name, _ in self.columns)
        ):
            return None
        try:
            features = [_feature(table, name, kind) for name, kind in self.columns]
            prints = _fingerprints(features, [each.encode(table) for each in features])
        except InputError:  # a column that the model does not read has changed its kind
            return None
        bits, seen = np.unpackbits(np.frombuffer(self.bits, np.uint8)), np.ones(len(prints), bool)
        for places in _probes(prints, len(bits)):
            seen &= bits[places] > 0
        luck = 3 * math.sqrt(self.twins * (1 - self.twins) / len(seen))
        if seen.mean() > self.twins + luck + _MARGIN:
            return seen
        return None if min(self.twins, seen.mean()) > _MOSTLY_ALIKE else np.zeros_like(seen)


def flattery(seen: Array | None) -> list[str]:
    if seen is None or not seen.any():
        return []
    return [
        f"About {PERCENT(seen.mean(), 0)} of the tested rows match one that it learned from, so "
        "the scores flatter it."
    ]


def _feature(table: Table, name: str, kind: Literal["number", "date", "category"]) -> Feature:
    if kind != "category":
        return Feature(name, kind)
    return Feature(
        name, kind, tuple(map(label, table.dictionary(table.resolve(name)).members.to_list()))
    )


def _fingerprints(features: Sequence[Feature], columns: Sequence[Array]) -> Array:
    """Saved models hold these, so they must never change."""
    prints = np.zeros(len(columns[0]), np.uint64)
    for feature, column in zip(features, columns, strict=True):
        if feature.type == "category":
            texts = (member.strip().lower().encode(errors="replace") for member in feature.members)
            words = np.array([*map(zlib.crc32, texts), 0], np.uint64)[column]
        else:
            words = np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)
        prints = _mixed(prints ^ words)
    return prints


def _mixed(words: Array) -> Array:
    """SplitMix64's scrambling."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(words ^ words >> np.uint64(31))


def _probes(prints: Array, bits: int) -> Iterator[Array]:
    for _ in range(_PROBES):
        prints = _mixed(prints)
        yield prints % np.uint64(bits)
