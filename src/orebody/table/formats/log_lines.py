"""Cutting the lines of an Apache or nginx access log into their fields.

[host] client - user [02/Mar/2025:10:00:00 +0100] "request" status bytes ["referrer" "agent"]
and then, from behind a proxy, ["forwarded"]
"""

from typing import NamedTuple

import numpy as np

from orebody.core.interning import PADDING, Bytes
from orebody.core.kernels import Array, helper, kernel

FIELDS = ("client", "method", "path", "query", "referrer", "agent", "forwarded", "site")

_SPACE, _QUOTE, _BACKSLASH, _LINE_END, _DASH, _OPEN, _COMMA = b' "\\\n-[,'
_ONES, _HIGHS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
_MONTHS = np.frombuffer(b"janfebmaraprmayjunjulaugsepoctnovdec", np.uint8)
_SHAPE = np.frombuffer(b'[00/aaa/0000:00:00:00 +0000] "', np.uint8)
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


class Lines(NamedTuple):
    spans: Array  # by field and hit: a start and an end
    seconds: Array  # since 1970, in UTC
    statuses: Array
    sizes: Array
    unparsed: Array  # rows of a line's number from 0, its start and its end
    total: int


@helper
def _has(word: np.uint64, byte: int) -> np.uint64:
    marked = word ^ _ONES * np.uint64(byte)
    return (marked - _ONES) & ~marked & _HIGHS


@helper
def _until(text: Bytes, at: int, first: int, second: int) -> int:
    """The next of these two bytes, or the line's end."""
    while True:
        word = text.eights[np.uint64(at)]
        if _has(word, first) | _has(word, second) | _has(word, _LINE_END):
            break
        at += 8
    while True:
        byte = text.single[np.uint64(at)]
        if (byte == first) | (byte == second) | (byte == _LINE_END):
            return at
        at += 1


@helper
def _closing_quote(text: Bytes, at: int) -> int:
    while True:
        at = _until(text, at, _QUOTE, _BACKSLASH)
        if text.single[at] != _BACKSLASH:
            return at
        at += 1 + (text.single[at + 1] != _LINE_END)


@helper
def _number(text: Array, at: int, most: int) -> tuple[int, int]:
    value, end = 0, at + most
    while at < end and 48 <= text[np.uint64(at)] <= 57:
        value = 10 * value + text[np.uint64(at)] - 48
        at += 1
    return value, at


@helper
def _moment(text: Array, at: int) -> int:
    """The seconds of a stamp in brackets that a quote follows, or -1."""
    for place in range(len(_SHAPE)):
        byte, wanted = text[np.uint64(at + place)], _SHAPE[place]
        is_digit, is_letter = 48 <= byte <= 57, 97 <= byte | 32 <= 122
        if not (
            is_digit
            if wanted == 48
            else is_letter
            if wanted == 97
            else byte == wanted or (wanted == 43 and byte == _DASH)
        ):
            return -1
    month = 0
    while month < 12 and not (
        text[at + 4] | 32 == _MONTHS[3 * month]
        and text[at + 5] | 32 == _MONTHS[3 * month + 1]
        and text[at + 6] | 32 == _MONTHS[3 * month + 2]
    ):
        month += 1
    day, year = _number(text, at + 1, 2)[0], _number(text, at + 8, 4)[0]
    hour, minute, second = (
        _number(text, at + 13, 2)[0],
        _number(text, at + 16, 2)[0],
        _number(text, at + 19, 2)[0],
    )
    is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if month == 12 or year < 1971 or hour > 23 or minute > 59 or second > 60:
        return -1
    if not 1 <= day <= _DAYS_BEFORE[month + 1] - _DAYS_BEFORE[month] + (is_leap and month == 1):
        return -1
    leaps = (
        (year - 1969) // 4 - (year - 1901) // 100 + (year - 1601) // 400 + (is_leap and month > 1)
    )
    days = 365 * (year - 1970) + leaps + _DAYS_BEFORE[month] + day - 1
    ahead = 60 * _number(text, at + 23, 2)[0] + _number(text, at + 25, 2)[0]
    minutes = (days * 24 + hour) * 60 + minute + (ahead if text[at + 22] == _DASH else -ahead)
    return int(minutes * 60 + second)


@helper
def _mark(spans: Array, field: int, hit: int, start: int, end: int) -> None:
    spans[field, hit, 0], spans[field, hit, 1] = start, end


@helper
def _parse(content: Bytes, start: int, hit: int, spans: Array, numbers: Array) -> tuple[bool, int]:
    """Whether the line is a hit, and a place at or before its end."""
    text, bracket = content.single, start
    while True:
        bracket = _until(content, bracket, _OPEN, _OPEN)
        if text[bracket] == _LINE_END:
            return False, bracket
        numbers[0, hit] = _moment(text, bracket)
        if numbers[0, hit] >= 0:
            break
        bracket += 1
    end = _until(content, start, _SPACE, _COMMA)
    if end + 2 >= bracket or end == start:
        return False, bracket
    following = _until(content, end + 1, _SPACE, _COMMA)
    has_site = text[end] == _SPACE and text[end + 1] != _DASH and following + 4 < bracket
    _mark(spans, 7, hit, start, end if has_site else start)
    if has_site:
        start, end = end + 1, following
    _mark(spans, 0, hit, start, end)

    first = bracket + len(_SHAPE)
    last = _closing_quote(content, first)
    if text[last] != _QUOTE or text[last + 1] != _SPACE:
        return False, last
    gap = min(_until(content, first, _SPACE, _SPACE), last)
    end = last - 9 if last - gap > 9 and text[last - 9] == _SPACE and text[last - 4] == 47 else last
    if gap < last:
        mark = min(_until(content, gap + 1, 63, _QUOTE), end)
        mark = mark if text[mark] == 63 else end
        _mark(spans, 1, hit, first, gap)
        _mark(spans, 2, hit, gap + 1, mark)
        _mark(spans, 3, hit, min(mark + 1, end), end)
    else:
        for field in range(1, 4):
            _mark(spans, field, hit, first, first)

    numbers[1, hit], at = _number(text, last + 2, 3)
    if at != last + 5 or text[at] != _SPACE:
        return False, last
    numbers[2, hit], after = _number(text, at + 1, 18)
    after += after == at + 1 and text[after] == _DASH
    if after == at + 1 or text[after] > _SPACE:
        return False, last
    for field in range(4, 7):
        if text[after] == _SPACE and text[after + 1] == _QUOTE:
            last = _closing_quote(content, after + 2)
            if text[last] != _QUOTE:
                return False, last
            _mark(spans, field, hit, after + 2, last)
            after = last + 1
        else:
            _mark(spans, field, hit, after, after)
    return True, after


@kernel
def _lines(content: Bytes, spans: Array, numbers: Array, unparsed: Array) -> tuple[int, int, int]:
    text, start, hits, misses, total = content.single, 0, 0, 0, 0
    while start < len(text) - PADDING:
        while text[start] == 0:  # a log that was emptied while open starts with a run of these
            start += 1
        is_hit, end = _parse(content, start, hits, spans, numbers)
        end = _until(content, end, _LINE_END, _LINE_END)
        is_blank = end == start or (end == start + 1 and text[start] == 13)
        if not is_hit and not is_blank:
            if misses < len(unparsed):
                unparsed[misses, 0], unparsed[misses, 1], unparsed[misses, 2] = total, start, end
            misses += 1
        hits, total, start = hits + is_hit, total + 1, end + 1
    return hits, misses, total


def cut_lines(content: Bytes, most_unparsed: int) -> tuple[Lines, int]:
    """For text that ends with a line end. With how many lines are no hits."""
    room = len(content.single) // (len(_SHAPE) + 10) + 1
    spans, numbers = np.empty((len(FIELDS), room, 2), np.uint32), np.empty((3, room), np.int64)
    unparsed = np.empty((most_unparsed, 3), np.int64)
    hits, misses, total = _lines(content, spans, numbers, unparsed)
    return Lines(spans[:, :hits], *numbers[:, :hits], unparsed[:misses], total), misses  # type: ignore[call-arg]
