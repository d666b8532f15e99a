"""Documents ranked against a query, and a word in its contexts."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from orebody.core.errors import InputError
from orebody.core.words import quoted
from orebody.mining.text.corpus import Corpus
from orebody.mining.text.themes import themes_of
from orebody.prepare.text import languages
from orebody.prepare.text.terms import TermMatrix, term_matrix
from orebody.prepare.text.words import words_of_documents

MOST_MATCHES, MOST_CONTEXTS = 1000, 5000

_SATURATION, _LENGTH_SHARE = 1.2, 0.75  # BM25's k1 and b
_WINDOW, _FEWEST_FOR_SENSES, _MOST_SENSES = 8, 6, 4


def ranked(corpus: Corpus, found: TermMatrix, query: str) -> pl.DataFrame:
    """By Okapi BM25, over single words however rare."""
    plain = replace(found.rules, language=found.language, phrases=False, min_documents=1)
    own = term_matrix(corpus.words, plain)
    terms, lengths = own.find(query), own.counts.sum(axis=1)
    cells, held = own.counts[:, terms].tocoo(), own.documents[terms]
    rarity = np.log(1 + (len(own) - held + 0.5) / (held + 0.5))
    damping = _SATURATION * (
        1 - _LENGTH_SHARE + _LENGTH_SHARE * lengths[cells.row] / lengths.mean()
    )
    parts = rarity[cells.col] * cells.data * (_SATURATION + 1) / (cells.data + damping)
    scores = np.bincount(cells.row, parts, len(own))
    order = np.argsort(-scores.round(9), kind="stable")[
        : min(np.count_nonzero(scores), MOST_MATCHES)
    ]
    return pl.DataFrame(
        [corpus.names(order), pl.Series("score", scores[order], pl.Float64), corpus.excerpts(order)]
    )


def contexts(corpus: Corpus, found: TermMatrix, word: str, seed: int) -> pl.DataFrame:
    """Each use of a word or phrase, with a `sense`: the topic of the words around it."""
    language, is_stemmed = found.language, found.rules.stem
    asked, whole = words_of_documents(pl.Series([word])), corpus.words
    wanted = languages.keys_of(asked.spellings, language, is_stemmed).gather(asked.codes).to_list()
    keys = languages.keys_of(whole.spellings, language, is_stemmed)
    is_use = np.full(max(len(whole.codes) - len(wanted) + 1, 0), bool(wanted))[: len(whole.codes)]
    for at, key in enumerate(wanted):
        part = slice(at, at + len(is_use))
        is_use &= (keys == key).to_numpy()[whole.codes[part]]
        is_use &= whole.owners[part] == whole.owners[: len(is_use)]
    if not len(places := np.flatnonzero(is_use)[:MOST_CONTEXTS]):
        raise InputError(f"No document has {quoted(word)}.")
    documents, owners = np.unique(whole.owners[places], return_inverse=True)
    texts = corpus.texts.gather(documents)
    own, raw = words_of_documents(texts, with_spans=True), [each.encode() for each in texts]
    assert own.spans is not None
    rows = []
    for owner, place in zip(
        owners.tolist(), places - whole.offsets[documents[owners]], strict=True
    ):
        spans, last = (
            own.spans[own.offsets[owner] : own.offsets[owner + 1]],
            place + len(wanted) - 1,
        )
        cuts = (
            spans[max(place - _WINDOW, 0), 0],
            spans[place, 0],
            spans[last, 1],
            spans[: last + _WINDOW + 1][-1, 1],
        )
        rows.append(
            [" ".join(raw[owner][start:end].decode().split()) for start, end in pairwise(cuts)]
        )
    table = pl.DataFrame(rows, ["before", "word", "after"], orient="row")
    around = words_of_documents(table["before"] + " . " + table["after"])
    near = term_matrix(
        around,
        replace(
            found.rules,
            language=language,
            stop_words=True,
            min_documents=1,
            listed=(),
            ignored=[word],
        ),
    )
    senses = pl.Series([None] * len(rows), dtype=pl.String)
    if (
        len(rows) >= _FEWEST_FOR_SENSES
        and ((near.documents > 1) & (near.documents <= 0.6 * len(rows))).sum() > 1
    ):
        themes = themes_of(near, None, seed, _MOST_SENSES)
        senses = pl.Series([*themes.names, None]).gather(themes.main)
    table = table.insert_column(0, corpus.names(documents[owners])).with_columns(sense=senses)
    return table.sort("sense", nulls_last=True, maintain_order=True)
