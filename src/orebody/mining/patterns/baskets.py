"""Baskets from a table of any layout."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, is_slice, load
from orebody.analysis.options import option
from orebody.core.errors import InputError
from orebody.core.kernels import Array, read_only
from orebody.core.names import resolve
from orebody.core.pool import run_each, spans
from orebody.core.words import NUMBER, Format, label
from orebody.mining.patterns import coding, eclat, lines
from orebody.mining.patterns.coding import Coded, offsets_of
from orebody.mining.patterns.layouts import (
    BINS,
    BasketOptions,
    Layout,
    across_columns,
    is_across_columns,
    recognized,
)
from orebody.mining.patterns.misread import load_as_meant
from orebody.table.table import Table

Basket = Annotated[
    str | None,
    option("The column that names the basket, such as the order or the customer.", picks="column"),
]


@dataclass(frozen=True, eq=False)
class Baskets:
    """Basket `b` holds `codes[offsets[b]:offsets[b + 1]]`, in any order, maybe with repeats."""

    offsets: Array
    codes: Array
    items: pl.Series  # by code; some may be in no basket
    name: str
    notes: Sequence[str] = ()
    owners: pl.Series | None = None  # each basket's own name
    ratings: Array | None = None  # beside `codes`
    takings: Array | None = None  # the money paid for each item in all
    money: Format = NUMBER
    kin: Array = field(default_factory=lambda: np.empty((0, 2), np.int64))  # an item, a group of it
    classes: range = range(0)  # the codes of a target's values
    is_attributes: bool = False

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def noun(self) -> str:
        return "row" if self.is_attributes else "basket"

    @cached_property
    def chunks(self) -> list[Array]:
        """The offsets of each thread's baskets."""
        return [self.offsets[start : stop + 1] for start, stop in spans(len(self), 2000)]

    @cached_property
    def counts_by_chunk(self) -> Array:
        kinds = len(self.items)
        return np.array(run_each(lambda at: eclat.count_items(at, self.codes, kinds), self.chunks))

    @cached_property
    def counts(self) -> Array:
        """The baskets that hold each item."""
        return np.asarray(self.counts_by_chunk.sum(axis=0))

    def codes_of(self, names: Sequence[str]) -> list[int]:
        held = np.flatnonzero(self.counts).tolist() if names else []
        known = dict(zip(map(label, self.items.gather(held).to_list()), held, strict=True))
        return list({known[resolve(name.strip(), known, "item", self.name)]: 0 for name in names})

    def holding(self, codes: Sequence[int]) -> Array:
        """The baskets that hold all these items."""
        found = np.arange(len(self))
        for code in codes:
            holders = np.searchsorted(self.offsets, np.flatnonzero(self.codes == code), "right") - 1
            found = np.intersect1d(found, holders)
        return found

    def only(self, chosen: Array) -> "Baskets":
        sizes = np.diff(self.offsets)[chosen]
        offsets = offsets_of(sizes)
        places = np.repeat(self.offsets[chosen] - offsets[:-1], sizes) + np.arange(offsets[-1])
        ratings = None if self.ratings is None else self.ratings[places]
        codes = read_only(self.codes[places])
        return replace(self, offsets=offsets, codes=codes, ratings=ratings, owners=None)


def load_baskets(data: Data, given: Layout, options: BasketOptions) -> Baskets:
    table = _table(data, given, options)
    given = given.resolved(table)
    layout = recognized(table, given, options)
    lines.require_different(
        basket=layout.basket, item=layout.item, items=layout.items, target=layout.target
    )
    if (layout.hierarchy or layout.rating) and not layout.item:
        raise InputError("--hierarchy and --rating need a row an item. Give --basket and --item.")
    notes, parts = [], dict[str, str]()
    if layout != given and table.frame.width > 1:
        notes.append(
            lines.guess_note("baskets", basket=layout.basket, item=layout.item, items=layout.items)
        )
    if layout.item:
        table, parts = lines.purchases(table, options, layout.is_priced, layout.columns)
        table = replace(table, frame=table.frame.select(*{*layout.columns, *parts.values()}))
    elif is_slice(data) and not layout.items:
        table = load(data, options) if table.frame.width < len(data.column_names()) else table
    keys = (layout.basket, layout.item, layout.items, layout.rating)
    table = lines.without_blanks(table, list(filter(None, keys)))
    if layout.basket:
        table, starts = lines.grouped_by(table, layout.basket)
        owners = table.frame[layout.basket].gather(starts)
    else:
        starts, owners = np.arange(table.frame.height), _row_names(table, layout)

    is_attributes = False
    if layout.item:
        coded = coding.from_cells(table.frame[layout.item])
    elif layout.items and table.about(layout.items).kind == "text":
        coded = coding.from_text(table.frame[layout.items])
    elif layout.items:
        coded = coding.from_lists(table.frame[layout.items])
    else:
        coded, is_attributes = across_columns(table, layout, options)
    amounts = lines.amounts_of(table, parts) if layout.is_priced else None
    if amounts is not None and not options.keys() & {"amount", "price"}:
        units = f" × {parts['quantity']}" if parts.keys() >= {"price", "quantity"} else ""
        notes.append(f"Money is taken from {amounts.name}{units}.")
    groups = [coding.from_attributes(table, [name], None) for name in layout.hierarchy]
    takings, kin = _takings([coded, *groups], amounts), _kin([coded, *groups])
    for group in groups:
        coded = coded.joined(group)
    first_class = len(coded.names)
    if layout.target:
        bins = options.get("bins", BINS)
        coded = coded.joined(coding.from_attributes(table, [layout.target], bins))
    return Baskets(
        coded.starts_of(np.append(starts, table.frame.height)),
        read_only(coded.codes),
        coded.names,
        table.name,
        [*table.notes, *notes, *coded.notes],
        owners,
        _ratings(table, layout.rating) if layout.rating else None,
        None if takings is None else np.pad(takings, (0, len(coded.names) - len(takings))),
        NUMBER if amounts is None else table.format(amounts.name),
        kin,
        range(first_class, len(coded.names)),
        is_attributes,
    )


def _table(data: Data, given: Layout, options: BasketOptions) -> Table:
    if given.item and given.items:
        raise InputError(
            "Give --item for a row an item, or --items for a list in a cell. Not both."
        )
    if (given.item or given.items) and is_across_columns(options):
        raise InputError("--layout and --features are for a table with no --item or --items.")
    if given.items and isinstance(data, str | os.PathLike):
        options["kind"] = {given.items: "items", **(options.get("kind") or {})}  # "1,5" is two

    def needed(names: list[str]) -> list[str] | None:
        layouts = [given] if given.items else given.by_names(names, options)
        extra = lines.line_columns(names, options, given.is_priced).values()
        named = [name for each in layouts for name in each.columns]
        return [*named, *extra, *options.get("ignore", ())] if named else None

    table = load_as_meant(data, options, needed, not (given.columns or is_across_columns(options)))
    table.require_rows(1, "Finding patterns")
    lines.require_named(table, options, *options.get("features", ()))
    return table


def _row_names(table: Table, layout: Layout) -> pl.Series:
    free = [name for name in table.names if name not in layout.columns]
    name = lines.named_as("order", free) or lines.named_as("customer", free)
    return table.frame[name] if name else pl.Series("basket", np.arange(table.frame.height) + 1)


def _ratings(table: Table, name: str) -> Array:
    if (ratings := table.finite(name)).has_nulls():
        raise InputError(f"{name} has a rating that is infinite or no number.")
    return ratings.to_numpy()


def _by_row(levels: Sequence[Coded]) -> list[Array]:
    """For each level of a hierarchy, each row's code among all of them; -1 for a blank."""
    found, first = [], 0
    for level in levels:
        codes = np.full(len(level.offsets) - 1, -1)
        codes[np.diff(level.offsets) > 0] = level.codes + np.int64(first)
        found.append(codes)
        first += len(level.names)
    return found


def _takings(levels: Sequence[Coded], amounts: pl.Series | None) -> Array | None:
    if amounts is None:
        return None
    paid = amounts.fill_null(0).to_numpy()
    return np.concatenate(
        [
            np.bincount(
                each.codes, paid if each.sizes is None else paid[each.sizes > 0], len(each.names)
            )
            for each in levels
        ]
    )


def _kin(levels: Sequence[Coded]) -> Array:
    """Pairs of a member and a wider one that it belongs to."""
    pairs = [np.empty((0, 2), np.int64)]
    by_row = _by_row(levels) if len(levels) > 1 else []
    for at, finer in enumerate(by_row):
        for wider in by_row[at + 1 :]:
            both = pl.DataFrame({"finer": finer, "wider": wider}).unique()
            both = both.filter(pl.min_horizontal(pl.all()) >= 0)
            if at:  # the levels may be named in any order, and a brand need not lie in a category
                first, second = sorted(both, key=pl.Series.n_unique, reverse=True)
                both = pl.DataFrame([first, second]).filter(first.is_unique())
            pairs.append(both.to_numpy())
    return np.concatenate(pairs)
