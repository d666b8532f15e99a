"""How warm or cold English text is, by VADER (Hutto and Gilbert, 2014), and by which words."""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer, SentiText, normalize

from orebody.core.progress import step

# VADER's time grows with the square of the words, so a long text is read a piece at a time.
_MOST_WORDS = 80
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")

# VADER parts words only at spaces, and knows only ASCII marks. An address stays one word.
_PLAIN_MARKS = str.maketrans(
    {"’": "'", "‘": "'", "“": '"', "”": '"', "…": "...", "—": " ", "–": " "}
)
_ADDRESS = re.compile(r"://|www\.|\w@\w|\w\.(?:com|org|net|co\.\w\w)\b", re.IGNORECASE)
_JOINING_MARKS = re.compile(r"""(?<=\w)(?:[.,;:!?/&+*()"]++|--++)(?=[^\W\d_]{2}|[Ia]\b)""")
# VADER reads an emoji's name, which for these says nothing or the opposite. Each counts as a word.
_EMOJI_BY_WORD = {
    "love": "😍🤩",
    "good": "👍👏🙌💯✅⭐😋",
    "bad": "👎❌💩",
    "angry": "😡🤬😤😾",
    "disgusting": "🤢🤮",
    "annoyed": "😒🙄🤦😣😖",
    "sad": "💔😔😥",
    "": "🔥🤓😲",  # used both ways
}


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


def _spaced(text: str) -> str:
    text = text.translate(_PLAIN_MARKS)
    if not _JOINING_MARKS.search(text):
        return text
    return " ".join(
        each if _ADDRESS.search(each) else _JOINING_MARKS.sub(r"\g<0> ", each)
        for each in text.split()
    )


@cache
def _valence_of_emoji(emoji: str) -> float:
    analyzer = _analyzer()
    words = (word for word, own in _EMOJI_BY_WORD.items() if emoji in own)
    return float(analyzer.polarity_scores(next(words, analyzer.emojis[emoji]))["total"])


def _reading(text: str) -> Reading:
    """Emoji are scored apart, or the "not" of "not good 👎" would turn the thumb round too."""
    analyzer, told = _analyzer(), []
    if not text.isascii():
        emojis = [each for each in text if each in analyzer.emojis]
        told = [(each, value) for each in emojis if (value := _valence_of_emoji(each))]
        text = text.translate(dict.fromkeys(map(ord, [*emojis, "\ufe0f", "\u200d"]), " "))
    parts = list(map(analyzer.polarity_scores, _pieces(_spaced(text))))
    total = sum(each["total"] for each in parts) + sum(value for _, value in told)
    words = [pair for each in parts for pair in each["words"]]
    return Reading(round(normalize(total), 4), words + told)


def readings(texts: list[str]) -> list[Reading]:
    found = []
    with step("Reading the sentiment", len(texts)) as progress:
        for text in texts:
            found.append(_reading(text))
            progress.advance()
    return found


def known_words() -> list[str]:
    return list(_analyzer().lexicon)
