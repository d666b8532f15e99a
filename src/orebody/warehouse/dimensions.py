"""A dimension's table as SQL over its staged source."""

from sqlglot import exp

from orebody.core.errors import SettingError
from orebody.core.words import quoted
from orebody.table import sql
from orebody.table.duck import Duck
from orebody.warehouse.definition import Dimension, History
from orebody.warehouse.keys import require_present, require_unique
from orebody.warehouse.schema import CURRENT, KEY, UNKNOWN_KEY, VALID_FROM, VALID_TO, Columns
from orebody.warehouse.staging import Staged

UNKNOWN = "Unknown"


def resolved(name: str, dimension: Dimension, source: Staged) -> Dimension:
    """The dimension with its columns spelled as the source spells them."""
    lists = {
        part: source.resolve(getattr(dimension, part), "dimensions", name, part)
        for part in ("key", "hierarchy", "attributes")
    }
    history = None
    if dimension.history:
        (changed_at,) = source.resolve(
            [dimension.history.changed_at], "dimensions", name, "history"
        )
        if source.columns[changed_at].type not in ("date", "datetime"):
            raise SettingError(
                f"{quoted(changed_at)} does not hold dates.", "dimensions", name, "history"
            )
        history = History(changed_at=changed_at)
    return Dimension(source=dimension.source, history=history, **lists)


def members(engine: Duck, name: str, dimension: Dimension, source: Staged) -> sql.Node:
    """The query for one row a member, or with history one a version.

    A dimension without a key lists every combination that occurs, so a city name in two states
    is two members. No fact is joined to it, and so it can never change a total.
    """
    picked = [sql.named(source.stored(column), column) for column in dimension.levels]
    if dimension.history:
        picked.append(sql.named(source.stored(dimension.history.changed_at), VALID_FROM))
    distinct = f"distinct/{name}"
    engine.add_view(distinct, exp.select(*picked).from_(sql.table(source.table)).distinct())
    rows = exp.select(exp.Star()).from_(sql.table(distinct))
    if not dimension.key:
        return rows.order_by(*map(sql.column, dimension.levels))

    owner = f"dimension {quoted(name)}"
    identity = [*dimension.key, VALID_FROM] if dimension.history else dimension.key
    require_present(engine, distinct, dimension.key, owner)
    way_out = "These rows disagree: correct them" + (
        "." if dimension.history else ", or date them with history: {changed_at: COLUMN}."
    )
    require_unique(engine, distinct, identity, owner, way_out)
    rows = rows.select(
        sql.named(sql.over(exp.RowNumber(), [], list(map(sql.column, identity))), KEY)
    )
    if dimension.history:
        following = sql.over(
            exp.Lead(this=sql.column(VALID_FROM)),
            list(map(sql.column, dimension.key)),
            [sql.column(VALID_FROM)],
        )
        rows = rows.select(
            sql.named(following, VALID_TO), sql.named(sql.is_null(following.copy()), CURRENT)
        )
    return rows.order_by(sql.column(KEY))


def with_unknown(table: str, dimension: Dimension, columns: Columns) -> sql.Node:
    """The members, and one more for the facts that match none."""
    labeled = [name for name in dimension.levels if columns[name].type == "text"]
    unknown = [
        sql.named(sql.literal(UNKNOWN_KEY), KEY),
        *(sql.named(sql.literal(UNKNOWN), name) for name in labeled),
        *([sql.named(exp.true(), CURRENT)] if dimension.history else []),
    ]
    known = exp.select(exp.Star()).from_(sql.table(table))
    return exp.Union(this=known, expression=exp.select(*unknown), distinct=False, by_name=True)
