"""What the databases share: choosing the rows to read, and hiding passwords."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qs, unquote

from orebody.core.errors import InputError
from orebody.core.names import resolve
from orebody.core.words import listing, quoted
from orebody.table.options import ReadOptions

BATCH_ROWS = 100_000


def chosen_table(
    sizes: Mapping[str, Callable[[], int]], options: ReadOptions, place: str, notes: dict[str, str]
) -> str:
    """The table that was asked for, or else the largest."""
    if (asked := options.get("table") or options.get("sheet")) is not None:
        return resolve(asked, sizes, "table", place)
    if not sizes:
        raise InputError(f"{place} has no tables, and so no rows.")
    if len(sizes) == 1:
        return next(iter(sizes))
    largest = max(sizes, key=lambda name: sizes[name]())
    others = listing((quoted(name) for name in sizes if name != largest), most=12, joiner="or")
    notes["table"] = (
        f"Read {quoted(largest)}, the largest table of {place}. --table can name {others}."
    )
    return largest


def select_all(dialect: str, table: str, schema: str | None = None) -> str:
    from sqlglot import exp

    return exp.select("*").from_(exp.table_(table, schema, quoted=True)).sql(dialect)


def fetched_columns(
    fetch: Callable[[int], Sequence[Sequence[Any]]], width: int
) -> Iterator[list[tuple[Any, ...]]]:
    """A cursor's rows in batches, column by column. Without rows there is one empty batch."""
    while True:
        rows = fetch(BATCH_ROWS)
        yield list(zip(*rows, strict=True)) if rows else [()] * width
        if len(rows) < BATCH_ROWS:
            return


def public_name(url: str) -> str:
    """The address without its user, password and parameters."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


def failure(url: str, error: Exception) -> InputError:
    """A driver's error, which may quote the address, without the password."""
    text = " ".join(str(error).replace(url, public_name(url)).split())
    secrets = [url.partition("://")[2].rpartition("@")[0].partition(":")[2]]
    secrets += parse_qs(url.partition("?")[2]).get("password", [])
    for secret in filter(None, secrets):
        # An unescaped `@` or `/` makes a driver take part of the password for the host.
        for part in (secret, unquote(secret), *re.split("[@/?#:]", secret)):
            text = text.replace(part, "***") if part else text
    return InputError(f"Cannot read {public_name(url)}: {text}")


def missing_driver(extra: str) -> InputError:
    return InputError(
        f"This database needs a driver. Install Orebody with its extra: pip install '.[{extra}]'"
    )
