"""A measure's name, or `sum:COLUMN` and the like, as one SQL aggregate over the facts."""

from dataclasses import dataclass

from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import find, suggest
from orebody.core.words import NUMBER, Format, listing, quoted
from orebody.cube.star import Star
from orebody.table import sql
from orebody.table.expressions import compile_expression
from orebody.table.fields import Field
from orebody.warehouse.definition import Measure

_TITLES = {
    "sum": "total {}",
    "count": "filled {}",
    "mean": "average {}",
    "min": "lowest {}",
    "max": "highest {}",
    "median": "median {}",
    "distinct": "distinct {}",
}
_SYNONYMS = {"avg": "mean", "average": "mean", "total": "sum"}
_ARITHMETIC = ("sum", "mean", "median")
_ROW_COUNT = Measure(count="*")


@dataclass(frozen=True, eq=False)
class Aggregate:
    name: str
    title: str
    tree: sql.Node
    reads: tuple[Field, ...]
    format: Format
    additive: bool  # whether the cells add up to their total


def aggregate(star: Star, name: str, within: tuple[str, ...] = ()) -> Aggregate:
    """The measure that a user named. `within` are the formulas being expanded around it."""
    measures = star.cube.measures
    if known := find(name, measures):
        if known in within:
            raise InputError(
                f"The formula of {quoted(known)} refers to itself, through {listing(within)}."
            )
        return _compile(star, known, known, measures[known], (*within, known))
    if name.casefold() == "count":
        return _compile(star, name, "rows", _ROW_COUNT, within)
    function, _, column = (part.strip() for part in name.partition(":"))
    function = _SYNONYMS.get(function.casefold(), function.casefold())
    if column and function in sql.AGGREGATIONS:
        title = _TITLES[function].format(find(column, star.columns) or column)
        return _compile(star, name, title, Measure.model_validate({function: column}), within)
    example = find(name, star.columns) or "COLUMN"
    hint = f"{suggest(name, measures)} " if measures else ""
    raise InputError(
        f"No measure {quoted(name)} in {star.name}. {hint}A column can be measured as "
        f'"sum:{example}", or with mean:, min:, max:, median: or distinct:; count counts rows.'
    )


def _compile(
    star: Star, name: str, title: str, measure: Measure, within: tuple[str, ...]
) -> Aggregate:
    function, text = measure.definition
    reads: list[Field] = []
    formats: list[Format] = []

    def other_measure(other: str) -> sql.Node:
        part = aggregate(star, other, within)
        reads.extend(part.reads)
        formats.append(part.format)
        return part.tree

    def column(column_name: str) -> sql.Node:
        level = star.own_or_level(column_name)
        about = star.stored(level)
        reads.append(level)
        formats.append(about.format)
        is_decimal = level.type == "number" and about.places is not None
        return sql.cast(level.stored(), about.engine_type) if is_decimal else level.key()

    if function == "formula":
        tree = compile_expression(text, star.cube.measures, other_measure)
    elif function == "count" and text.strip() == "*":
        tree = sql.count_rows()
    else:
        values = compile_expression(text, star.names, column)
        if function in _ARITHMETIC:
            is_bare = len(reads) == 1 and not values.find(exp.Predicate, exp.Func)
            _require_summable(star, reads, is_bare)
            if is_bare and reads[0].type not in ("integer", "number"):
                values = sql.cast(exp.null(), "double")  # all blank, or it would have been refused
        tree = sql.aggregated(function, values)

    shown = _format(measure, formats)
    return Aggregate(name, title, tree, tuple(reads), shown, additive=function in ("sum", "count"))


def _format(measure: Measure, parts: list[Format]) -> Format:
    """The measure's own format, or else what it inherits: quantity times dollars is dollars."""
    money = next((each for each in parts if each.style == "currency"), None)
    if measure.format:
        return (measure.format == "currency" and money) or Format(measure.format)
    function = measure.definition[0]
    if function in ("formula", "count", "distinct"):
        return NUMBER
    keeps_its_own = len(parts) == 1 and (parts[0].style != "plain" or function in ("min", "max"))
    return parts[0] if keeps_its_own else money or NUMBER


def _require_summable(star: Star, reads: list[Field], is_bare: bool) -> None:
    if reads and all(level.table != star.facts for level in reads):
        raise InputError(
            f"{quoted(reads[0].name)} belongs to the dimension {reads[0].table}, and would be "
            "counted "
            f"once for every row of {star.name}. Query {reads[0].table} itself instead."
        )
    if reads and all(star.stored(level).lookup for level in reads):
        raise InputError(
            f"{quoted(reads[0].name)} is looked up in {star.stored(reads[0]).lookup}, and would be "
            f"counted once for every row of {star.name}. Measure it in a cube of its own."
        )
    if is_bare:
        star.require_numbers(reads[0])
