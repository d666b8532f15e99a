"""A text column as columns that a model can read: whether each row has a term."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.prepare.encoding import PRESENCE, Feature, Term
from orebody.prepare.text import languages
from orebody.prepare.text.terms import counted
from orebody.prepare.text.words import words_of_documents
from orebody.table.dictionary import dictionary
from orebody.table.table import Table

_LEAST_GRAMMAR = 0.15  # of the words of prose


@dataclass(frozen=True, eq=False)
class Index:
    """The rows that have each key. A long number's key is only its length."""

    language: str
    keys: pl.Series
    names: pl.Series
    is_noise: Array
    rows: Any  # a SciPy CSC array

    @classmethod
    def of(cls, texts: pl.Series, language: str | None) -> "Index":
        from scipy import sparse

        words = words_of_documents(texts)
        language, spellings = language or languages.language_of(words), words.spellings
        is_long = spellings.str.contains(r"^\d{5,}$")
        shown = ("a number of " + spellings.str.len_chars().cast(pl.String) + " digits").zip_with(
            is_long, spellings
        )
        keys = dictionary(shown.zip_with(is_long, languages.keys_of(spellings, language, True)))
        size, terms = len(keys.members), keys.codes.astype(np.int32)
        (offsets, found, times), _, _ = counted(words.offsets, words.codes, terms, size)
        commonest, order = np.zeros(size, int), np.argsort(words.counts, kind="stable")
        commonest[terms[order]] = order
        names = languages.unelided(shown.gather(commonest), language)
        is_noise = (
            languages.is_stop_word(names, language) | ~names.str.contains(r"\p{L}.").to_numpy()
        )
        rows = sparse.csr_array((times > 0, found, offsets), (len(texts), size)).tocsc()
        return cls(language, keys.members, names, is_noise, rows)

    @cached_property
    def places(self) -> dict[str, int]:
        return {key: at for at, key in enumerate(self.keys.to_list())}

    @cached_property
    def documents(self) -> Array:
        return np.asarray(np.diff(self.rows.indptr))

    @cached_property
    def lengths(self) -> Array:
        """The root of each row's number of different terms."""
        return np.asarray(np.sqrt(np.maximum(self.rows @ (1.0 - self.is_noise), 1)))

    def presence(self, features: list[Feature]) -> Any:
        return self.rows[:, [self.places[each.term.key] for each in features if each.term]]

    def column(self, term: Term) -> Array:
        has = np.zeros(self.rows.shape[0], np.uint8)
        if (at := self.places.get(term.key)) is not None:
            has[self.rows.indices[self.rows.indptr[at] : self.rows.indptr[at + 1]]] = 1
        if term.weight is None:
            return has
        return np.asarray(has * term.weight / self.lengths)


_indexes: WeakKeyDictionary[Table, dict[tuple[str, str | None], Index]] = WeakKeyDictionary()


def index_of(table: Table, name: str, language: str | None = None) -> Index:
    known, values = _indexes.setdefault(table, {}), table.use(name)
    if (values.name, language) not in known:
        known[values.name, language] = found = Index.of(values, language)
        known[values.name, found.language] = found
    return known[values.name, language]


def term_features(table: Table, name: str, most: int, is_weighed: bool = False) -> list[Feature]:
    """For the commonest terms. Weighed ones are for distances, and so leave out stop words."""
    index, rows = index_of(table, name), table.frame.height
    is_open = (index.documents >= 2) & (index.documents < rows)
    if is_weighed:
        is_open &= ~index.is_noise & (index.documents <= max(0.6 * rows, 2))
    order = np.argsort(-index.documents * is_open, kind="stable")
    features = []
    for at in order[: min(most, is_open.sum())].tolist():
        weight = float(np.log(rows / index.documents[at])) if is_weighed else None
        term = Term(name, index.keys[at], index.names[at], index.language, weight)
        title = f"{name} “{term.word}”"
        features.append(
            Feature(title, "number", term=term)
            if is_weighed
            else Feature(title, "category", PRESENCE, is_declared=True, term=term)
        )
    return features


def is_prose(values: pl.Series) -> bool:
    """Whether cells hold sentences, and not lists or names, whatever commas they have."""
    if values.dtype != pl.String or (head := values.head(500).drop_nulls()).is_empty():
        return False
    parts = head.str.extract_all(r"[^,;|\n]+").explode().str.strip_chars()
    if parts.str.count_matches(" ", literal=True).sum() < 2 * len(parts):
        return False
    words = words_of_documents(head)
    return languages.grammar_share(words, languages.language_of(words)) >= _LEAST_GRAMMAR


def is_text(table: Table, name: str, is_chosen: bool) -> bool:
    """Short or repeating sentences pass for labels, unless the user has `chosen` their column."""
    values = table.frame[name]
    if table.kind(name) == "text":
        return values.dtype == pl.String
    return is_chosen and not table.about(name).kind and values.n_unique() > 20 and is_prose(values)
