"""Recognizing how a table holds its baskets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Annotated, Literal

import polars as pl

from orebody.analysis.options import option
from orebody.core.errors import InputError
from orebody.core.words import listing, quoted
from orebody.mining.patterns import coding
from orebody.mining.patterns.coding import LIST_SEPARATORS, Coded
from orebody.mining.patterns.lines import LineOptions, Part, named_as, not_ignored
from orebody.prepare.choosing import Features, candidates, choose, left_out
from orebody.table.table import Table

BINS = 3

_MOSTLY = 0.75


class BasketOptions(LineOptions, total=False):
    layout: Annotated[
        Literal["columns", "attributes"] | None,
        option("Each column is an item, or each COLUMN=VALUE is. Found if unset."),
    ]
    features: Features
    bins: Annotated[
        int, option("With attributes: the ranges to cut a number into; 3 by default.", ge=2, le=100)
    ]


@dataclass(frozen=True)
class Layout:
    """The columns that play a part. With neither `item` nor `items`, the items lie in many."""

    basket: str | None = None
    item: str | None = None
    items: str | None = None
    target: str | None = None
    hierarchy: Sequence[str] = ()
    rating: str | None = None
    is_priced: bool = False
    owners: Sequence[Part] = ("order", "customer")  # what a basket is, unless it is named

    @property
    def columns(self) -> list[str]:
        parts = (self.basket, self.item, self.items, self.target, *self.hierarchy, self.rating)
        return [name for name in parts if name is not None]

    def resolved(self, table: Table) -> "Layout":
        def real(name: str | None) -> str | None:
            return None if name is None else table.use(name).name

        return replace(
            self,
            basket=real(self.basket),
            item=real(self.item),
            items=real(self.items),
            target=real(self.target),
            hierarchy=[table.use(name).name for name in self.hierarchy],
            rating=real(self.rating),
        )

    def by_names(self, names: Sequence[str], options: BasketOptions) -> list["Layout"]:
        """The layouts of a row an item that the columns' names suggest, the likeliest first."""
        free = [name for name in not_ignored(names, options) if name not in self.columns]
        item = self.item or named_as("item", free)
        if self.items or not item or (not self.item and is_across_columns(options)):
            return []
        baskets = [self.basket] if self.basket else [named_as(part, free) for part in self.owners]
        return [replace(self, basket=basket, item=item) for basket in baskets if basket]


def is_across_columns(options: BasketOptions) -> bool:
    return bool(options.get("layout") or options.get("features"))


def recognized(table: Table, given: Layout, options: BasketOptions) -> Layout:
    if given.items or (given.basket and given.item) or is_across_columns(options):
        return given
    free = [name for name in not_ignored(list(table.names), options) if name not in given.columns]
    texts = [] if given.item or given.basket else text_columns(table, free)
    if any(_is_surely_text(table, name) for name in texts):
        return given
    if not given.item and (items := list_column(table, free)) and items not in texts:
        return replace(given, items=items)
    for layout in given.by_names(list(table.names), options):
        if given.basket or table.frame[str(layout.basket)].n_unique() < table.frame.height:
            return layout
    if texts:
        return given
    named = [name for name in (given.basket, given.item) if name]
    if len(free) + len(named) == 2 and (named or not (given.target or _is_marked(table, free))):
        if named_as("item", free[:1]) or named_as("order", free[1:]):
            free.reverse()
        return replace(given, basket=given.basket or free[0], item=given.item or free[-1])
    if given.item:
        raise InputError(
            f"Cannot tell which rows of {table.name} share a basket. Name the column with "
            f"--basket. It has {listing(map(quoted, free), 12)}."
        )
    return given


def text_columns(table: Table, names: Sequence[str]) -> list[str]:
    """Those of free text. Long lists of items pass for text too, and are not."""
    return [
        name
        for name in names
        if table.frame[name].dtype == pl.String
        and (_is_surely_text(table, name) or _is_loose_text(table, name))
    ]


def _is_surely_text(table: Table, name: str) -> bool:
    return table.about(name).kind == "text" or (
        coding.is_prose(table.frame[name]) and table.kind(name) == "text"
    )


def _is_loose_text(table: Table, name: str) -> bool:
    """Many words with little grammar, which may also be the long names of products."""
    head = table.frame[name].head(1000)
    spaces = head.str.count_matches(" ", literal=True).sum()
    is_listed = 5 * head.str.extract_many(list(LIST_SEPARATORS)).list.len().sum() > spaces
    # The kind is asked last, since it costs a pass over the column.
    return bool(spaces) and not is_listed and table.kind(name) == "text"


def list_column(table: Table, names: Sequence[str]) -> str | None:
    """The one whose cells list items. In a wide table, commas may as well be part of a name."""
    lists = [name for name in names if isinstance(table.frame[name].dtype, pl.List)]
    lists = lists or [name for name in names if table.about(name).kind == "items"]
    is_a_row_each = len(names) == 1 or (
        len(names) == 2
        and any(table.frame[name].head(1000).is_unique().all() for name in names[:1])
    )
    likely = names if is_a_row_each else filter(None, [named_as("items", names)])
    lists = lists or [name for name in likely if _mostly_lists(table.frame[name])]
    return lists[0] if len(lists) == 1 else None


def _mostly_lists(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return False
    head = column.head(1000)
    return head.str.contains_any(list(LIST_SEPARATORS)).sum() * 3 > len(head)


def _is_marked(table: Table, names: Sequence[str]) -> bool:
    return all(coding.marks(table.frame[name].head(1000), False) is not None for name in names)


def across_columns(table: Table, layout: Layout, options: BasketOptions) -> tuple[Coded, bool]:
    """The items of a table that has no column for them, and whether they are attributes."""
    names = candidates(table, options.get("features", ()), options.get("ignore", ()))
    names = [name for name in names if name not in layout.columns]
    asked = options.get("layout")

    def flaw(name: str) -> str | None:
        kind = table.kind(name)
        is_label = kind in ("identifier", "text", "items", "date") or name == named_as(
            "order", names
        )
        return None if not is_label or options.get("features") else kind

    if texts := text_columns(table, names):
        others, notes = choose([name for name in names if name not in texts], flaw)
        parts = [coding.from_text(table.frame[name]) for name in texts]
        parts += (
            [coding.from_attributes(table, others, options.get("bins", BINS))] if others else []
        )
        notes = [*(note for part in parts for note in part.notes), *notes]
        return replace(reduce(Coded.joined, parts), notes=notes), True
    if not asked and (slots := _slots(table, names)):
        note = f"Each row is a basket, with its items in {slots[0]} to {slots[-1]}."
        found = coding.from_lists(table.frame.select(pl.concat_list(slots)).to_series())
        return replace(found, notes=[note]), False
    names, notes = choose(names, flaw)
    marks = {name: coding.marks(table.frame[name], bool(asked)) for name in names}
    marked = {name: held for name, held in marks.items() if held is not None}
    if asked == "columns" or (not asked and len(marked) >= max(2, _MOSTLY * len(names))):
        if marked:
            notes += left_out({name: "no mark" for name in names if name not in marked})
            note = "Each row is a basket, and each column an item."
            return replace(coding.from_marks(marked), notes=[note, *notes]), False
    elif names:
        note = (
            "Each row is a basket, and each COLUMN=VALUE an item. For order lines, name the "
            "columns with --basket and --item."
        )
        found = coding.from_attributes(table, names, options.get("bins", BINS))
        return replace(found, notes=[note, *notes]), True
    raise InputError(
        f"Cannot find items in the rows of {table.name}. Name the columns with --basket and "
        f"--item, or with --items if one cell lists them. It has "
        f"{listing(map(quoted, table.names), 12)}."
    )


def _slots(table: Table, names: Sequence[str]) -> list[str]:
    """Columns such as `item 1`, `item 2`, …, where an item may stand in any of them."""
    slots = [
        name
        for name in names
        if re.fullmatch(r"(?i)(item|product|article|column)?[\W_]*\d+", name)
        and table.frame[name].dtype == pl.String
    ]
    if len(slots) < max(2, len(names) - 2) or _is_marked(table, slots):
        return []
    first, second = (table.frame[name].drop_nulls() for name in slots[:2])
    return slots if second.is_in(first.implode()).any() else []
