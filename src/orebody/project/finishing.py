"""What the cube adds to a snapshot before it is published: a check of measures, and aggregates."""

from orebody.core.errors import InputError, SettingError
from orebody.core.words import quoted
from orebody.cube.aggregates.keeping import keep_aggregates
from orebody.cube.levels import Levels
from orebody.cube.measures import Measures
from orebody.cube.question import Question
from orebody.cube.sql import Request, request_query
from orebody.cube.star import Star, stars_of
from orebody.warehouse.draft import Draft
from orebody.warehouse.reading import add_tables
from orebody.warehouse.schema import Schema


def finish(draft: Draft, schema: Schema, repick: bool = False) -> Schema:
    add_tables(draft.engine, schema, draft.files, draft.folder)
    stars = stars_of(schema, draft.engine)
    for name in schema.cubes:
        _check_measures(stars[name])
        try:
            _ = Levels(stars[name], Question()).saved
        except InputError as error:
            raise SettingError(f"In its groups or bins: {error}", "cubes", name) from None
    return keep_aggregates(draft, schema, stars, repick)


def _check_measures(star: Star) -> None:
    """A measure that cannot be computed stops the build, not tomorrow's report."""
    for name in star.cube.measures:
        try:
            for leaf in Measures.of(star).term(name).leaves():
                request = Request(leaf.star, {}, [0], [], {"value": leaf})
                star.engine.fetch(request_query(request, None), most_rows=0)
        except InputError as error:
            message = f"In the measure {quoted(name)}: {error}"
            raise SettingError(message, "cubes", star.facts, "measures", name) from None
