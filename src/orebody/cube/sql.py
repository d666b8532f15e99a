"""A plan as one SQL tree."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sqlglot import exp

from orebody.cube.star import Star
from orebody.table import sql
from orebody.table.conditions import Filter, predicate
from orebody.table.fields import Field
from orebody.warehouse.schema import KEY, key_to

if TYPE_CHECKING:
    from orebody.cube.plan import Plan


def joined_tables(star: Star, reads: Iterable[Field]) -> list[str]:
    return list(dict.fromkeys(level.table for level in reads if level.table != star.facts))


def from_facts(
    star: Star, picked: list[sql.Node], reads: Iterable[Field], filters: Sequence[Filter]
) -> exp.Select:
    query = exp.select(*picked, copy=False).from_(sql.table(star.facts), copy=False)
    # Every fact has exactly one member of each dimension, so these joins change no count.
    for name in joined_tables(star, [*reads, *(level for level, _ in filters)]):
        match = exp.EQ(this=sql.column(key_to(name), star.facts), expression=sql.column(KEY, name))
        query = query.join(sql.table(name), on=match, copy=False)
    return query.where(predicate(filters), copy=False) if filters else query


def rows_query(star: Star, levels: Sequence[Field], filters: Sequence[Filter]) -> exp.Select:
    picked = [sql.named(level.key(), f"c{at}") for at, level in enumerate(levels)]
    return from_facts(star, picked, levels, filters)


def cells_query(plan: "Plan") -> exp.Select:
    """Selects the levels, the measures and, with totals, whether each level is summed over."""
    picked = [sql.named(level.key(), level.name) for level in plan.levels]
    picked += [sql.named(each.tree.copy(), each.name) for each in plan.aggregates]
    group = exp.Group(expressions=[level.key() for level in plan.levels])
    if len(plan.groupings) > 1:
        # This is what tells a total from a blank member: both have NULL for the level.
        picked += [
            sql.named(exp.Grouping(expressions=[level.key()]), f"all/{level.name}")
            for level in plan.levels
        ]
        sets = [exp.Tuple(expressions=[level.key() for level in each]) for each in plan.groupings]
        group = exp.Group(grouping_sets=[exp.GroupingSets(expressions=sets)])
    query = from_facts(plan.star, picked, plan.reads, plan.filters)
    if plan.levels:
        query.set("group", group)
    return query
