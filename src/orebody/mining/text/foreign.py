"""Which documents are not in English, and so cannot be given a sentiment."""

import numpy as np
import polars as pl
import stop_words

from orebody.core.kernels import Array
from orebody.mining.text.valence import known_words
from orebody.prepare.text import languages
from orebody.prepare.text.words import Words, words_of_documents

# Capitalized words after the first of a text, with particles between: "La Casa de la Abuela".
_NAME = r" \p{Lu}[\p{L}'’]+(?: (?:\p{Ll}{1,3}[ '’]){0,2}\p{Lu}[\p{L}'’]+)+"


def language_without_names(texts: pl.Series, words: Words) -> str:
    """In a few short texts, one name can outweigh all the grammar."""
    language = languages.language_of(words)
    return language if language == languages.ENGLISH else languages.language_of(_unnamed(texts))


def _unnamed(texts: pl.Series) -> Words:
    return words_of_documents(texts.str.replace_all(_NAME, " "))


def foreign_documents(texts: pl.Series, words: Words, language: str) -> Array:
    """A foreign name does not make the English around it foreign."""
    is_foreign = _look_foreign(words, language)
    places = np.flatnonzero(is_foreign)
    places = places[texts.gather(places).str.contains(_NAME).to_numpy()]
    if len(places):
        rest = _unnamed(texts.gather(places))
        english, others = _grammar(rest)
        english += _tally(rest, rest.spellings.is_in(known_words()).to_numpy())
        is_foreign[places] = (english <= others) | _look_foreign(rest, languages.ENGLISH)
    return is_foreign


def _look_foreign(words: Words, language: str) -> Array:
    """Those in another script, or with more of another language's grammar than of English's."""
    (english, others), lengths = _grammar(words), np.diff(words.offsets)
    is_foreign = 2 * _tally(words, ~languages.is_latin(words.spellings)) > lengths
    if language != languages.ENGLISH:
        return np.asarray(is_foreign | (english <= 2 * others + 1))
    return np.asarray(
        is_foreign | ((others >= np.maximum(2, lengths / 4)) & (others > 2 * english))
    )


def _grammar(words: Words) -> tuple[Array, Array]:
    """Each document's stop words in English, and in the other language that has most."""
    spellings, others = words.spellings, np.zeros(len(words), int)
    is_english = languages.is_stop_word(spellings, languages.ENGLISH)
    is_telling = ~is_english & (spellings.str.len_chars() > 1).to_numpy()
    usual = [
        *known_words(),
        *(each for each in stop_words.get_stop_words("english") if len(each) > 3),
    ]
    is_telling &= ~spellings.is_in(usual).to_numpy()
    for name in stop_words.AVAILABLE_LANGUAGES:
        if (own := is_telling & languages.is_stop_word(spellings, name)).any():
            others = np.maximum(others, _tally(words, own))
    return _tally(words, is_english), others


def _tally(words: Words, is_counted: Array) -> Array:
    running = np.append(0, is_counted[words.codes].cumsum())
    return np.diff(running[words.offsets])
