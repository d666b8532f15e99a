"""Adding up an aggregate that is held as arrays, in less time than the engine takes to plan.

The engine still says what each level and filter means, once, and works out any formula. All that
is done here is to add whole numbers, so the answer is the one that its SQL gives.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from sqlglot import exp

from orebody.cube.sql import GROUPING, Request, key_name, on_aggregate
from orebody.cube.terms import Call, filled_in
from orebody.table import sql
from orebody.table.conditions import predicate
from orebody.table.duck import to_text
from orebody.table.fields import Field
from orebody.warehouse.schema import Aggregate

_MOST_ROWS = 200_000  # beyond which the engine's own speed matters more than its planning
_MOST_CELLS = 200_000

Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class _Amounts:
    units: NDArray[np.int64]
    is_filled: NDArray[np.bool_] | None  # None, if all are
    scale: int | None  # None, for counts


@dataclass(frozen=True, eq=False)
class Arrays:
    request: Request
    aggregate: Aggregate

    def answer(self) -> pl.DataFrame | None:
        """What the request's SQL gives; None, if it takes more than adding."""
        request = self.request
        is_plain = not (request.windows or request.kept) and len(request.keys) == len(
            request.levels
        )
        if not is_plain or self.aggregate.rows > _MOST_ROWS:
            return None
        found = [
            self._remembered(text, partial(self._amounts, call))
            for text, call in request.calls.items()
        ]
        amounts = list(filter(None, found))
        if len(amounts) < len(found):
            return None
        levels = {
            at: self._remembered(level, partial(self._coded, level))
            for at, level in request.levels.items()
        }
        if math.prod(len(members) for _, members in levels.values()) > _MOST_CELLS:
            return None
        rows = (
            self._remembered(tuple(request.filters), self._passing)
            if request.filters
            else slice(None)
        )
        parts = [self._added(grouping, levels, amounts, rows) for grouping in request.groupings]
        joined = [np.concatenate(each) for each in zip(*parts, strict=True)]
        columns = [
            members[codes].alias(key_name(at))
            for (at, (_, members)), codes in zip(levels.items(), joined, strict=False)
        ]
        columns.append(pl.Series(GROUPING, joined[len(levels)]))
        sums = iter(joined[len(levels) + 1 :])
        calls = {
            text: _series(next(sums), next(sums), each.scale)
            for text, each in zip(request.calls, amounts, strict=True)
        }
        return pl.DataFrame(columns + self._leaves(calls))

    def _added(
        self, grouping: int, levels: dict[int, Any], amounts: list[_Amounts], rows: Any
    ) -> list[NDArray[Any]]:
        """For each cell: its codes, its grouping, then each sum and whether that is filled."""
        held = {at: each for at, each in levels.items() if grouping >> at & 1}
        shape = [len(members) for _, members in held.values()]
        places = np.zeros(len(amounts[0].units[rows]), np.intp)
        for size, (codes, _) in zip(shape, held.values(), strict=True):
            places = places * size + codes[rows]
        counts = np.bincount(places, minlength=math.prod(shape))
        cells = np.flatnonzero(counts) if held else np.zeros(1, np.intp)
        own = dict(zip(held, np.unravel_index(cells, shape), strict=True)) if held else {}
        found: list[NDArray[Any]] = [
            own[at] if at in own else np.zeros_like(cells) for at in levels
        ]  # 0 is the blank
        found.append(np.full(len(cells), grouping))
        for each in amounts:
            sums = np.zeros(len(counts), np.int64)
            np.add.at(sums, places, each.units[rows])
            filled = (
                counts
                if each.is_filled is None
                else np.bincount(places[each.is_filled[rows]], minlength=len(counts))
            )
            found += [sums[cells], filled[cells] > 0]
        return found

    def _leaves(self, calls: dict[str, pl.Series]) -> list[pl.Series]:
        leaves = self.request.leaves
        if all(isinstance(leaf.tree, exp.Column) for leaf in leaves.values()):
            return [calls[leaf.tree.name].alias(name) for name, leaf in leaves.items()]
        frame = pl.DataFrame([each.alias(str(at)) for at, each in enumerate(calls.values())])

        def formulas() -> str:
            columns = {text: sql.column(str(at)) for at, text in enumerate(calls)}
            picked = (
                sql.named(filled_in(leaf.tree, columns), name) for name, leaf in leaves.items()
            )
            return to_text(sql.select(sql.table("calls"), *picked))

        text = self._remembered(tuple(leaves.items()), formulas)
        return self.request.star.engine.with_frame("calls", frame).fetch(text).get_columns()

    def _remembered(self, key: Hashable, make: Callable[[], Made]) -> Made:
        memory, key = self.request.star.arrays, (self.aggregate.name, key)
        found: tuple[Made] = memory.get(key) or memory.put(key, (make(),), self.aggregate.rows)
        return found[0]

    def _column(self, values: sql.Node) -> pl.Series:
        return self.request.star.engine.fetch(
            sql.select(sql.table(self.aggregate.table), values)
        ).to_series()

    def _coded(self, level: Field) -> tuple[NDArray[np.intp], pl.Series]:
        keys = self._column(on_aggregate(level.key()))
        members = pl.concat([keys.clear(1), keys.drop_nulls().unique().sort()])
        return keys.rank("dense").fill_null(0).to_numpy().astype(np.intp), members

    def _passing(self) -> NDArray[np.intp]:
        return np.flatnonzero(
            self._column(on_aggregate(predicate(self.request.filters))).fill_null(False)
        )

    def _amounts(self, call: Call) -> _Amounts | None:
        if call.function not in ("sum", "count") or call.text not in self.aggregate.calls:
            return None
        values = self._column(sql.column(self.aggregate.column_of(call.text)))
        units = values.to_physical().fill_null(0)
        if units.cast(pl.Float64).abs().sum() >= 2**62:
            return None
        is_filled = values.is_not_null().to_numpy() if values.has_nulls() else None
        return _Amounts(
            units.cast(pl.Int64).to_numpy(), is_filled, getattr(values.dtype, "scale", None)
        )


def _series(sums: NDArray[np.int64], is_filled: NDArray[np.bool_], scale: int | None) -> pl.Series:
    if scale is None:
        return pl.Series(sums)
    buffers = [np.packbits(is_filled, bitorder="little"), np.column_stack([sums, sums >> 63])]
    decimals = pa.Array.from_buffers(
        pa.decimal128(38, scale), len(sums), list(map(pa.py_buffer, buffers))
    )
    return pl.Series(decimals)
