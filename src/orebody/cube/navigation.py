"""The level above or below another, in its hierarchy or in the calendar."""

from orebody.cube.star import Star
from orebody.table.fields import Field

_BELOW = {
    "year": "quarter",
    "quarter": "month",
    "month": "day",
    "week": "day",
    "fiscal_year": "fiscal_quarter",
    "fiscal_quarter": "month",
}
_ABOVE = {
    "day": "month",
    "week": "year",
    "month": "quarter",
    "quarter": "year",
    "fiscal_quarter": "fiscal_year",
}


def neighbor(star: Star, level: Field, steps: int) -> str | None:
    """The name of the level that is one step down (1) or up (-1)."""
    if level.grain:
        grain = (_BELOW if steps > 0 else _ABOVE).get(level.grain)
        return grain and level.name.removesuffix(level.grain) + grain
    if level.is_of(star.main_date) and steps < 0:
        return "month" if level.name == "date" else f"{level.name}.month"
    names = {(each.table, each.column): name for name, each in star.columns.items()}
    for name, dimension in star.dimensions.items():
        path = [star.field_of(name, column) for column in dimension.hierarchy]
        for at, each in enumerate(path):
            if level.is_of(each) and 0 <= at + steps < len(path):
                other = path[at + steps]
                return names.get((other.table, other.column), f"{other.table}.{other.column}")
    return None
