"""Order lines: which column plays which part, and which rows are purchases."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import polars as pl

from orebody.analysis.options import Common, option
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.names import find, fold
from orebody.core.words import counted, listing, quoted
from orebody.prepare.choosing import Ignore
from orebody.table.table import Table

Part = Literal["order", "customer", "item", "items", "time", "quantity", "amount", "price"]

Item = Annotated[
    str | None, option("With a row an item: the column that names the item.", picks="column")
]
Items = Annotated[str | None, option("The column whose cells list the items.", picks="column")]


class LineOptions(Common, total=False):
    quantity: Annotated[
        str, option("The units on a line; a negative number is a return.", picks="column")
    ]
    amount: Annotated[str, option("The money paid for a line.", picks="column")]
    price: Annotated[str, option("The money paid for one unit.", picks="column")]
    ignore: Ignore


_CODE = "(id|no|nr|num|number|code|key|#)"
_THING = "(product|item|lineitem|article)"
# Each part's usual names without their word separators, the likeliest first.
_NAMES: dict[Part, Sequence[str]] = {
    "order": [f"(order|basket|transaction|invoice|ticket|receipt|bill|cart){_CODE}?|tid"],
    "customer": [
        f"(customer|client|user|member|visitor|shopper|patient|session|sequence){_CODE}?",
        "(customer|client|user|member)name|who",
        "name",
    ],
    "item": [
        f"{_THING}(name|description|title)?|description",
        f"({_THING}|stock){_CODE}|sku",
        f"(movie|book|song|track|page|event|action|title)(name|{_CODE})?|what",
    ],
    "items": [f"{_THING}s(bought|purchased|list)?|basket"],
    "time": [
        "(order|invoice|purchase|transaction)?(date|time|datetime|timestamp)|day|when|sold(at|on)"
    ],
    "quantity": ["(order|lineitem)?(quantity|qty|units)(sold|ordered)?"],
    "amount": ["(line|net|total)?(revenue|sales|amount|turnover)|linetotal|totalprice"],
    "price": ["(unit|item|lineitem|sale)?price(each|perunit)?"],
}


def named_as(part: Part, names: Iterable[str]) -> str | None:
    folded = {fold(name).replace(".", ""): name for name in reversed(list(names))}
    for pattern in _NAMES[part]:
        for bare in reversed(folded):
            if re.fullmatch(pattern, bare):
                return folded[bare]
    return None


def not_ignored(names: Sequence[str], options: LineOptions) -> list[str]:
    ignored = {find(name, names) for name in options.get("ignore", ())}
    return [name for name in names if name not in ignored]


def line_columns(names: Sequence[str], options: LineOptions, is_priced: bool) -> dict[str, str]:
    """The quantity and money columns that are needed: as given, or else by their names."""
    given = {part: options[part] for part in ("quantity", "amount", "price") if part in options}
    if "amount" in given and "price" in given:
        raise InputError("Give --amount or --price, not both.")
    free, found = not_ignored(names, options), {}
    if quantity := named_as("quantity", free):
        found["quantity"] = quantity
    if not given.keys() & {"amount", "price"} and (is_priced or not quantity):
        for part in ("amount", "price"):
            if name := named_as(part, free):
                return found | {part: name} | given
    return found | given


def purchases(
    table: Table, options: LineOptions, is_priced: bool, taken: Sequence[str]
) -> tuple[Table, dict[str, str]]:
    """The rows that are no returns, and the table's quantity and money columns."""
    free = [name for name in table.names if name not in taken]
    parts = {
        part: table.numbers(name).name
        for part, name in line_columns(free, options, is_priced).items()
        if part in options
        or _is_mostly_numbers(table.frame[name])
        or (part == "quantity" and table.about(name).doubt)
    }
    if not parts:
        return table, parts
    name = parts.get("quantity") or next(iter(parts.values()))
    is_bought = pl.col(name) > 0 if "quantity" in parts else pl.col(name) >= 0
    if not (returns := table.frame.select((~is_bought).sum()).item()):
        return table, parts
    sign = "0 or less" if "quantity" in parts else "negative"
    note = f"Left out {counted(returns, 'row')} whose {name} is {sign}: a return is no purchase."
    return _kept(table, is_bought.fill_null(True), note), parts


def _is_mostly_numbers(values: pl.Series) -> bool:
    """A stray word must be pointed out, not turn returns into purchases."""
    if values.dtype != pl.String:
        return values.dtype.is_numeric()
    return values.str.contains(r"^\W*\d[\d.,\s]*\W*$").sum() * 2 > values.count()


def amounts_of(table: Table, parts: dict[str, str]) -> pl.Series | None:
    """The money on each line, under the name of its column."""
    if "amount" in parts:
        return table.finite(parts["amount"])
    if "price" not in parts:
        return None
    units = table.finite(parts["quantity"]).fill_null(1) if "quantity" in parts else 1
    return table.finite(parts["price"]) * units


def without_blanks(table: Table, names: Sequence[str]) -> Table:
    if not (gappy := [name for name in names if table.frame[name].has_nulls()]):
        return table
    is_whole = pl.all_horizontal(pl.col(gappy).is_not_null())
    blanks = counted(table.frame.select((~is_whole).sum()).item(), "row")
    return _kept(table, is_whole, f"Left out {blanks} with a blank {listing(gappy, joiner='or')}.")


def _kept(table: Table, test: pl.Expr, note: str) -> Table:
    if (frame := table.frame.filter(test)).is_empty():
        raise InputError(f"No row of {table.name} is left to find patterns in. {note}")
    return Table(frame, table.name, (*table.notes, note), table.known)


def guess_note(what: str, **columns: str | None) -> str:
    used = " ".join(f"--{part} {shlex.quote(name)}" for part, name in columns.items() if name)
    return f"Read the {what} as if given {used}."


def require_named(table: Table, options: LineOptions, *others: str) -> None:
    """A mistyped column is an error even where the layout has no use for it."""
    named = [options[part] for part in ("quantity", "amount", "price") if part in options]
    for name in (*named, *options.get("ignore", ()), *others):
        table.resolve(name)


def require_different(**columns: str | None) -> None:
    seen: dict[str, str] = {}
    for part, name in columns.items():
        if name is not None and seen.setdefault(name, part) != part:
            raise InputError(
                f"--{seen[name]} and --{part} both name {quoted(name)}. They must differ."
            )


def grouped_by(table: Table, name: str) -> tuple[Table, Array]:
    """The table with each member's rows side by side, and where each member's rows start."""
    owners = table.use(name)
    if owners.dtype.is_nested():
        raise InputError(f"Column {quoted(name)} holds lists, so it cannot group the rows.")
    starts = run_starts(owners)
    if owners.is_sorted() or owners.gather(starts).n_unique() == len(starts):
        return table, starts
    frame = table.frame[np.argsort(table.dictionary(name).codes, kind="stable")]
    return replace(table, frame=frame, _dictionaries={}), run_starts(frame[name])


def run_starts(values: pl.Series) -> Array:
    changes = (values[1:] != values[:-1]).arg_true().to_numpy()
    return np.append(0, changes + np.int64(1))
