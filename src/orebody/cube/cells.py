"""Running a plan, and putting its cells in reading order."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from orebody.core.errors import LimitError
from orebody.core.progress import step
from orebody.core.words import listing
from orebody.cube.plan import ROLLED_UP, Plan
from orebody.cube.sql import cells_query
from orebody.table.decimals import as_plain_numbers
from orebody.table.fields import Field
from orebody.table.kinds import natural_order

MOST_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class Cells:
    plan: Plan
    values: pl.DataFrame  # a column a level, a column a measure
    summed: pl.DataFrame  # for each level, whether the row is a total over it

    def table(self) -> pl.DataFrame:
        names = [
            pl.when(pl.nth(at)).then(pl.lit(level.name))
            for at, level in enumerate(self.plan.levels)
        ]
        if len(self.plan.groupings) == 1:
            return self.values.with_columns(pl.lit([], pl.List(pl.String)).alias(ROLLED_UP))
        lists = self.summed.select(pl.concat_list(names).list.drop_nulls().alias(ROLLED_UP))
        return self.values.hstack(lists)

    @cached_property
    def details(self) -> pl.DataFrame:
        """The cells that are no total."""
        if not self.plan.levels:
            return self.values
        return self.values.filter(~self.summed.select(pl.any_horizontal(pl.all())).to_series())

    def sort_keys(self, levels: list[Field]) -> pl.DataFrame:
        """Members in their own order, then the blank one, then the total."""
        keys = []
        for level in levels:
            members = self.values[level.name]
            few = level.type == "text" and members.n_unique() <= 25
            if order := level.order or (
                few and natural_order(members.unique().drop_nulls().to_list(), fewest=2)
            ):
                members = members.cast(pl.Enum(order), strict=False)
            elif (
                level.type == "text"
                and not level.grain
                and members.str.contains(r"^\d{1,18}$").all()
            ):
                keys += [
                    self.summed[level.name],
                    members.cast(pl.Int64),
                ]  # 9 before 10; then 007, 7
            keys += [self.summed[level.name], members]
        return pl.DataFrame([key.alias(str(at)) for at, key in enumerate(keys)])


def answer(plan: Plan) -> Cells:
    with step("Adding up"):
        found = plan.star.engine_for(plan.reads).fetch(cells_query(plan).limit(MOST_CELLS + 1))
    if found.height > MOST_CELLS:
        levels = listing(level.name for level in plan.levels)
        raise LimitError(
            f"{levels} give over {MOST_CELLS:,} cells. Use coarser levels, or add --where."
        )
    columns = iter(found)
    members = [level.members(next(columns)) for level in plan.levels]
    numbers = [as_plain_numbers(next(columns)).alias(each.name) for each in plan.aggregates]
    never = pl.zeros(found.height, pl.Int8, eager=True)
    summed = [(next(columns, never) == 1).alias(level.name) for level in plan.levels]
    cells = Cells(plan, pl.DataFrame(members + numbers), pl.DataFrame(summed))
    if not plan.levels:
        return cells
    order = in_order(cells.sort_keys(plan.levels))
    return Cells(plan, cells.values[order], cells.summed[order])


def in_order(keys: pl.DataFrame) -> pl.Series:
    return keys.select(pl.arg_sort_by(keys.columns, nulls_last=True)).to_series()
