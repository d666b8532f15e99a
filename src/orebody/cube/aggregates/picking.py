"""Picking aggregates by their benefit for their size, greedily (Harinarayan, Rajaraman, Ullman).

The questions to serve are those that have been asked, and the likely ones: each level alone, by
period, and against each other level.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations

from orebody.cube.aggregates.lattice import Lattice, Shape, covers
from orebody.cube.aggregates.matching import level_of
from orebody.warehouse.schema import Level

MOST_PICKED = 10
_FIXED_COST = 4000  # in rows: what any query costs, however few it reads
_MOST_LEVELS, _MOST_PAIRED = 48, 16
_PAIR_WEIGHT, _ASKED_WEIGHT = 0.2, 10  # beside 1 for a level alone
_SMALL_SHARE = 0.0001  # of the benefit so far, below which another aggregate is not worth keeping


def _likely(lattice: Lattice) -> dict[Shape, float]:
    star, main = lattice.star, lattice.star.main_date
    named = [(name, column) for name, each in star.dimensions.items() for column in each.attributes]
    fields = [star.field_of(*each) for each in named]
    fields += [star.field_of(star.facts, column) for column in star.cube.attributes]
    levels = [level for path in lattice.paths for level in path]
    levels += [level_of(each) for each in fields if each.type in ("text", "boolean")]
    levels = list(dict.fromkeys(levels))[:_MOST_LEVELS]
    months = [Level(main.table, main.column, "month")] if main else []
    weights: dict[Shape, float] = defaultdict(float)
    if main:
        weights[lattice.closed([Level(main.table, main.column, "day")])] = 1
    for others in ((), *((level,) for level in levels), *combinations(levels[:_MOST_PAIRED], 2)):
        for dates in ([], months):
            weights[lattice.closed([*others, *dates])] += _PAIR_WEIGHT if len(others) > 1 else 1
    return weights


def pick(
    lattice: Lattice, given: Sequence[Shape], asked: Mapping[Shape, int], budget: float
) -> list[Shape]:
    """Shapes to add to the `given` ones, of at most `budget` rows in all."""
    weights = _likely(lattice)
    for shape, times in asked.items():
        weights[lattice.closed(shape)] += _ASKED_WEIGHT * times
    days = {
        Level(each.table, each.column, "day") for shape in weights for each in shape if each.grain
    }
    lattice.look_at({*days, *(level for shape in (*weights, *given) for level in shape)})
    weights = {shape: weight for shape, weight in weights.items() if lattice.size(shape) <= budget}
    served = cache(lambda shape: [each for each in weights if covers(shape, each)])
    costs = dict.fromkeys(weights, float(lattice.rows))

    def take(shape: Shape) -> None:
        for each in served(shape):
            costs[each] = min(costs[each], lattice.size(shape))

    def benefit(shape: Shape) -> float:
        size = lattice.size(shape)
        return sum(weights[each] * max(0, costs[each] - size) for each in served(shape))

    def merit(shape: Shape) -> float:
        """Each aggregate also uses up one of the few places that there are."""
        return benefit(shape) / (lattice.size(shape) + _FIXED_COST + budget / MOST_PICKED)

    def widened(shape: Shape) -> Shape:
        """Takes in other questions for as long as that pays."""
        while True:
            unions = dict.fromkeys(
                lattice.closed(shape | each) for each in singles if not covers(shape, each)
            )
            best = max(
                (each for each in unions if lattice.size(each) <= budget), key=merit, default=shape
            )
            if merit(best) <= merit(shape):
                return shape
            shape = best

    singles = list(
        dict.fromkeys(
            lattice.closed([level]) for shape in weights for level in sorted(shape, key=str)
        )
    )
    for shape in given:
        take(shape)
    picked: list[Shape] = []
    gained = 0.0
    while len(picked) < MOST_PICKED and (
        fitting := [each for each in weights if lattice.size(each) <= budget]
    ):
        shape = widened(max(fitting, key=merit))
        if benefit(shape) <= gained * _SMALL_SHARE:
            break
        gained += benefit(shape)
        take(shape)
        picked.append(shape)
        budget -= lattice.size(shape)
    return picked
