"""Asking another cube the same question, in its own levels."""

from dataclasses import replace

from orebody.core.names import find
from orebody.cube.star import Star
from orebody.table.calendar import can_give, starts_period
from orebody.table.conditions import Filter, date_bounds
from orebody.table.fields import Field


def conformed(level: Field, ours: Star, theirs: Star) -> Field | None:
    """Their level for ours: of a dimension that both have, of their date, or else of its name."""
    if theirs is ours:
        return level
    if level.is_of(ours.main_date):
        other = theirs.main_date
    elif level.table in theirs.dimensions:
        other = theirs.field_of(level.table, level.column)
    else:
        other = _by_key(level, ours, theirs) or _by_name(level, theirs)
    if other is None or theirs.stored(other).holds != ours.stored(level).holds:
        return None
    is_date = other.type in ("date", "datetime")
    return replace(
        level, table=other.table, column=other.column, type=other.type if is_date else level.type
    )


def _by_key(level: Field, ours: Star, theirs: Star) -> Field | None:
    for name, columns in ours.cube.dimensions.items():
        if level.table == ours.facts and level.column in columns and name in theirs.dimensions:
            return theirs.field_of(
                theirs.facts, theirs.cube.dimensions[name][columns.index(level.column)]
            )
    return None


def _by_name(level: Field, theirs: Star) -> Field | None:
    """The customer's country is not the store's, so two dimensions never stand for each other."""
    name = find(level.column, theirs.columns)
    other = theirs.columns[name] if name else None
    in_dimension = level.table in theirs.schema.dimensions
    return None if other is None or (in_dimension and other.table != theirs.facts) else other


def is_too_fine(level: Field, star: Star) -> bool:
    """Whether a level would cut through the periods that a cube's facts stand for."""
    grain = star.date_grain if level.is_of(star.main_date) else None
    return bool(grain and not can_give(grain, level.grain or "day"))


def cuts_periods(filter: Filter, star: Star) -> bool:
    level, condition = filter
    grain = star.date_grain if level.is_of(star.main_date) else None
    if not grain:
        return False
    bounds = date_bounds(level, condition)
    return bounds is None or not all(starts_period(day, grain) for day in bounds)
