"""Spans of bytes as codes and their distinct texts, without making a string of each."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody.core.kernels import Array, copy_sixteen, helper, kernel

PADDING = 16  # zeros after the bytes, so that wide reads stay inside

_whole: Any = np.int64
_ODD, _HALF, _TURN = np.uint64(0x9E3779B97F4A7C15), np.uint64(32), np.uint64(23)


class Bytes(NamedTuple):
    """The same memory twice: byte by byte, and as the eight bytes that start at each place."""

    single: Array
    eights: Array

    @classmethod
    def of(cls, content: bytes | Array) -> "Bytes":
        single = np.empty(len(content) + PADDING, np.uint8)
        single[:-PADDING], single[-PADDING:] = np.frombuffer(content, np.uint8), 0
        return cls(single, np.ndarray(len(content) + 1, "<u8", single, strides=(1,)))


class Interned(NamedTuple):
    codes: Array
    texts: pl.Series  # by code, in the order of first appearance


@helper
def _last(eights: Array, at: int, end: int) -> np.uint64:
    mask = (~np.uint64(0) >> np.uint64(8 * (8 - (end - at)) & 63)) * np.uint64(end > at)
    return np.uint64(eights[np.uint64(at)] & mask)


@helper
def _key(eights: Array, start: int, end: int) -> np.uint64:
    """Up to eight bytes are their own key, and more are hashed."""
    if end - start <= 8:
        return _last(eights, start, end)
    key = np.uint64(eights[np.uint64(end - 8)])
    for at in range(start, end - 8, 8):
        key = (key << _TURN | key >> np.uint64(64) - _TURN) + eights[np.uint64(at)] * _ODD
    return key


@helper
def _are_same(eights: Array, start: int, end: int, other: int) -> bool:
    """For more than eight bytes."""
    apart = other - start
    differences = eights[np.uint64(end - 8)] ^ eights[np.uint64(end - 8 + apart)]
    for at in range(start, end - 8, 8):
        differences |= eights[np.uint64(at)] ^ eights[np.uint64(at + apart)]
    return bool(differences == 0)


@helper
def _slot(key: np.uint64, size: int) -> np.uint64:
    return ((key ^ key >> _HALF) * _ODD >> _HALF) & np.uint64(size - 1)


@helper
def _fill(
    eights: Array, spans: Array, first: int, count: int, table: Array, codes: Array, firsts: Array
) -> tuple[int, int]:
    """Goes on from a span until the table is half full. Its rows are a key, then a length and a
    code plus 1."""
    for at in range(first, len(spans)):
        start, end = _whole(spans[at, 0]), _whole(spans[at, 1])
        key, length = _key(eights, start, end), np.uint64(end - start)
        slot = _slot(key, len(table))
        while table[slot, 1]:
            if table[slot, 0] == key and table[slot, 1] >> _HALF == length:
                other = (
                    _whole(firsts[np.uint64(np.uint32(table[slot, 1]) - 1), 0])
                    if length > 8
                    else start
                )
                if other == start or _are_same(eights, start, end, other):
                    break
            slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
        if not table[slot, 1]:
            if 2 * count == len(table):
                return at, count
            table[slot, 0], table[slot, 1] = key, length << _HALF | np.uint64(count + 1)
            firsts[count, 0], firsts[count, 1] = start, end
            count += 1
        codes[at] = np.uint32(table[slot, 1]) - 1
    return len(spans), count


@kernel
def _interned(content: Bytes, spans: Array) -> tuple[Array, Array, Array]:
    codes, firsts = np.empty(len(spans), np.uint32), np.empty((len(spans), 2), np.uint32)
    table, at, count = np.zeros((1024, 2), np.uint64), 0, 0
    while True:
        at, count = _fill(content.eights, spans, at, count, table, codes, firsts)
        if at == len(spans):
            break
        old, table = table, np.zeros((4 * len(table), 2), np.uint64)
        for row in np.flatnonzero(old[:, 1]):
            slot = _slot(old[row, 0], len(table))
            while table[slot, 1]:
                slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
            table[slot, 0], table[slot, 1] = old[row, 0], old[row, 1]
    offsets = np.zeros(count + 1, np.int64)
    for code in range(count):
        offsets[code + 1] = offsets[code] + firsts[code, 1] - firsts[code, 0]
    packed = np.empty(offsets[-1] + 16, np.uint8)
    for code in range(count):
        for at in range(0, offsets[code + 1] - offsets[code], 16):
            start, place = np.uint64(firsts[code, 0] + at), np.uint64(offsets[code] + at)
            copy_sixteen(content.single, start, packed, place)
    return codes, offsets, packed


def interned(content: Bytes, spans: Array) -> Interned:
    """`spans` has rows of a start and an end. Bytes that are no UTF-8 become U+FFFD."""
    import pyarrow as pa

    codes, offsets, packed = _interned(content, spans)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(packed)]
    raw = pl.Series(pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers))
    try:
        return Interned(codes, raw.cast(pl.String))
    except pl.exceptions.PolarsError:
        return Interned(codes, pl.Series([each.decode(errors="replace") for each in raw]))
