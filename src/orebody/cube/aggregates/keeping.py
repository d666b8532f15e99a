"""Which aggregates each cube has in the snapshot that is being made."""

from collections.abc import Mapping
from dataclasses import replace

from orebody.core.errors import InputError, SettingError
from orebody.core.progress import step
from orebody.cube.aggregates.lattice import Lattice, Shape
from orebody.cube.aggregates.matching import level_of
from orebody.cube.aggregates.picking import pick
from orebody.cube.aggregates.summing import Summing
from orebody.cube.star import Star
from orebody.warehouse.draft import Draft
from orebody.warehouse.query_log import QueryLog
from orebody.warehouse.schema import AGGREGATE, Aggregates, Schema
from orebody.warehouse.state import digest_of

FEWEST_FACTS = 50_000  # for an aggregate to be picked unasked
_LAYOUT = {"date", "dimensions", "attributes", "aggregates", "aggregate_budget"}


def keep_aggregates(
    draft: Draft, schema: Schema, stars: Mapping[str, Star], repick: bool
) -> Schema:
    log = QueryLog(draft.folder).shapes()
    kept = {}
    for name in schema.cubes:
        with step(f"Summing {name}"):
            if chosen := _of_cube(
                draft, Lattice(stars[name], draft.rows(name)), log.get(name, {}), repick
            ):
                kept[name] = chosen
    used = {each.table for chosen in kept.values() for each in chosen.stored}
    for table in [name for name in draft.files if name.startswith(AGGREGATE) and name not in used]:
        del draft.files[table]
    return replace(schema, aggregates=kept)


def _of_cube(
    draft: Draft, lattice: Lattice, asked: Mapping[Shape, int], repick: bool
) -> Aggregates | None:
    star, rows, declared = lattice.star, lattice.rows, _declared(lattice)
    budget = star.cube.aggregate_budget * rows if rows >= FEWEST_FACTS else 0
    if not (declared or budget):
        return None
    earlier = star.schema.aggregates.get(star.facts, Aggregates())
    asked = {shape: times for shape, times in asked.items() if lattice.has(shape)}
    questions = sorted(sorted(map(str, shape)) for shape in asked)
    basis = digest_of(star.cube.model_dump(include=_LAYOUT), star.dimensions, questions)
    shapes, facts = [frozenset(each.levels) for each in earlier.stored], earlier.facts
    is_outgrown = not facts / 2 <= rows <= facts * 2 or not all(map(lattice.has, shapes))
    if repick or basis != earlier.basis or is_outgrown:
        shapes, facts = [*declared, *pick(lattice, declared, asked, budget)], rows
    within = []
    for each in Summing(draft, lattice).current(shapes, earlier.stored):
        cost = 0 if frozenset(each.levels) in declared else each.rows
        if cost <= budget:  # sizes were estimates, and facts grow
            within.append(each)
            budget -= cost
    return Aggregates(sorted(within, key=lambda each: each.rows), basis, facts)


def _declared(lattice: Lattice) -> list[Shape]:
    star, shapes = lattice.star, []
    for at, names in enumerate(star.cube.aggregates):
        try:
            shapes.append(lattice.closed(level_of(star.level(name)) for name in names))
        except InputError as error:
            raise SettingError(str(error), "cubes", star.facts, "aggregates", at) from None
    return list(dict.fromkeys(shapes))
