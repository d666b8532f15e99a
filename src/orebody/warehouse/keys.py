"""The rule that a key is present and names one row. A broken key would change totals."""

from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.words import listing, quoted
from orebody.table import sql
from orebody.table.duck import Engine

_UNCHANGED = "Nothing was loaded."


def require_present(engine: Engine, table: str, key: list[str], owner: str) -> None:
    for column in key:
        blanks = (
            exp.select(sql.count_rows())
            .from_(sql.table(table))
            .where(sql.is_null(sql.column(column)))
        )
        if count := engine.fetch(blanks).item():
            raise InputError(
                f"The key of {owner} is blank in {count:,} of its rows: {quoted(column)} must "
                "always "
                f"be filled. {_UNCHANGED}"
            )


def require_unique(engine: Engine, table: str, key: list[str], owner: str, way_out: str) -> None:
    columns = [sql.column(name) for name in key]
    repeated = (
        exp.select(*columns, sql.count_rows())
        .from_(sql.table(table))
        .group_by(*columns)
        .having(exp.GT(this=sql.count_rows(), expression=sql.literal(1)))
        .order_by(*columns)
        .limit(3)
    )
    examples = [
        f"{', '.join(f'{name} {quoted(value)}' for name, value in zip(key, values, strict=True))} "
        f"is on {count:,} rows"
        for *values, count in engine.fetch(repeated).rows()
    ]
    if examples:
        raise InputError(
            f"The key of {owner} is not unique: {listing(examples)}. {way_out} {_UNCHANGED}"
        )
