"""How warm or cold English text is, by VADER (Hutto and Gilbert, 2014), and by which words."""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import stop_words
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer, SentiText, normalize

from orebody.core.kernels import Array
from orebody.core.progress import step
from orebody.prepare.text import languages
from orebody.prepare.text.words import Words

# VADER's time grows with the square of the words, so a long text is read a piece at a time.
_MOST_WORDS = 80
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


class Reading(NamedTuple):
    score: float
    words: list[tuple[str, float]]  # a negated one starts with "not"


class _Analyzer(SentimentIntensityAnalyzer):  # type: ignore[misc]
    """It keeps what each word added, which VADER itself only sums."""

    def score_valence(self, sentiments: list[float], text: str) -> dict[str, Any]:
        words = (each.lower() for each in SentiText(text).words_and_emoticons)
        told = [
            (f"not {word}" if value * self.lexicon.get(word, value) < 0 else word, value)
            for word, value in zip(words, sentiments, strict=False)
            if value
        ]
        total = sum(sentiments)
        return {"total": total + np.sign(total) * self._punctuation_emphasis(text), "words": told}


@cache
def _analyzer() -> _Analyzer:
    return _Analyzer()


def _pieces(text: str) -> list[str]:
    if text.count(" ") < _MOST_WORDS and len(text) < 10 * _MOST_WORDS:
        return [text]
    sentences = (re.findall(r"\S{1,40}", each) for each in _SENTENCE_END.split(text))
    return [
        " ".join(words[at : at + _MOST_WORDS])
        for words in sentences
        for at in range(0, len(words), _MOST_WORDS)
    ]


def readings(texts: list[str]) -> list[Reading]:
    analyzer = _analyzer()
    found = []
    with step("Reading the sentiment", len(texts)) as progress:
        for text in texts:
            parts = list(map(analyzer.polarity_scores, _pieces(text.replace("’", "'"))))
            score = normalize(sum(each["total"] for each in parts))
            found.append(
                Reading(round(score, 4), [pair for each in parts for pair in each["words"]])
            )
            progress.advance()
    return found


def foreign_documents(words: Words, language: str) -> Array:
    """Those in another script, or with more of another language's grammar than of English's."""

    def tally(is_counted: Array) -> Array:
        running = np.append(0, is_counted[words.codes].cumsum())
        return np.diff(running[words.offsets])

    spellings, lengths = words.spellings, np.diff(words.offsets)
    is_english = languages.is_stop_word(spellings, languages.ENGLISH)
    english, others = tally(is_english), np.zeros(len(words), int)
    is_telling = ~is_english & (spellings.str.len_chars() > 1).to_numpy()
    usual = [
        *_analyzer().lexicon,
        *(each for each in stop_words.get_stop_words("english") if len(each) > 3),
    ]
    is_telling &= ~spellings.is_in(usual).to_numpy()
    for name in stop_words.AVAILABLE_LANGUAGES:
        if (own := is_telling & languages.is_stop_word(spellings, name)).any():
            others = np.maximum(others, tally(own))
    is_foreign = 2 * tally(~languages.is_latin(spellings)) > lengths
    if language != languages.ENGLISH:
        return np.asarray(is_foreign | (english <= 2 * others + 1))
    return np.asarray(
        is_foreign | ((others >= np.maximum(2, lengths / 4)) & (others > 2 * english))
    )
