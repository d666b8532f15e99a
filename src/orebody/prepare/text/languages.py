"""A corpus's language, with its stop words and its stemmer."""

import re
from functools import cache

import numpy as np
import polars as pl
import Stemmer
import stop_words

from orebody.core.kernels import Array
from orebody.core.names import resolve
from orebody.prepare.text.words import Words

ENGLISH, UNKNOWN = "english", "none"
NAMES = sorted(
    {*stop_words.AVAILABLE_LANGUAGES, *Stemmer.algorithms()}
    - {"porter", "dutch_porter", "earlymodernenglish"}
)

# Only words of grammar. The published English lists also drop "best", "buy" and "computer".
_ENGLISH = """
a about above after again against all also am among an and another any are as at be because been
before being below between both but by can cannot could did do does doing down during each either
else even ever every few for from further had has have having he her here hers herself him himself
his how however i if in into is it its itself just may me might more most much must my myself
neither no nor not now of off on once only onto or other our ours ourselves out over own per same
shall she should since so some still such than that the their theirs them themselves then there
these they this those though through to too under until up upon us very via was we were what when
where whether which while who whom whose why will with within without would yet you your yours
yourself yourselves aren't can't couldn't didn't doesn't don't hadn't hasn't haven't he'd he'll he's
here's i'd i'll i'm i've isn't it'll it's let's she'd she'll she's shouldn't that's there's they'd
they'll they're they've wasn't we'd we'll we're we've weren't what's who's won't wouldn't you'd
you'll you're you've cant didnt doesnt dont im ive wont
"""
_TELLING = 0.12  # of the words
_NOT_LATIN = r"[\p{L}&&\P{Latin}]"
_HIDES_PLURAL = re.compile(r"[^aeiouy]+[^s]|.+u")
_ELISION = r"^(?:[cdjlmnst]|(?:jus|lors|puis|quoi)?qu|un|all|dall|dell|nell|sull|quell|quest)'"


def named(language: str) -> str:
    return resolve(language, [*NAMES, UNKNOWN], "language", "Orebody")


@cache
def stop_words_of(language: str) -> pl.Series:
    listed = (
        stop_words.get_stop_words(language) if language in stop_words.AVAILABLE_LANGUAGES else []
    )
    words = pl.Series(_ENGLISH.split() if language == ENGLISH else listed, dtype=pl.String)
    return words.str.normalize("NFKC").str.to_lowercase().unique()


def is_stop_word(spellings: pl.Series, language: str) -> Array:
    return unelided(spellings, language).is_in(stop_words_of(language).implode()).to_numpy()


def is_latin(spellings: pl.Series) -> Array:
    return ~spellings.str.contains(_NOT_LATIN).to_numpy()


def unelided(spellings: pl.Series, language: str) -> pl.Series:
    """`l'eau` is `eau`."""
    return (
        spellings.str.replace(_ELISION, "")
        if language in ("french", "italian", "catalan")
        else spellings
    )


def keys_of(spellings: pl.Series, language: str, is_stemmed: bool) -> pl.Series:
    """What the forms of one word share."""
    words = unelided(spellings, language)
    if is_stemmed and language in Stemmer.algorithms():
        words = pl.Series(Stemmer.Stemmer(language, 0).stemWords(words.to_list()), dtype=pl.String)
    return words.str.replace_many(["ß", "ς"], ["ss", "σ"])  # where folding goes beyond lower case


def missed_plurals(keys: set[str], language: str) -> dict[str, str]:
    """The key of each plural that the stemmer leaves whole, such as `tvs` and `menus`."""
    missed = (key for key in keys if language == ENGLISH and _HIDES_PLURAL.fullmatch(key))
    return {f"{key}s": key for key in missed if f"{key}s" not in keys}


def grammar_share(words: Words, language: str) -> float:
    common = words.commonest
    spellings = words.spellings.gather(common)
    weights = words.counts[common] * np.where(spellings.str.len_bytes().to_numpy() > 1, 1, 0.3)
    return float(weights @ is_stop_word(spellings, language)) / max(len(words.codes), 1)


def language_of(words: Words) -> str:
    """The one whose stop words are commonest. Latin letters that show none count as English."""
    english = grammar_share(words, ENGLISH)
    if english < 0.3:
        shares = {name: grammar_share(words, name) for name in stop_words.AVAILABLE_LANGUAGES}
        best = max(sorted(shares), key=shares.__getitem__)
        if shares[best] > max(_TELLING, 1.5 * english, 1.5 / max(len(words.codes), 1)):
            return str(best)
    return (
        ENGLISH if 2 * (words.counts @ is_latin(words.spellings)) >= len(words.codes) else UNKNOWN
    )
