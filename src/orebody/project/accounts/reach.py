"""What a row filter opens, in words, for whoever sets one."""

from collections.abc import Sequence

from orebody.core.errors import InputError
from orebody.core.words import listing
from orebody.cube.levels import Levels
from orebody.cube.question import Question
from orebody.cube.row_filter import filters_by_table
from orebody.project.cubes import Cubes
from orebody.table.conditions import describe, parse_conditions, predicate


def reach_of(where: Sequence[str], cubes: Cubes) -> list[str]:
    """Refuses a filter that opens no cube, or names a member that does not exist.

    A misspelled `country!=Germny` would otherwise open every row.
    """
    conditions, names = parse_conditions(where), list(cubes.snapshot.schema.cubes)
    filters = filters_by_table(cubes.stars, conditions)
    opened = [name for name in names if name in filters]
    levels = [Levels(cubes.stars[name], Question()) for name in opened or names[:1]]
    for each in levels:
        predicate(each.filters(conditions))  # says why, if no cube takes it
    misses = ([note for note in each.notes if note.startswith("No ")] for each in levels)
    if unknown := set.intersection(*map(set, misses)):
        raise InputError(min(unknown))
    closed = [name for name in names if name not in opened]
    return [
        f"It sees the rows of {listing(opened)} where {describe(conditions)}.",
        *([f"Closed to it, for lack of such a level: {listing(closed)}."] if closed else []),
    ]
