"""What can be asked of a cube, arranged for someone to pick from."""

from typing import Any

from orebody.cube.levels import Levels
from orebody.cube.measures import COMPARISONS
from orebody.cube.question import Question
from orebody.cube.star import Star
from orebody.table.fields import Field

_TIMELESS = ("share", "share_of_parent", "rank", "pareto")


def menu_of(star: Star) -> dict[str, Any]:
    named = {level.identity: level for level in star.columns.values()}
    groups: dict[str, list[Field]] = {}
    if star.main_date:
        groups["date"] = star.main_date.date_levels("")
    for name, dimension in star.dimensions.items():
        own = (
            star.field_of(name, column) for column in (*dimension.hierarchy, *dimension.attributes)
        )
        groups[name] = [named.pop(level.identity) for level in own if level.identity in named]
    others = [level for level in named.values() if not level.is_of(star.main_date)]
    dates = [
        each
        for level in others
        for each in level.date_levels(f"{level.name}.")
        if each.grain in ("year", "month")
    ]
    plain = sorted(others, key=lambda level: level.column not in star.cube.attributes)
    groups["other columns"] = [*Levels(star, Question()).saved.values(), *plain, *dates]

    borrowed = (
        f"{name}.{measure}"
        for name, other in star.siblings.items()
        if other is not star and other.dimensions.keys() & star.dimensions.keys()
        for measure in other.cube.measures
    )
    has_fiscal_year = star.schema.calendar.fiscal_shift is not None
    return {
        "name": star.facts,
        "is_cube": star.facts in star.schema.cubes,
        "measures": [*(star.cube.measures or ["count"]), *borrowed],
        "levels": [
            {"group": group, "name": level.name, "type": level.type}
            for group, levels in groups.items()
            for level in levels
        ],
        "columns": list(star.columns),
        "comparisons": [
            {"prefix": "moving3" if prefix == "moving" else prefix, "title": title}
            for prefix, title in COMPARISONS.items()
            if prefix in _TIMELESS
            or (star.main_date and (has_fiscal_year or prefix != "fiscal_ytd"))
        ],
    }
