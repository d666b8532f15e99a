"""Cutting documents into words, in any script.

A word is a run of letters, marks and digits. An apostrophe inside it stays, and so does a point or
a comma between digits. Scripts that leave no spaces, such as Chinese and Thai, give every pair of
neighboring characters. A currency sign or an emoji is a word alone.
"""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from orebody.core.errors import LimitError
from orebody.core.interning import Bytes, interned
from orebody.core.kernels import Array, helper, kernel, looked_up
from orebody.core.pool import run_each
from orebody.core.progress import step
from orebody.table.dictionary import dictionary

LONGEST_DOCUMENT = 1 << 30  # bytes

_LETTER, _DIGIT, _MARK, _APOSTROPHE, _POINT, _UNSPACED, _SYMBOL, _SPACE, _STOP = range(9)
_UNSPACED_SCRIPTS = (
    "CJK",
    "HIRAGANA",
    "KATAKANA",
    "HALFWIDTH KATAKANA",
    "IDEOGRAPHIC",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
)
_INVISIBLE = "[\u00ad\u200d\u2060\ufe0e\ufe0f]"
_CHUNK_BYTES = 8 << 20


def _class_of(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] == "M" or character in "\u00ad\u200c\u200d\u2060":
        return _MARK
    if category[0] == "L" or category in ("Nd", "Nl"):
        is_unspaced = unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)
        return _DIGIT if category == "Nd" else _UNSPACED if is_unspaced else _LETTER
    if category == "Sc" or (category == "So" and character >= "\u2600" and character != "\ufffd"):
        return _SYMBOL
    joiners = {"'": _APOSTROPHE, "’": _APOSTROPHE, ".": _POINT, ",": _POINT, "-": _SPACE}
    return joiners.get(character, _SPACE if character.isspace() else _STOP)


_ASCII = np.array([_class_of(chr(each)) for each in range(128)], np.uint8)


@helper
def _decoded(text: Array, at: int) -> tuple[int, int]:
    """The code point that starts here, and its length."""
    lead = np.int64(text[at])
    if lead < 0x80:
        return lead, 1  # type: ignore[return-value]
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> size)
    for more in range(1, size):
        point = point << 6 | (text[at + more] & 0x3F)
    return point, size  # type: ignore[return-value]


@kernel
def _code_points(text: Array) -> Array:
    is_seen = np.zeros(0x110000, np.bool_)
    for at in range(len(text)):
        if text[at] >= 0xC0:
            is_seen[_decoded(text, at)[0]] = True
    return np.flatnonzero(is_seen)


@helper
def _end_of_word(text: Array, at: int, end: int, classes: Array) -> int:
    last = _LETTER
    while True:
        while at < end and text[np.uint64(at)] < 0x80 and classes[text[np.uint64(at)]] <= _DIGIT:
            last = classes[text[np.uint64(at)]]
            at += 1
        if at == end or text[at] == 0x20:
            return at
        point, size = _decoded(text, at)
        own = classes[point]
        if own > _MARK:
            following = classes[_decoded(text, at + size)[0]] if at + size < end else _STOP
            wanted = _LETTER if own == _APOSTROPHE else _DIGIT
            if own > _POINT or following != wanted or last != wanted:
                return at
        last = own if own <= _DIGIT else last
        at += size


@helper
def _end_of_character(text: Array, at: int, end: int, classes: Array) -> int:
    at += _decoded(text, at)[1]
    while at < end and classes[_decoded(text, at)[0]] == _MARK:
        at += _decoded(text, at)[1]
    return at


@kernel
def _spans(text: Array, bounds: Array, classes: Array, spans: Array, follows: Array) -> Array:
    """Fills in each word's span, and whether only a space parts it from the last. Returns where
    each document's words start. ASCII letters become lower case."""
    for at in range(len(text)):
        text[at] |= np.uint8(32) * np.uint8(np.uint8(text[at] - np.uint8(65)) < np.uint8(26))
    offsets, count = np.zeros(len(bounds), np.int64), 0
    for document in range(len(bounds) - 1):
        at, end, is_joined, paired = bounds[document], bounds[document + 1], False, -1
        while at < end:
            if text[np.uint64(at)] == 0x20:
                at += 1
                continue
            point, size = _decoded(text, at)
            own, stop, onward = classes[point], at + size, at + size
            if own <= _DIGIT:
                stop = onward = _end_of_word(text, at, end, classes)
            elif own == _UNSPACED:
                stop = onward = _end_of_character(text, at, end, classes)
                if stop < end and classes[_decoded(text, stop)[0]] == _UNSPACED:
                    stop, paired = _end_of_character(text, stop, end, classes), onward
                elif paired == at:  # it closed the last pair
                    own = _STOP
            if own <= _DIGIT or own in (_UNSPACED, _SYMBOL):
                spans[count, 0], spans[count, 1] = at, stop
                follows[count] = is_joined and own <= _DIGIT
                count += 1
            is_joined, at = own <= _DIGIT or (is_joined and own == _SPACE), onward
        offsets[document + 1] = count
    return offsets


@dataclass(frozen=True, eq=False)
class Words:
    """Document `d` has the words `codes[offsets[d]:offsets[d + 1]]`."""

    offsets: Array
    codes: Array
    follows: Array  # beside `codes`: no punctuation comes before it
    spellings: pl.Series  # by code: in lower case and composed
    spans: Array | None  # beside `codes`, if asked for: its bytes in the document

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def counts(self) -> Array:
        return _tallied(self.codes, len(self.spellings))

    @cached_property
    def commonest(self) -> Array:
        """Enough codes to tell the language by."""
        return np.argsort(-self.counts, kind="stable")[:2000]

    @cached_property
    def owners(self) -> Array:
        """The document of each word."""
        return np.repeat(np.arange(len(self), dtype=np.uint32), np.diff(self.offsets))


@kernel
def _tallied(codes: Array, size: int) -> Array:
    counts = np.zeros(size, np.int64)
    for code in codes:
        counts[code] += 1
    return counts


def words_of_documents(documents: pl.Series, with_spans: bool = False) -> Words:
    documents = documents.cast(pl.String).fill_null("")
    sizes = documents.str.len_bytes().to_numpy().astype(np.int64)
    if sizes.max(initial=0) > LONGEST_DOCUMENT:
        raise LimitError("A document has over 1 GB of text. Split it.")
    ends = np.append(0, sizes.cumsum())
    cuts = np.unique([0, *ends.searchsorted(np.arange(0, ends[-1], _CHUNK_BYTES)), len(sizes)])

    def cut_up(part: tuple[int, int]) -> Words:
        bounds = ends[part[0] : part[1] + 1] - ends[part[0]]
        packed = documents[part[0] : part[1]].to_arrow(compat_level=pl.CompatLevel.oldest())
        content = Bytes.of(np.frombuffer(packed.buffers()[2] or b"", np.uint8)[: bounds[-1]])
        classes, text = _ASCII, content.single
        if text.max() >= 0x80:
            points = _code_points(text)
            classes = np.pad(_ASCII, (0, points[-1]))
            classes[points] = [_class_of(chr(each)) for each in points.tolist()]
        spans, follows = np.empty((len(text), 2), np.uint32), np.empty(len(text), bool)
        offsets = _spans(text, bounds, classes, spans, follows)
        codes, texts = interned(content, spans := spans[: offsets[-1]])
        own = spans - bounds[:-1].repeat(np.diff(offsets))[:, None] if with_spans else None
        progress.advance()
        return Words(offsets, codes, follows[: offsets[-1]], texts, own)

    with step("Finding the words", len(cuts) - 1) as progress:
        parts = run_each(cut_up, list(pairwise(cuts.tolist())) or [(0, 0)])
    return _joined(parts)


def _joined(parts: list[Words]) -> Words:
    written = dictionary(pl.concat(part.spellings for part in parts))
    spellings, new = written.members, written.codes.astype(np.uint32)
    if (spellings.str.len_bytes() != spellings.str.len_chars()).any():
        tidy = spellings.str.replace_all(_INVISIBLE, "").str.normalize("NFKC").str.to_lowercase()
        merged = dictionary(tidy.str.replace_all("’", "'").str.replace_all("i\u0307", "i"))
        spellings, new = merged.members, merged.codes.astype(np.uint32)[new]
    starts = np.cumsum([0, *(len(part.codes) for part in parts)])
    firsts = np.cumsum([0, *(len(part.spellings) for part in parts)])
    codes = np.empty(starts[-1], np.uint32)

    def renumber(at: int) -> None:
        looked_up(new[firsts[at] :], parts[at].codes, codes[starts[at] :])

    run_each(renumber, range(len(parts)))
    offsets = [part.offsets[1:] + start for part, start in zip(parts, starts, strict=False)]
    spans = [part.spans for part in parts if part.spans is not None]
    follows = np.concatenate([part.follows for part in parts])
    return Words(
        np.concatenate([[0], *offsets]),
        codes,
        follows,
        spellings,
        np.concatenate(spans) if spans else None,
    )
