"""The items in each row of a table, as codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.words import label, quoted
from orebody.prepare.cut_points import bin_labels, even_cuts
from orebody.table.cells.spellings import merge_note
from orebody.table.dictionary import dictionary
from orebody.table.formats.baskets import tidy_lists
from orebody.table.table import Table
from orebody.table.values import texts

LIST_SEPARATORS = (";", "|", ",", "\n", " -> ", " > ", "→")

_YES = {"1", "t", "true", "y", "yes", "x", "✓"}
_NO = {"0", "f", "false", "n", "no", "-", "?"}


@dataclass(frozen=True, eq=False)
class Coded:
    codes: Array  # row after row
    names: pl.Series  # by code; some may be in no row
    sizes: Array | None = None  # of the rows, unless each has one item
    notes: Sequence[str] = ()

    @cached_property
    def offsets(self) -> Array:
        return np.arange(len(self.codes) + 1) if self.sizes is None else offsets_of(self.sizes)

    def starts_of(self, rows: Array) -> Array:
        return rows if self.sizes is None else self.offsets[rows]

    def joined(self, other: "Coded") -> "Coded":
        """With the other's items after each row's own, and its codes after all of these."""
        sizes = np.diff(other.offsets)
        places = np.repeat(self.offsets[1:], sizes)
        return Coded(
            np.insert(self.codes, places, other.codes + np.uint32(len(self.names))),
            pl.concat([texts(self.names), other.names]),
            np.diff(self.offsets) + sizes,
            self.notes,
        )


def offsets_of(sizes: Array) -> Array:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def from_cells(items: pl.Series, sizes: Array | None = None, notes: Sequence[str] = ()) -> Coded:
    if items.is_empty() or items.dtype.is_nested():
        raise InputError(f"Column {quoted(items.name)} has no single items in any of its rows.")
    if items.dtype.is_integer():
        numbers = items.to_numpy()
        if numbers.min() >= 0 and (highest := int(numbers.max())) < len(numbers):
            # Small item numbers serve as their own codes.
            codes = numbers.view(np.uint32) if numbers.itemsize == 4 else numbers.astype(np.uint32)
            return Coded(codes, pl.int_range(highest + 1, eager=True).cast(items.dtype), sizes)
    found = dictionary(items)
    return Coded(found.codes.astype(np.uint32, copy=False), found.members, sizes, notes)


def from_lists(lists: pl.Series) -> Coded:
    """Of real lists, or of text such as `tea; jam`."""
    notes = []
    if not isinstance(lists.dtype, pl.List):
        if is_prose(lists):
            return from_text(lists)
        text = _unbracketed(texts(lists))
        separator = max(
            LIST_SEPARATORS, key=lambda mark: text.str.contains(mark, literal=True).sum()
        )
        lists, merges = tidy_lists(text.str.split(separator))
        notes = [merge_note(lists.name, merges)] if merges else []
    flat = lists.explode(empty_as_null=False)
    if flat.has_nulls():
        lists, flat = lists.list.drop_nulls(), flat.drop_nulls()
    return from_cells(flat, lists.list.len().to_numpy().astype(np.int64), notes)


def is_prose(cells: pl.Series) -> bool:
    if cells.dtype != pl.String or not cells.head(200).str.contains(" [^,;|]+ ").any():
        return False
    from orebody.prepare.text import features

    return features.is_prose(cells)


def from_text(cells: pl.Series) -> Coded:
    """Each term is an item."""
    from orebody.prepare.text.terms import Rules, term_matrix
    from orebody.prepare.text.words import words_of_documents

    found = term_matrix(words_of_documents(cells), Rules())
    note = f"{cells.name} is free text, so its terms are the items."
    return Coded(
        found.counts.indices.astype(np.uint32),
        found.terms,
        np.diff(found.counts.indptr).astype(np.int64),
        [note],
    )


def _unbracketed(text: pl.Series) -> pl.Series:
    """`['tea', 'jam']`, as pandas writes a list, becomes a line an item."""
    if not text.str.contains(r"^\s*\[.*\]\s*$").all():
        return text
    inner = text.str.strip_chars().str.slice(1).str.head(-1)
    items = inner.str.extract_all(r"""'[^']*'|"[^"]*"|[^,\s'"][^,]*""")
    bare = items.list.eval(pl.element().str.replace(r"""^['"](.*)['"]$""", "$1"))
    return bare.list.join("\n") + "\n"


def marks(values: pl.Series, is_certain: bool) -> Array | None:
    """The rows that hold the item that this column stands for, if it stands for one."""
    if values.dtype == pl.Boolean or not values.count():
        return values.cast(pl.Boolean).fill_null(False).to_numpy()
    if values.dtype.is_numeric():
        held = (values > 0).fill_null(False).to_numpy()
        is_sparse = held.mean() <= 0.5 and (values < 0).sum() * 4 <= len(values)  # a few returns
        is_binary = values.cast(float).is_in([-1.0, 0.0, 1.0]).all()
        return held if is_certain or is_sparse or is_binary else None
    if values.dtype.is_nested() or values.n_unique() > len(_YES):
        return None
    said = texts(values).str.strip_chars().str.to_lowercase()
    words, yes = set(said.unique().drop_nulls()), {*_YES, values.name.lower()}
    # Beside blanks, a no is an answer of its own, as in a survey.
    is_answer = bool(words & _NO) and values.has_nulls() and not is_certain
    return (
        said.is_in(yes).fill_null(False).to_numpy()
        if words <= yes | _NO and not is_answer
        else None
    )


def from_marks(columns: dict[str, Array]) -> Coded:
    held = np.column_stack(list(columns.values()))
    return Coded(np.nonzero(held)[1].astype(np.uint32), pl.Series(list(columns)), held.sum(axis=1))


def from_attributes(table: Table, columns: Sequence[str], bins: int | None) -> Coded:
    """An item `column=value` for each cell that is filled. With `bins`, numbers are binned."""
    names: list[str] = []
    codes = np.empty((table.frame.height, len(columns)), np.int32)
    for at, name in enumerate(columns):
        members, own = _members(table, name, bins)
        codes[:, at] = np.where(own < len(members), own.astype(np.int32) + len(names), -1)
        names += (f"{name}={member}" for member in members)
    filled = codes >= 0
    return Coded(
        codes[filled].view(np.uint32), pl.Series(names, dtype=pl.String), filled.sum(axis=1)
    )


def _members(table: Table, name: str, bins: int | None) -> tuple[list[str], Array]:
    values = table.use(name)
    if values.dtype.is_nested():
        raise InputError(f"Column {quoted(name)} holds lists, not one value a row.")
    if bins and table.kind(name) == "number" and values.drop_nulls().n_unique() > bins + 2:
        numbers = values.cast(pl.Float64).to_numpy()
        cuts = even_cuts(numbers[np.isfinite(numbers)], bins)
        places = np.searchsorted(cuts, numbers, side="right")
        return bin_labels(cuts), np.where(np.isnan(numbers), len(cuts) + 1, places)
    found = table.dictionary(name)
    return list(map(label, found.members.to_list())), found.codes
