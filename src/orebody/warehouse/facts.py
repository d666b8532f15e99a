"""A cube's fact table as SQL: its source's rows, each with the key of every member it points to."""

from datetime import date

from sqlglot import exp

from orebody.core.errors import SettingError
from orebody.core.words import quoted
from orebody.table import sql
from orebody.table.duck import Duck
from orebody.warehouse.definition import Cube, Dimension
from orebody.warehouse.keys import require_present, require_unique
from orebody.warehouse.schema import KEY, UNKNOWN_KEY, VALID_FROM, VALID_TO, Columns, key_to
from orebody.warehouse.staging import Staged

_LAST_FACT = date(9999, 12, 30)


def resolved(name: str, cube: Cube, source: Staged, dimensions: dict[str, Dimension]) -> Cube:
    """The cube with its columns spelled as the source spells them."""
    update: dict[str, object] = {
        part: source.resolve(getattr(cube, part), "cubes", name, part)
        for part in ("key", "attributes")
    }
    update["dimensions"] = {
        used: source.resolve(columns or dimensions[used].key, "cubes", name, "dimensions", used)
        for used, columns in cube.dimensions.items()
    }
    if cube.date:
        (update["date"],) = (when,) = source.resolve([cube.date], "cubes", name, "date")
        if source.rows and source.columns[when].type not in ("date", "datetime"):
            reason = " ".join(note for note in source.notes if note.startswith(when))
            raise SettingError(
                f"{quoted(when)} does not hold dates. {reason}".strip(), "cubes", name, "date"
            )
    return cube.model_copy(update=update)


def rows(
    engine: Duck,
    name: str,
    cube: Cube,
    source: Staged,
    dimensions: dict[str, tuple[Dimension, Columns]],
) -> sql.Node:
    """The query for the facts. Each of `dimensions` is already a table of the engine."""
    if cube.key:
        owner = f"cube {quoted(name)}"
        require_present(engine, source.table, cube.key, owner)
        require_unique(engine, source.table, cube.key, owner, "Correct them, or change the key.")
    picked = (sql.named(source.stored(column), column) for column in source.columns)
    query = exp.select(*picked).from_(sql.table(source.table))
    for used, foreign_key in cube.dimensions.items():
        dimension, columns = dimensions[used]
        if not dimension.key:
            continue
        matches: list[sql.Node] = []
        for ours, theirs in zip(foreign_key, dimension.key, strict=True):
            sides = [source.stored(ours), sql.column(theirs, used)]
            if "text" in (source.columns[ours].type, columns[theirs].type):
                sides = [sql.cast(side, "text") for side in sides]
            matches.append(exp.EQ(this=sides[0], expression=sides[1]))
        members: sql.Node = sql.table(used)
        if dimension.history and cube.date:
            members = exp.Subquery(
                this=_versions(used, dimension), alias=exp.TableAlias(this=sql.name(used))
            )
            # A fact without a date belongs to the current version.
            when = exp.Coalesce(
                this=source.stored(cube.date), expressions=[sql.literal(_LAST_FACT)]
            )
            matches.append(exp.GTE(this=when, expression=sql.column(VALID_FROM, used)))
            matches.append(exp.LT(this=when.copy(), expression=sql.column(VALID_TO, used)))
        key = exp.Coalesce(this=sql.column(KEY, used), expressions=[sql.literal(UNKNOWN_KEY)])
        query = query.join(members, on=exp.and_(*matches), join_type="left")
        query = query.select(sql.named(sql.cast(key, "int"), key_to(used)))
    return query


def _versions(name: str, dimension: Dimension) -> sql.Node:
    """Each version with closed bounds. A member's first version also takes the facts before it."""
    key = list(map(sql.column, dimension.key))
    first = sql.over(exp.Min(this=sql.column(KEY)), key)
    is_first = exp.EQ(this=sql.column(KEY), expression=first)
    start = exp.If(this=is_first, true=sql.literal(date.min), false=sql.column(VALID_FROM))
    end = exp.Coalesce(this=sql.column(VALID_TO), expressions=[sql.literal(date.max)])
    bounds = sql.named(start, VALID_FROM), sql.named(end, VALID_TO)
    return exp.select(*key, sql.column(KEY), *bounds).from_(sql.table(name))


def unmatched(
    engine: Duck, table: str, dimension: str, foreign_key: list[str]
) -> tuple[int, object]:
    """How many facts found no member of a dimension, and the key of one of them."""
    lost = exp.EQ(this=sql.column(key_to(dimension)), expression=sql.literal(UNKNOWN_KEY))
    query = exp.select(sql.count_rows(), exp.Min(this=sql.column(foreign_key[0])))
    count, example = engine.fetch(query.from_(sql.table(table)).where(lost)).row(0)
    return count, example
