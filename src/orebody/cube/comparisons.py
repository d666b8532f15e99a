"""A term set against other cells: its total, its siblings, or the same cell at other dates."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

import polars as pl

from orebody.core.errors import InputError
from orebody.core.words import quoted
from orebody.cube.periods import Move
from orebody.cube.sql import END, GROUPING, IS_OTHER, OFFSET, START, key_name
from orebody.cube.terms import Comparison

if TYPE_CHECKING:
    from orebody.cube.evaluate import Scope

VALUE = "value"
PARETO_SHARES = {"A": 0.8, "B": 0.95}  # the largest members that reach these; the rest are C

_BASE, _HAS_BASE = "base", "has_base"


def compare(scope: "Scope", term: Comparison) -> pl.DataFrame:
    """The scope's keys, and `value`."""
    if term.kind.startswith("share"):
        found = _share(scope, term)
    elif term.kind in ("rank", "pareto"):
        found = _standing(scope, term)
    elif term.kind == "moving":
        found = _moving(scope, term)
    elif term.kind in ("running", "ytd", "fiscal_ytd"):
        found = _moved(scope, term, Move(term.kind)).values({VALUE: term.inner})
    else:
        found = _against_earlier(scope, term)
    return found.select(*scope.keys, VALUE)


def _numbers(scope: "Scope", term: Comparison, name: str = VALUE) -> pl.DataFrame:
    found = scope.values({name: term.inner})
    if not found[name].dtype.is_numeric():
        if found[name].count():
            raise InputError(f"{quoted(term.inner.name)} is no number, so it has no {term.kind}.")
        return found.cast({name: pl.Float64})
    return found


def _ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """Through NumPy: Polars multiplies by the reciprocal where it sees just one divisor."""

    def divide(columns: Sequence[pl.Series]) -> pl.Series:
        top, bottom = (each.cast(pl.Float64).to_numpy() for each in columns)
        return pl.Series(top / bottom, nan_to_null=True)

    return pl.map_batches([part, pl.when(whole != 0).then(whole)], divide, pl.Float64)


def _siblings(scope: "Scope", parent: int) -> list[str]:
    """The keys that a cell shares with the others under that parent."""
    names = [key_name(at) for at in range(len(scope.plan.levels)) if parent >> at & 1]
    if scope.kept and parent >> scope.kept.merged[0] & 1:
        names.append(IS_OTHER)
    return names + [OFFSET] * (OFFSET in scope.keys)


def _share(scope: "Scope", term: Comparison) -> pl.DataFrame:
    plan, is_of_total = scope.plan, term.kind == "share"
    parents = {
        each: 0 if is_of_total else each & ~plan.finest_step(each) for each in scope.groupings
    }
    found = _numbers(
        replace(scope, groupings=sorted({*parents, *parents.values()}, reverse=True)), term
    )
    shares = []
    for grouping, parent in parents.items():
        cells, shared = found.filter(pl.col(GROUPING) == grouping), _siblings(scope, parent)
        wholes = found.filter(pl.col(GROUPING) == parent).select(
            *shared, pl.col(VALUE).alias(_BASE)
        )
        if shared:
            cells = cells.join(wholes, on=shared, how="left", nulls_equal=True)
        else:
            cells = cells.with_columns(
                pl.lit(wholes[_BASE].first(), wholes[_BASE].dtype).alias(_BASE)
            )
        shares.append(cells.with_columns(_ratio(pl.col(VALUE), pl.col(_BASE)).alias(VALUE)))
    return pl.concat(shares)


def _standing(scope: "Scope", term: Comparison) -> pl.DataFrame:
    """Equal values share a rank and a class. Others and the grand total have none."""
    found, value, parts = _numbers(scope, term), pl.col(VALUE), []
    for grouping in scope.groupings:
        step = scope.plan.finest_step(grouping)
        shared = [GROUPING, *_siblings(scope, grouping & ~step)]
        cells = found.filter(pl.col(GROUPING) == grouping)
        is_member = pl.lit(bool(step))
        if scope.kept and step >> scope.kept.merged[0] & 1:
            is_member &= ~pl.col(IS_OTHER)
        own = pl.when(is_member).then(value)
        if term.kind == "rank":
            standing = own.rank("min", descending=True).over(shared).cast(pl.Int64)
        else:
            gain = pl.when(value > 0).then(value).otherwise(0)
            cells = cells.sort(own, descending=True, nulls_last=True)
            cells = cells.with_columns(
                (gain.cum_sum() - gain).over(shared).alias(_BASE), whole=gain.sum().over(shared)
            )
            larger = pl.col(_BASE).min().over(*shared, VALUE)
            standing = pl.lit("C")
            for name, share in reversed(PARETO_SHARES.items()):
                is_needed = (value > 0) & (larger * 100 < pl.col("whole") * round(share * 100))
                standing = pl.when(is_needed).then(pl.lit(name)).otherwise(standing)
            standing = pl.when(own.is_not_null()).then(standing)
        parts.append(cells.with_columns(standing.alias(VALUE)))
    return pl.concat(parts)


def _moved(scope: "Scope", term: Comparison, move: Move) -> "Scope":
    star = scope.dated_by or next(term.leaves()).star
    return replace(scope, moves=(*scope.moves, move), dated_by=star)


def _moving(scope: "Scope", term: Comparison) -> pl.DataFrame:
    if OFFSET in scope.keys:
        raise InputError("A moving average cannot be taken of another.")
    _require_period(scope, term)
    moved = _moved(scope, term, Move("moving", term.periods))
    value = pl.col(VALUE)
    count = pl.lit(term.periods) if term.inner.counts_from_zero else value.count()
    _note_end(moved, "so its last period has no moving average")
    periods = _numbers(moved, term).sort(OFFSET).group_by(scope.keys)
    sums = periods.agg(value.sum(), count.alias(_BASE))
    return sums.with_columns(_ratio(value, pl.col(_BASE)).alias(VALUE))


def _against_earlier(scope: "Scope", term: Comparison) -> pl.DataFrame:
    by_year = term.kind.endswith("year")
    if not any(level.is_of(scope.date) for level, _ in scope.plan.filters):
        _require_period(scope, term)
    moved = _moved(scope, term, Move("last_year" if by_year else "previous"))
    found = scope.joined([_numbers(scope, term), _numbers(moved, term, _BASE)])
    now, base = pl.col(VALUE), pl.col(_BASE)
    if term.inner.counts_from_zero:  # no facts, in a period that the cube covers, come to 0
        found = pl.concat([_with_coverage(moved, found, each) for each in scope.groupings])
        now, base = now.fill_null(0), pl.when(_HAS_BASE).then(base.fill_null(0))
    _note_end(moved, "so its last period is set against the same days of the earlier one")
    if term.kind.startswith("change"):
        return found.with_columns((now - base).alias(VALUE))
    if term.kind.startswith("growth"):
        return found.with_columns(_ratio(now - base, base.abs()).alias(VALUE))
    return found.with_columns(base.alias(VALUE))


def _with_coverage(moved: "Scope", found: pl.DataFrame, grouping: int) -> pl.DataFrame:
    cells, periods = found.filter(pl.col(GROUPING) == grouping), moved.periods(grouping)
    windows = periods.windows(moved.moves).frame if periods else pl.DataFrame()
    keys = [name for name in windows.columns if name not in (START, END)]
    if not keys or cells.is_empty():
        return cells.with_columns(pl.lit(bool(windows.height)).alias(_HAS_BASE))
    covered = windows.select(keys).unique().with_columns(pl.lit(True).alias(_HAS_BASE))
    return cells.join(covered, on=keys, how="left")


def _require_period(scope: "Scope", term: Comparison) -> None:
    if not any(level.is_of(scope.date) for level in scope.plan.levels):
        way_out = "" if term.kind == "moving" else ", or name one with --where"
        raise InputError(
            f"{quoted(term.name)} needs periods. Put one such as month in --rows{way_out}."
        )


def _note_end(scope: "Scope", consequence: str) -> None:
    periods = scope.periods(scope.groupings[0])
    if periods and periods.is_part_finished():
        last = periods.extent.end - timedelta(1)
        scope.run.notes.append(
            f"{(scope.dated_by or scope.plan.star).name} ends on {last}, {consequence}."
        )
