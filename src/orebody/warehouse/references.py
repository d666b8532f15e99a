"""Checking that the names in a project file point somewhere. Columns are checked once read."""

from collections.abc import Collection

from orebody.core.errors import SettingError
from orebody.core.names import distinct_names, suggest
from orebody.core.words import listing, quoted
from orebody.warehouse.definition import Cube, Definition, Dimension
from orebody.warehouse.schema import set_aside_of


def check_references(definition: Definition) -> None:
    _check_table_names(definition)
    for name, source in definition.sources.items():
        if bool(source.get("path")) == bool(source.get("url")):
            raise SettingError(
                f"The source {quoted(name)} needs either a path or a url.", "sources", name
            )
    for name, dimension in definition.dimensions.items():
        _check_table(definition, dimension, "dimensions", name)
        if problem := _dimension_problem(definition, name):
            raise SettingError(f"Dimension {quoted(name)} {problem}", "dimensions", name)
    for name, cube in definition.cubes.items():
        for used in cube.dimensions:
            keys = "cubes", name, "dimensions", used
            _require(used, definition.dimensions, "dimension", *keys)
            if problem := _join_problem(cube, definition.dimensions[used], cube.dimensions[used]):
                raise SettingError(f"Dimension {quoted(used)} {problem}", *keys)
        _check_table(definition, cube, "cubes", name)


def _check_table_names(definition: Definition) -> None:
    tables = [*definition.cubes, *definition.dimensions]
    reserved = {set_aside_of(name).casefold() for name in tables}
    for name, distinct in zip(tables, distinct_names(tables), strict=True):
        if name != distinct or not name.strip() or "/" in name or name.casefold() in reserved:
            raise SettingError(
                f"{quoted(name)} cannot name a table: each cube and dimension needs a name of its "
                "own, without a slash.",
                "dimensions" if name in definition.dimensions else "cubes",
                name,
            )


def _check_table(definition: Definition, table: Cube | Dimension, *keys: str) -> None:
    for source in table.source:
        _require(source, definition.sources, "source", *keys, "source")
    if len(set(table.source)) < len(table.source):
        raise SettingError("A source is listed twice.", *keys, "source")
    for name, lookup in table.lookups.items():
        for source in lookup.source or [name]:
            _require(source, definition.sources, "source", *keys, "lookups", name)
    joined = list(table.lookups)
    if isinstance(table, Cube):
        joined += [name for name in table.dimensions if definition.dimensions[name].key]
    for at, rule in enumerate(table.rules):
        if rule.references:
            _require(rule.references, joined, "keyed dimension or lookup", *keys, "rules", at)
        if rule.key and not table.key:
            raise SettingError("This rule needs a key on its table.", *keys, "rules", at)


def _dimension_problem(definition: Definition, name: str) -> str | None:
    dimension = definition.dimensions[name]
    if not dimension.levels:
        return "names no columns."
    if dimension.key:
        return None
    if dimension.history or dimension.lookups or dimension.rules or dimension.order:
        return "needs a key to have history, lookups, rules or an order. Its cube can have those."
    if not any(name in cube.dimensions for cube in definition.cubes.values()):
        return "has no key, and no cube lists it. Give it a key, or list it under its cube."
    return None


def _join_problem(cube: Cube, dimension: Dimension, columns: list[str]) -> str | None:
    if not dimension.key and (columns or set(dimension.source).isdisjoint(cube.source)):
        return (
            "has no key, so it must come from the cube's own source and be listed without columns."
        )
    if columns and len(columns) != len(dimension.key):
        return f"needs one column of the cube for each in its key: {listing(dimension.key)}."
    if dimension.history and not cube.date:
        return "has history, so the cube needs a date to pick each version by."
    return None


def _require(name: str, known: Collection[str], what: str, *keys: str | int) -> None:
    if name not in known:
        raise SettingError(
            f"No {what} {quoted(name)} is defined. {suggest(name, known)}".strip(), *keys
        )
