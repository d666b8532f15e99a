"""Cells laid out for reading: row levels down the side, column levels across the top."""

from dataclasses import replace

import polars as pl

from orebody.analysis.result import Block
from orebody.core.words import capitalized, label
from orebody.cube.cells import Cells, in_order
from orebody.table.fields import Field

TOTAL = "Total"

_MOST_ACROSS = 100
_MOST_DOWN = 1000
_SHOWN_DOWN = 60


def cross_tab(cells: Cells, brief: bool = False) -> Block:
    """If `brief`, large amounts lose their cents."""
    plan = cells.plan
    down, across = (
        _Axis(cells, plan.rows, cells.row_keys, _MOST_DOWN),
        _Axis(cells, plan.columns, cells.column_keys, _MOST_ACROSS),
    )
    sides = zip(*down.labels, strict=True) if down.labels else [()] * len(plan.rows)
    grid = [pl.Series(f"level{at}", texts, pl.String) for at, texts in enumerate(sides)]
    headings, formats = [level.name for level in plan.rows], {}
    places = pl.DataFrame({"down": down.places, "across": across.places}).with_row_index("cell")
    lines = pl.DataFrame({"down": down.shown})
    for place, texts in zip(across.shown, across.labels, strict=True):
        here = places.filter(pl.col("across") == place)
        found = lines.join(here, on="down", how="left", maintain_order="left")["cell"]
        for each in plan.terms:
            name = f"cell{len(grid)}"
            grid.append(cells.values[each.name].gather(found).alias(name))
            named = [capitalized(each.title)] if len(plan.terms) > 1 or not plan.columns else []
            headings.append("\n".join([*filter(None, texts), *named]))
            formats[name] = replace(each.format, rounded=brief)
    return Block(
        "",
        table=pl.DataFrame(grid),
        headings=headings,
        formats=formats,
        total_rows=frozenset(at for at, is_total in enumerate(down.totals) if is_total),
        most_rows=_SHOWN_DOWN,
        full_size=(down.size, len(plan.rows) + across.size * len(plan.terms)),
    )


class _Axis:
    """The lines of one direction: which one each cell is on, and the labels of the first ones."""

    def __init__(self, cells: Cells, levels: list[Field], keys: pl.DataFrame, most: int) -> None:
        self.places = pl.zeros(cells.values.height, pl.UInt32, eager=True)
        firsts = pl.Series([0], dtype=pl.UInt32).head(cells.values.height)
        if levels:
            order = in_order(keys)
            starts = keys[order].select(pl.struct(pl.all()).is_first_distinct()).to_series()
            self.places = (starts.cum_sum() - 1).gather(order.arg_sort())
            firsts = order.filter(starts)
        self.size = len(firsts)
        if self.size > most:
            firsts = pl.concat([firsts.head(most - 1), firsts.tail(1)])  # the last may be the total
        self.shown = self.places.gather(firsts)
        self.labels: list[list[str]] = []
        self.totals: list[bool] = []
        for cell in firsts:
            summed = [cells.is_summed(cell, level) for level in levels]
            is_other = cells.is_other is not None and cells.is_other[cell]
            labels = []
            for at, level in enumerate(levels):
                member = cells.values[level.name][cell]
                if summed[at]:
                    labels.append("" if at and all(summed[at - 1 :]) else TOTAL)
                else:
                    labels.append(
                        ""
                        if is_other and member is None and level in cells.plan.down[-1]
                        else _member(member)
                    )
            self.labels.append(labels)
            self.totals.append(any(summed))


def _member(value: object) -> str:
    return f'"{TOTAL}"' if value == TOTAL else label(value)  # a member, not the total
