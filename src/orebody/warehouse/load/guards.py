"""Refusing a build in which kept rows could not be told from new ones, and so would count twice."""

from orebody.core.errors import SettingError
from orebody.core.words import listing, quoted
from orebody.warehouse.extract.extraction import Extraction
from orebody.warehouse.load.stock import Stock
from orebody.warehouse.state import Load


def require_comparable(stock: Stock) -> None:
    for number in filter(stock.keep, stock.departing):
        source, load = stock.source_of(number), stock.loads.known[number]
        if source.parts.keys() - stock.stored.keys() and (problem := _problem(stock, source, load)):
            message = (
                f"The kept rows of {stock.spec.title} could not be told from new ones: {problem}"
            )
            raise SettingError(message, "sources", source.name)


def _problem(stock: Stock, source: Extraction, load: Load) -> str | None:
    if stock.identity.key:
        before = {
            now: stock.earlier.columns[then].origin for now, then in stock.stored_names.items()
        }
        changed = [
            name for name in stock.identity.key if before.get(name) != stock.columns[name].origin
        ]
        if not changed:
            return None
        return (
            f"both {load.name} and the key column {listing(map(quoted, changed))} have changed. "
            "Build once with the earlier key and recipe, and then change them."
        )
    if not source.keeps_rows_apart:
        return (
            "it has no key, and a step of the recipe works on several rows at once. Give it a key, "
            "or say keep: false."
        )
    if load.shaping != source.shaping:
        return (
            f"it has no key, and both {load.name} and the way it is read or cleaned have changed. "
            "Build once with the earlier settings and looked-up files, or give it a key."
        )
    return None
