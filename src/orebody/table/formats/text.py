"""A text file, gzipped or not and in any encoding, as a stream of UTF-8 blocks."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.progress import step

BLOCK_BYTES = 16 << 20
LONGEST_LINE = 64 << 20
MOST_EXPANSION = 500  # times its size that a gzip file may unpack to, past the first 256 MB

_LONE_RETURN = re.compile(rb"\r(?!\n)")
_SAMPLE_BYTES = 1 << 18
_FREE_BYTES = 256 << 20


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    longest_line: int | None
    is_encoding_given: bool

    @classmethod
    def open(
        cls, path: Path, encoding: str | None, longest_line: int | None = LONGEST_LINE
    ) -> "TextFile":
        try:
            name = codecs.lookup(encoding or _encoding_of(path)).name
            return cls(path, name, longest_line, bool(encoding))
        except LookupError:
            raise InputError(
                f"'{encoding}' is not a known encoding. Try one such as utf-8, cp1251 or shift_jis."
            ) from None

    def blocks(self, skip_lines: int = 0) -> Generator[bytes, None, None]:
        """The text in blocks that end at a line end, without a byte-order mark."""
        for block in self._blocks():
            start = 0
            while skip_lines and start < len(block):
                start, skip_lines = block.index(b"\n", start) + 1, skip_lines - 1
            if start < len(block):
                yield block[start:]

    def _blocks(self) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        rest, first, old_mac = b"", True, False
        try:
            for raw in raw_blocks(self.path, f"Reading {self.path.name}", BLOCK_BYTES):
                if self.encoding == "utf-8" and raw.endswith(b"\n") and not decoder.getstate()[0]:
                    _require_utf8(raw)
                elif not (self.encoding == "cp1252" and raw.isascii()):
                    raw = decoder.decode(raw).encode()
                if first:
                    raw, first = raw.removeprefix(codecs.BOM_UTF8), False
                    old_mac = bool(_LONE_RETURN.search(raw, 0, raw.find(b"\n") + 1 or len(raw)))
                if old_mac:
                    raw = _LONE_RETURN.sub(b"\n", raw)
                start = raw.rfind(b"\n", 0, -1) + 1
                last_line = len(raw) - start + (0 if start else len(rest))
                if self.longest_line and last_line > self.longest_line:
                    raise LimitError(
                        f"{self.path.name} has a line of over {LONGEST_LINE >> 20} MB."
                    )
                end = raw.rfind(b"\n") + 1
                if end:
                    yield rest + raw[:end]
                rest = raw[end:] if end else rest + raw
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise InputError(
                f"{self.path.name} is not {self.encoding} text. Name its encoding with --encoding."
            ) from error
        if rest:
            yield rest + b"\n"

    def notes(self) -> dict[str, str]:
        if self.is_encoding_given or self.encoding.startswith(("utf", "ascii")):
            return {}
        name = "Windows-1252" if self.encoding == "cp1252" else self.encoding
        note = f"{self.path.name} was read as {name} text; --encoding names another code page."
        return {"encoding": note}


def _require_utf8(raw: bytes) -> None:
    """Polars checks this ten times faster than decoding would."""
    try:
        if not raw.isascii():
            pl.Series([raw]).cast(pl.String)
    except pl.exceptions.PolarsError:
        raise UnicodeError from None


def _encoding_of(path: Path) -> str:
    """Asks UnicodeDammit about the first block of the file that is not all ASCII."""
    for raw in raw_blocks(path, f"Checking {path.name}", _SAMPLE_BYTES):
        if not raw.isascii():
            from bs4 import UnicodeDammit

            if len(raw) > _SAMPLE_BYTES:  # the sample must not end inside a character
                is_wide = b"\0" in raw[:64]
                raw = raw[:4096] if is_wide else raw.rstrip(bytes(range(128, 256)))
            return UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"]).original_encoding or ""
    return "utf-8"


def raw_blocks(path: Path, label: str, block_bytes: int) -> Iterator[bytes]:
    """Blocks of the unpacked file. Each runs on to a line end, so it splits no UTF-8 character."""
    size, unpacked = path.stat().st_size, 0
    with path.open("rb") as file, step(label, size) as progress:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            while raw := _next_block(stream, block_bytes):
                unpacked += len(raw)
                if unpacked > MOST_EXPANSION * file.tell() + _FREE_BYTES:
                    raise LimitError(
                        f"{path.name} unpacks to over {MOST_EXPANSION} times its size. "
                        "If it is sound, unpack it first."
                    )
                yield raw
                progress.advance(file.tell() - progress.done)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path.name} is a damaged gzip file: {error}.") from error


def _next_block(stream: io.BufferedReader | gzip.GzipFile, size: int) -> bytes:
    if isinstance(stream, gzip.GzipFile):
        return stream.read(size) + stream.readline(LONGEST_LINE)
    start = stream.tell()  # looking ahead for the line end saves a copy of the block
    stream.seek(start + size)
    size += len(stream.readline(LONGEST_LINE))
    stream.seek(start)
    return stream.read(size)
