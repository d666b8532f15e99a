"""What a model remembers of its training, to judge later rows by."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.models.testing import HeldOut
from orebody.prepare.encoding import Feature, learn_feature
from orebody.table.table import Table

_MOST_MEMBERS = 30
_BITS_A_ROW, _PROBES = 12, 5  # a new row is then taken for an old one about 1 time in 200
_CHANCE_MATCHES = 0.05
_FEWEST_BITS = 8192
_MOST_REMEMBERED = 5_000_000  # rows
_DISTINCT_ENOUGH = 0.9  # with more repeats, a row like an old one may well be new


class Stored(BaseModel):
    model_config = ConfigDict(
        frozen=True, ser_json_inf_nan="strings", ser_json_bytes="base64", val_json_bytes="base64"
    )


class Spread(Stored):
    """How one column's training rows fell into bins: its commonest members, or its tenths."""

    feature: Feature
    edges: list[float] = []
    median: float | None = None
    counts: list[Annotated[int, Field(ge=0)]]  # the bins, then blanks, then any other member

    @model_validator(mode="after")
    def _has_every_bin(self) -> "Spread":
        if len(self.counts) != len(self.edges) + len(self.feature.members) + 2 or not any(
            self.counts
        ):
            raise ValueError("the bins do not match their counts")
        return self

    @classmethod
    def of(cls, feature: Feature, column: Array) -> "Spread":
        if feature.type == "category":
            counts = np.bincount(column, minlength=len(feature.members) + 1)
            kept = np.sort(np.argsort(-counts[:-1], kind="stable")[:_MOST_MEMBERS])
            # A member with a row or two may be a person's name, and says nothing of the spread.
            kept = kept[counts[kept] > (2 if len(feature.members) > _MOST_MEMBERS else -1)]
            fewer = replace(feature, members=tuple(feature.members[code] for code in kept))
            shown = [*counts[kept].tolist(), int(counts[-1])]
            return cls(feature=fewer, counts=[*shown, len(column) - sum(shown)])
        filled = column[np.isfinite(column)]
        tenths: Any = (
            np.quantile(filled, np.arange(1, 10) / 10, method="lower") if len(filled) else []
        )
        edges, median = np.unique(tenths).tolist(), float(tenths[4]) if len(filled) else None
        return cls(feature=feature, edges=edges, median=median, counts=_binned(column, edges))

    def counts_of(self, column: Array) -> list[int]:
        """For a column that `feature` has encoded."""
        if self.feature.type == "category":
            return np.bincount(column, minlength=len(self.counts)).tolist()  # type: ignore[no-any-return]
        return _binned(column, self.edges)


def _binned(column: Array, edges: list[float]) -> list[int]:
    bins = np.where(np.isnan(column), len(edges) + 1, np.searchsorted(edges, column))
    return np.bincount(bins, minlength=len(edges) + 2).tolist()  # type: ignore[no-any-return]


class Training(Stored):
    source: str
    rows: Annotated[int, Field(gt=0)]
    baseline: float
    scores: dict[str, float | None]  # on held-out rows; empty if there was no test
    confusion: list[list[float]] | None
    spreads: list[Spread]  # of every column that it could have used
    target: Spread
    seen: bytes  # a Bloom filter of its rows without their outcomes; empty if rows often repeat

    @classmethod
    def of(cls, source: str, problem: Problem, held: HeldOut | None) -> "Training":
        goal, rows = problem.goal, len(problem.outcomes)
        has_matrix = held is not None and not goal.is_amount
        bits = np.zeros(0, bool)
        if rows <= _MOST_REMEMBERED:
            prints = _fingerprints(problem.features, problem.columns)
            if len(np.unique(prints)) >= _DISTINCT_ENOUGH * rows:
                bits = np.zeros(max(_FEWEST_BITS, -(-rows * _BITS_A_ROW // 8) * 8), bool)
                for places in _probes(prints, len(bits)):
                    bits[places] = True
        return cls(
            source=source,
            rows=rows,
            baseline=problem.baseline,
            scores=held.scores.metrics if held else {},
            confusion=held.scores.confusion.tolist() if held and has_matrix else None,
            spreads=list(map(Spread.of, problem.features, problem.columns)),
            target=Spread.of(goal.feature, problem.outcomes),
            seen=np.packbits(bits).tobytes(),
        )

    def has_seen(self, table: Table) -> Array | None:
        """Which rows it learned from, if that can be told."""
        known = [spread.feature for spread in self.spreads]
        if not self.seen or not all(find(each.name, table.names) for each in known):
            return None
        try:
            pairs = [
                learn_feature(table, table.resolve(each.name))
                if each.type == "category"
                else (each, each.encode(table))
                for each in known
            ]
        except InputError:  # a column that the model does not read has changed its kind
            return None
        bits, seen = (
            np.unpackbits(np.frombuffer(self.seen, np.uint8)),
            np.ones(table.frame.height, bool),
        )
        for places in _probes(_fingerprints(*zip(*pairs, strict=True)), len(bits)):
            seen &= bits[places] > 0
        # A few matches are the filter's own errors, or rows that happen to be alike.
        return seen if seen.mean() > _CHANCE_MATCHES else np.zeros_like(seen)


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
