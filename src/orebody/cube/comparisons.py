"""A term set against other cells: its total, its siblings, or the same cell at other dates."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import TYPE_CHECKING

import polars as pl

from orebody.core.errors import InputError
from orebody.core.words import capitalized, quoted
from orebody.cube.periods import Move
from orebody.cube.sql import END, GROUPING, IS_OTHER, OFFSET, START, key_name
from orebody.cube.star import Star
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
    elif term.kind == "to_date":
        moves, star = (*scope.moves, Move(term.kind)), scope.dated_by or scope.plan.star
        found = replace(scope, moves=moves, dated_by=star).values({VALUE: term.inner})
    elif term.kind in ("running", "ytd", "fiscal_ytd"):
        moved = _moved(scope, term, Move(term.kind))
        found = moved.values({VALUE: term.inner})
        _note_ends(moved)
    else:
        found = _against_earlier(scope, term)
    if term.is_over_time and scope.kept and scope.plan.rows[-1].is_of(scope.date):
        found = found.filter(~pl.col(IS_OTHER))  # odd periods lumped together have no past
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
        if _has_other_days(scope, term, grouping & ~parent):
            scope.run.notes.append(
                f"{capitalized(term.title)} is blank where a period's days, once moved, are no "
                "part of its total's. share:running: and share_of_parent: may serve."
            )
            cells = cells.clear()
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


def _has_other_days(scope: "Scope", term: Comparison, summed: int) -> bool:
    """Whether a total over these levels leaves out days that its cells are made of."""
    inner = term.inner
    is_moved = isinstance(inner, Comparison) and inner.is_over_time and inner.kind != "running"
    levels = scope.plan.levels_in(summed)
    return bool(is_moved or scope.moves) and any(each.is_of(scope.date) for each in levels)


def _standing(scope: "Scope", term: Comparison) -> pl.DataFrame:
    """Equal values share a rank and a class. Others and the grand total have none."""
    if scope.kept:  # the members that Others hides still take their places
        every = _standing(replace(scope, kept=None), term)
        shown = every.with_columns(pl.lit(False).alias(IS_OTHER))
        cells = _numbers(scope, term).select(scope.keys)
        return scope.joined([cells, scope.only(shown, scope.kept.frame)])
    found, value, parts = _numbers(scope, term), pl.col(VALUE), []
    for grouping in scope.groupings:
        step = scope.plan.finest_step(grouping)
        shared = [GROUPING, *_siblings(scope, grouping & ~step)]
        cells = found.filter(pl.col(GROUPING) == grouping)
        own = pl.when(pl.lit(bool(step))).then(value)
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
        parts.append(cells.select(*scope.keys, standing.alias(VALUE)))
    return pl.concat(parts)


def _moved(scope: "Scope", term: Comparison, move: Move) -> "Scope":
    """Of several cubes, the one that ends first says how far the days go."""

    def end(star: Star) -> date:
        extent = scope.extent(star)
        return extent.end if extent else date.max

    star = scope.dated_by or min((leaf.star for leaf in term.leaves()), key=end)
    return replace(scope, moves=(*scope.moves, move), dated_by=star)


def _moving(scope: "Scope", term: Comparison) -> pl.DataFrame:
    if OFFSET in scope.keys:
        raise InputError("A moving average cannot be taken of another.")
    _require_period(scope, term)
    moved = _moved(scope, term, Move("moving", term.periods))
    value = pl.col(VALUE)
    count = pl.lit(term.periods) if term.inner.counts_from_zero else value.count()
    _note_ends(moved, "so its last period has no moving average")
    periods = _numbers(moved, term).sort(OFFSET).group_by(scope.keys)
    sums = periods.agg(value.sum(), count.alias(_BASE))
    return sums.with_columns(_ratio(value, pl.col(_BASE)).alias(VALUE))


def _against_earlier(scope: "Scope", term: Comparison) -> pl.DataFrame:
    by_year = term.kind.endswith("year")
    if not any(level.is_of(scope.date) for level, _ in scope.plan.filters):
        _require_period(scope, term)
    moved = _moved(scope, term, Move("last_year" if by_year else "previous"))
    if term.kind in ("previous", "last_year"):
        sides = [scope.values({VALUE: term.inner}), moved.values({_BASE: term.inner})]
    else:
        # Targets run on past the last sale, and the earlier side stops short with the sales.
        spans_cubes = len({leaf.star for leaf in term.leaves()}) > 1
        present = _moved(scope, term, Move("own")) if spans_cubes else scope
        sides = [_numbers(present, term), _numbers(moved, term, _BASE)]
    found = scope.joined(sides)
    now, base = pl.col(VALUE), pl.col(_BASE)
    if term.inner.counts_from_zero:  # no facts, in a period that the cube covers, come to 0
        found = pl.concat([_with_coverage(moved, found, each) for each in scope.groupings])
        now, base = now.fill_null(0), pl.when(_HAS_BASE).then(base.fill_null(0))
    _note_ends(moved, "so its last period is set against the same days of the earlier one")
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
        way_out = "" if term.kind == "moving" else f", or filter {scope.date.name} to one"
        raise InputError(
            f"{quoted(term.name)} needs periods. Put one such as month in --rows{way_out}."
        )


def _note_ends(moved: "Scope", if_cut_short: str = "") -> None:
    """Says where the first or the last day with facts bears on a comparison."""
    if not (periods := moved.periods(moved.groupings[0])):
        return
    name, notes = (moved.dated_by or moved.plan.star).name, moved.run.notes
    last = periods.extent.end - timedelta(1)
    if periods.is_empty():
        notes.append(f"{name} ends on {last}, so later days have nothing to compare.")
    elif if_cut_short and periods.is_part_finished():
        notes.append(f"{name} ends on {last}, {if_cut_short}.")
    if if_cut_short and periods.begins_late(moved.moves):
        notes.append(
            f"{name} begins on {periods.extent.first}, partway through a period that is compared."
        )
