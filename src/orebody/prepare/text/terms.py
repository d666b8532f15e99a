"""From words to terms: stems, stop words, synonyms, misspellings and phrases, and their counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from orebody.core.kernels import Array, kernel, looked_up
from orebody.core.pool import run_each, spans
from orebody.prepare.text import languages
from orebody.prepare.text.words import Words, words_of_documents
from orebody.table.dictionary import dictionary

Cells = Literal["count", "log", "share", "binary", "tfidf"]

_FEWEST_OF_PHRASE, _LEAST_ATTRACTION, _LEAST_EVIDENCE = 3, 0.55, 20.0
_SHORTEST_CORRECTED, _TIMES_COMMONER, _MOST_SPELLINGS = 5, 5, 20_000


@dataclass(frozen=True)
class Rules:
    language: str | None = None
    stem: bool = True
    stop_words: bool = True
    phrases: bool = True
    fix_spelling: bool = False
    min_documents: int = 1
    ignored: Sequence[str] = ()
    synonyms: Sequence[Sequence[str]] = ()  # each goes by its first
    listed: Sequence[str] = ()  # the only terms to keep


class Counts(NamedTuple):
    """Document `d` has `terms[offsets[d]:offsets[d + 1]]`, each so many times."""

    offsets: Array
    terms: Array
    times: Array


@kernel
def _counted(offsets: Array, codes: Array, terms: Array, size: int) -> tuple[Array, ...]:
    """A code's term is -1 if it has none. Returns `Counts`, and each term's tallies."""
    found, times = np.empty((2, offsets[-1] - offsets[0] + 1), np.int32)
    ends, count = np.zeros(len(offsets), np.int64), 0
    tallies = np.zeros((size, 3), np.int64)  # count, documents, 1 more than its latest place
    for document in range(len(offsets) - 1):
        for code in codes[offsets[document] : offsets[document + 1]]:
            term = terms[code]
            if term < 0:
                continue
            own = np.uint32(term)
            is_new = tallies[own, 2] <= ends[document]
            found[count], times[count] = term, 0
            count += is_new
            tallies[own, 2] = count if is_new else tallies[own, 2]
            times[np.uint64(tallies[own, 2] - 1)] += 1
            tallies[own, 0] += 1
            tallies[own, 1] += is_new
        ends[document + 1] = count
    return ends, found[:count], times[:count], tallies


def counted(offsets: Array, codes: Array, terms: Array, size: int) -> tuple[Counts, Array, Array]:
    """With each term's count, and its documents."""
    parts = run_each(
        lambda at: _counted(offsets[at[0] : at[1] + 1], codes, terms, size),
        spans(len(offsets) - 1, 2000),
    )
    sizes = np.concatenate([[0], *(np.diff(part[0]) for part in parts)])
    found = Counts(
        sizes.cumsum(),
        *run_each(lambda at: np.concatenate([part[at] for part in parts]), (1, 2), len(parts) > 1),
    )
    tallies = np.sum([part[3] for part in parts], axis=0)
    return found, tallies[:, 0], tallies[:, 1]


@dataclass(frozen=True, eq=False)
class TermMatrix:
    """Documents by terms, the commonest first."""

    terms: pl.Series
    totals: Array
    documents: Array  # that have each term
    language: str
    rules: Rules
    corrections: pl.DataFrame
    members: dict[str, int]  # the term of each key, and of each phrase's keys with spaces between
    _counts: Counts
    _numbers: Array  # the term of each of the counts' own, or -1

    def __len__(self) -> int:
        return len(self._counts.offsets) - 1

    @cached_property
    def counts(self) -> Any:
        """A SciPy CSR array."""
        from scipy import sparse

        offsets, terms, times = self._counts
        numbers = looked_up(self._numbers, terms.view(np.uint32))
        if numbers.min(initial=0) < 0:
            is_kept = numbers >= 0
            offsets, numbers, times = (
                np.append(0, is_kept.cumsum())[offsets],
                numbers[is_kept],
                times[is_kept],
            )
        kind = np.int32 if offsets[-1] < 2**31 else np.int64
        return sparse.csr_array(
            (times, numbers, offsets.astype(kind)), (len(self), len(self.terms))
        )

    @cached_property
    def idf(self) -> Array:
        return np.asarray(np.log(len(self) / np.maximum(self.documents, 1)))

    def matrix(self, cells: Cells = "count") -> Any:
        """A SciPy CSR array, with a row for each document and a column for each of `terms`."""
        found = self.counts.sorted_indices()
        lengths = np.repeat(found.sum(axis=1), np.diff(found.indptr))
        found.data = {
            "count": lambda: found.data,
            "log": lambda: 1 + np.log(found.data),
            "share": lambda: found.data / lengths,
            "binary": lambda: np.ones_like(found.data),
            "tfidf": lambda: found.data * self.idf[found.indices],
        }[cells]()
        return found

    def find(self, text: str) -> list[int]:
        """The terms that some words are forms of, and the phrases that hold them."""
        (keys,) = _keys_in([text], self.language, self.rules.stem)
        return sorted(
            {term for key, term in self.members.items() if not set(keys).isdisjoint(key.split(" "))}
        )


def _keys_in(texts: Sequence[str], language: str, is_stemmed: bool) -> list[list[str]]:
    words = words_of_documents(pl.Series(texts, dtype=pl.String))
    keys = languages.keys_of(words.spellings, language, is_stemmed).gather(words.codes).to_list()
    return [keys[start:end] for start, end in zip(words.offsets, words.offsets[1:], strict=False)]


class _Builder:
    """Each word starts as a code of its spelling, and each spelling belongs to a term."""

    def __init__(self, words: Words, rules: Rules) -> None:
        self.words, self.rules, self.codes = words, rules, words.codes
        self.language = rules.language or languages.language_of(words)
        spellings, self.corrections = words.spellings, _corrections(words, rules.fix_spelling)
        self.spellings = (
            spellings.replace(*self.corrections[:, :2]) if self.corrections.height else spellings
        )
        keys = dictionary(self._keys_of_spellings())
        self.keys, self.terms = keys.members.to_list(), keys.codes.astype(np.int32)
        is_noise = ~self.spellings.str.contains(r"[\p{L}\p{N}]").to_numpy()
        if rules.stop_words:
            is_noise |= self.spellings.str.contains(r"^(?:[\d.,]+|\p{Ll})$").to_numpy()
            is_noise |= languages.is_stop_word(self.spellings, self.language)
        self.is_noise, self.weights = is_noise, words.counts
        self.names: dict[int, str] = {}  # given by the user

    def _keys_of_spellings(self) -> pl.Series:
        """Only the user's words are trusted to have a missed plural: `gps` is none of `gp`."""
        rules = self.rules
        keys = languages.keys_of(self.spellings, self.language, rules.stem)
        given = [*chain(*rules.synonyms), *rules.listed, *rules.ignored]
        if not (given and rules.stem):
            return keys
        own = set(chain(*_keys_in(given, self.language, True)))
        return keys.replace(languages.missed_plurals(own, self.language))

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {key: at for at, key in enumerate(self.keys)}

    def join(self, places: Array) -> None:
        """Makes one term of the word at each of these places and the word before it."""
        if not len(places):
            return
        is_run = np.append(False, np.diff(places) <= 1)  # of overlapping pairs, every other one
        starts = np.maximum.accumulate(np.where(is_run, 0, np.arange(len(places))))
        places = places[(np.arange(len(places)) - starts) % 2 == 0]
        pairs = self.codes[places - 1].astype(np.int64) << 32 | self.codes[places]
        written, new, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        left, right = written >> 32, written & 0xFFFFFFFF
        terms = []
        for first, second in zip(
            self.terms[left].tolist(), self.terms[right].tolist(), strict=True
        ):
            key = f"{self.keys[first]} {self.keys[second]}"
            if key not in self.numbers:
                self.numbers[key] = len(self.keys)
                self.keys.append(key)
            terms.append(self.numbers[key])
        codes, is_kept = self.codes.copy(), np.ones(len(self.codes), bool)
        codes[places - 1], is_kept[places] = len(self.terms) + new, False
        own = self.words
        offsets = own.offsets - places.searchsorted(own.offsets)
        self.spellings = pl.concat(
            [self.spellings, self.spellings.gather(left) + " " + self.spellings.gather(right)]
        )
        self.codes, self.terms = codes[is_kept], np.append(self.terms, np.array(terms, np.int32))
        self.words = Words(offsets, self.codes, own.follows[is_kept], self.spellings, None)
        self.is_noise, self.weights = (
            np.pad(self.is_noise, (0, len(counts))),
            np.append(self.weights, counts),
        )

    def entries(self, texts: Sequence[str]) -> list[int | None]:
        """The term of each of the user's words or phrases, which are joined wherever they occur."""
        listed = _keys_in(texts, self.language, self.rules.stem) if texts else []
        for length in range(2, max(map(len, listed), default=0) + 1):
            known = self.numbers.get
            wanted = [
                (known(" ".join(each[: length - 1])), known(each[length - 1]))
                for each in listed
                if len(each) >= length
            ]
            pairs = [
                first << 32 | second
                for first, second in wanted
                if first is not None and second is not None
            ]
            places = np.flatnonzero(self.words.follows)
            self.join(places[np.isin(self._pairs(places), pairs)])
        return [self.numbers.get(" ".join(each)) for each in listed]

    def _pairs(self, places: Array) -> Array:
        first, second = (self.terms[self.codes[places - back]] for back in (1, 0))
        return np.asarray(first.astype(np.int64) << 32 | second)

    def find_phrases(self) -> None:
        """Neighbors that come together far more than chance would have it, by normalized pointwise
        mutual information and the likelihood ratio."""
        totals = np.bincount(self.terms, self.words.counts * ~self.is_noise, len(self.keys))
        is_open = (~self.is_noise & (totals[self.terms] >= _FEWEST_OF_PHRASE))[self.codes]
        places = 1 + np.flatnonzero(self.words.follows[1:] & is_open[1:] & is_open[:-1])
        pairs, size = self._pairs(places), max(len(self.codes), 1)
        tally = (
            pl.Series("pair", np.sort(pairs))
            .rle()
            .struct.unnest()
            .filter(pl.col("len") >= _FEWEST_OF_PHRASE)
        )
        counts, distinct = tally["len"].to_numpy().astype(float), tally["value"].to_numpy()
        first, second = distinct >> 32, distinct & 0xFFFFFFFF
        lift = np.log(counts * size / (totals[first] * totals[second]))
        is_phrase = (lift >= _LEAST_ATTRACTION * np.log(size / counts)) & (
            2 * counts * lift >= _LEAST_EVIDENCE
        )
        chosen = pl.Series(distinct[is_phrase & (first != second)])
        self.join(places[pl.Series(pairs).is_in(chosen.implode()).to_numpy()])

    def finished(self) -> TermMatrix:
        rules = self.rules
        synonyms = [self.entries(each) for each in rules.synonyms]
        listed, ignored = self.entries(rules.listed), self.entries(rules.ignored)
        self.is_noise[np.isin(self.terms, [each for each in ignored if each is not None])] = True
        for _ in range(2 * (rules.phrases and not rules.listed)):
            self.find_phrases()
        heads = np.arange(len(self.keys), dtype=np.int32)
        for texts, own in zip(rules.synonyms, synonyms, strict=True):
            if present := [each for each in own if each is not None]:
                heads[present], self.names[present[0]] = present[0], texts[0]
        terms, is_dropped = heads[self.terms], self.is_noise
        if rules.listed:
            wanted = heads[[each for each in listed if each is not None]]
            is_dropped = ~np.isin(terms, wanted)
        terms = np.where(is_dropped, -1, terms).astype(np.int32)
        counts, totals, documents = counted(self.words.offsets, self.codes, terms, len(self.keys))

        # A term is shown as its commonest spelling.
        order = np.argsort(-self.weights * ~is_dropped, kind="stable")
        commonest = np.zeros(len(self.keys), int)
        commonest[heads[self.terms][order[::-1]]] = order[::-1]
        names = languages.unelided(self.spellings.gather(commonest), self.language)
        if self.names:
            names.scatter(sorted(self.names), [self.names[each] for each in sorted(self.names)])
        kept = pl.DataFrame({"term": names, "count": totals}).with_row_index()
        kept = kept.filter(documents >= rules.min_documents).sort(
            "count", "term", descending=[True, False]
        )
        places, numbers = kept["index"].to_numpy(), np.full(len(self.keys), -1, np.int32)
        numbers[places] = np.arange(len(places))
        members = {
            key: term
            for key, term in zip(self.keys, numbers[heads].tolist(), strict=True)
            if term >= 0
        }
        facts = self.language, rules, self.corrections, members
        return TermMatrix(kept["term"], totals[places], documents[places], *facts, counts, numbers)


def _corrections(words: Words, is_asked: bool) -> pl.DataFrame:
    """Rare words that are one slip from a far commoner one."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    found = []
    table = pl.DataFrame(
        {"word": words.spellings, "count": words.counts} if is_asked else None,
        {"word": pl.String, "count": pl.Int64},
    )
    table = table.filter(pl.col("word").str.contains(rf"^\p{{L}}{{{_SHORTEST_CORRECTED},}}$"))
    table = table.sort("count", descending=True, maintain_order=True)
    common, counts = table.filter(pl.col("count") >= _TIMES_COMMONER).head(_MOST_SPELLINGS)
    choices = common.to_list()
    for word, count in table.filter(pl.col("count") <= max(2, len(words) // 1000)).rows():
        near = process.extractOne(word, choices, scorer=OSA.distance, score_cutoff=1)
        if near and near[0][0] == word[0] and counts[near[2]] >= _TIMES_COMMONER * count:
            found.append((word, near[0], count))
    return pl.DataFrame(
        found, {"written": pl.String, "taken_as": pl.String, "count": pl.Int64}, orient="row"
    )


def term_matrix(words: Words, rules: Rules) -> TermMatrix:
    return _Builder(words, rules).finished()
