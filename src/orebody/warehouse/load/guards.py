"""Refusing a build in which kept rows could not be told from new ones, and so would count twice."""

from collections.abc import Iterable

from orebody.core.errors import SettingError
from orebody.core.words import listing, quoted
from orebody.warehouse.columns import Columns
from orebody.warehouse.extract.extraction import Extraction
from orebody.warehouse.load.spec import Spec
from orebody.warehouse.state import Load


def require_comparable(
    spec: Spec, source: Extraction, departing: Iterable[Load], key: Columns, before: Columns
) -> None:
    """`before` are the stored columns, under their names now."""
    for load in departing:
        if not key and not source.keeps_rows_apart:
            problem = "a step of the recipe works on several rows at once"
            way_out = "Give it a key, or say keep: false."
        elif not key and load.shaping != source.shaping:
            problem = f"both {load.name} and the way it is read or cleaned have changed"
            way_out = "Build once with the earlier settings and looked-up files, or give it a key."
        elif changed := [
            name for name in key if name not in before or before[name].origin != key[name].origin
        ]:
            problem = (
                f"both {load.name} and the key column {listing(map(quoted, changed))} have changed"
            )
            way_out = "Build once with the earlier key and recipe, and then change them."
        else:
            continue
        raise SettingError(
            f"The kept rows of {spec.title} could not be told from new ones: {problem}"
            f"{'' if key else ', and it has no key'}. {way_out}",
            "sources",
            source.name,
        )
