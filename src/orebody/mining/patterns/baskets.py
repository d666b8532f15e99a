"""Baskets from any layout: a row an item, a list in one cell, or a basket a line."""

import os
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, option
from orebody.core.errors import InputError
from orebody.core.kernels import Array, read_only
from orebody.core.words import counted, listing, quoted
from orebody.table.cells.spellings import merge_note
from orebody.table.dictionary import dictionary
from orebody.table.formats.baskets import tidy_lists
from orebody.table.table import Table
from orebody.table.values import texts

Basket = Annotated[
    str | None, option("With a row an item: the column that names the basket.", picks="column")
]
Item = Annotated[
    str | None, option("With a row an item: the column that names the item.", picks="column")
]
Items = Annotated[
    str | None, option("With a row a basket: the column that lists its items.", picks="column")
]

_LIST_SEPARATORS = (";", "|", ",")


@dataclass(frozen=True, eq=False)
class Baskets:
    """Basket `b` holds `codes[offsets[b]:offsets[b + 1]]`, in any order, maybe with repeats."""

    offsets: Array
    codes: Array
    items: pl.Series  # by code, sorted; some may be in no basket
    name: str
    notes: list[str]

    def __len__(self) -> int:
        return len(self.offsets) - 1


def load_baskets(
    data: Data, basket: str | None, item: str | None, items: str | None, common: Common
) -> Baskets:
    named = [name for name in (basket, item, items) if name is not None]
    if named and (basket is None or item is None) != (named == [items]):
        raise InputError(
            "Give --basket and --item together for a row an item, or --items alone for a row a "
            "basket."
        )
    if items is not None and isinstance(data, str | os.PathLike):
        common["kind"] = {items: "items", **(common.get("kind") or {})}  # "1,5" is two items
    table = load(data, common, named or None, expect_baskets=not named)
    table.require_rows(1, "Finding patterns")
    notes = list(table.notes)
    if not named:
        basket, item, items = _guess_layout(table)
        if table.frame.width > 1:
            used = f"--items {items}" if items else f"--basket {basket} --item {item}"
            notes.append(f"Read the baskets as if given {used}.")
    if items is not None:
        return _from_lists(table, table.use(items), notes)
    assert basket is not None
    assert item is not None
    return _from_rows(table, table.use(basket), table.use(item), notes)


def _guess_layout(table: Table) -> tuple[str | None, str | None, str | None]:
    frame = table.frame
    lists = [name for name in frame.columns if table.kind(name) == "items"]
    if not lists and frame.width <= 2:
        lists = [column.name for column in frame if _mostly_lists(column)]
    if len(lists) == 1:
        return None, None, lists[0]
    if frame.width == 2:
        return frame.columns[0], frame.columns[1], None
    raise InputError(
        f"Cannot tell where the baskets are in {table.name}. Name the columns with --basket and "
        "--item, or with --items if one cell lists them. It has "
        f"{listing(map(quoted, frame.columns), 12)}."
    )


def _mostly_lists(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return False
    head = column.head(1000)
    return head.str.contains_any(list(_LIST_SEPARATORS)).sum() * 2 > len(head)


def _from_lists(table: Table, lists: pl.Series, notes: list[str]) -> Baskets:
    if blanks := lists.null_count():
        notes.append(f"Left out {counted(blanks, 'row')} with a blank {lists.name}.")
        lists = lists.drop_nulls()
    if not isinstance(lists.dtype, pl.List):
        text = texts(lists)
        separator = max(
            _LIST_SEPARATORS, key=lambda mark: text.str.contains(mark, literal=True).sum()
        )
        lists, merges = tidy_lists(text.str.split(separator))
        notes += [merge_note(lists.name, merges)] if merges else []
    flat = lists.explode(empty_as_null=False)
    if flat.has_nulls():
        lists, flat = lists.list.drop_nulls(), flat.drop_nulls()
    offsets = np.zeros(len(lists) + 1, np.int64)
    np.cumsum(lists.list.len().to_numpy(), out=offsets[1:])
    return _baskets(offsets, flat, table, notes)


def _from_rows(table: Table, owners: pl.Series, items: pl.Series, notes: list[str]) -> Baskets:
    if owners.name == items.name:
        raise InputError(f"--basket and --item both name {quoted(items.name)}. They must differ.")
    if owners.has_nulls() or items.has_nulls():
        whole = owners.is_not_null() & items.is_not_null()
        blanks = counted(len(whole) - int(whole.sum()), "row")
        notes.append(f"Left out {blanks} with a blank {owners.name} or {items.name}.")
        owners, items = owners.filter(whole), items.filter(whole)
    starts = _run_starts(owners)
    if not owners.is_sorted() and owners.gather(starts).n_unique() < len(starts):  # rows lie apart
        order = owners.arg_sort()
        items, starts = items.gather(order), _run_starts(owners.gather(order))
    return _baskets(np.append(starts, len(items)), items, table, notes)


def _run_starts(values: pl.Series) -> Array:
    changes = (values[1:] != values[:-1]).arg_true().to_numpy()
    return np.append(0, changes + np.int64(1))


def _baskets(offsets: Array, items: pl.Series, table: Table, notes: list[str]) -> Baskets:
    if items.is_empty() or items.dtype.is_nested():
        raise InputError(
            f"Column {quoted(items.name)} of {table.name} has no single items in any of its rows."
        )
    if items.dtype.is_integer():
        numbers = items.to_numpy()
        if numbers.min() >= 0 and (highest := int(numbers.max())) < len(numbers):
            # Small item numbers serve as their own codes.
            codes = numbers.view(np.uint32) if numbers.itemsize == 4 else numbers.astype(np.uint32)
            every = pl.int_range(highest + 1, eager=True).cast(items.dtype)
            return Baskets(offsets, read_only(codes), every, table.name, notes)
    found = dictionary(items)
    return Baskets(
        offsets,
        read_only(found.codes.astype(np.uint32, copy=False)),
        found.members,
        table.name,
        notes,
    )
