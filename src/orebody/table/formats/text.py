"""A text file, gzipped or not and in any encoding, as a stream of UTF-8 blocks."""

import codecs
import gzip
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from orebody.core.errors import InputError, LimitError
from orebody.core.progress import step

BLOCK_BYTES = 16 << 20
LONGEST_LINE = 64 << 20
MOST_EXPANSION = 500  # times its size that a gzip file may unpack to, past the first 256 MB

_FREE_BYTES = 256 << 20


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    longest_line: int | None

    @classmethod
    def open(
        cls, path: Path, encoding: str | None, longest_line: int | None = LONGEST_LINE
    ) -> "TextFile":
        try:
            return cls(path, codecs.lookup(encoding or _encoding_of(path)).name, longest_line)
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
        is_ascii_based = self.encoding in ("utf-8", "cp1252", "ascii")
        rest, first, old_mac = b"", True, False
        try:
            for raw in _raw_blocks(self.path, f"Reading {self.path.name}"):
                if not (is_ascii_based and raw.isascii()):
                    raw = decoder.decode(raw).encode()
                if first:
                    raw, first = raw.removeprefix(codecs.BOM_UTF8), False
                    old_mac = b"\n" not in raw
                if old_mac and b"\n" not in raw:
                    raw = raw.replace(b"\r", b"\n")
                end = raw.rfind(b"\n") + 1
                if end:
                    yield rest + raw[:end]
                rest = raw[end:] if end else rest + raw
                if self.longest_line and len(rest) > self.longest_line:
                    raise LimitError(
                        f"{self.path.name} has a line of over {LONGEST_LINE >> 20} MB."
                    )
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise InputError(
                f"{self.path.name} is not {self.encoding} text. Name its encoding with --encoding."
            ) from error
        if rest:
            yield rest + b"\n"

    @property
    def note(self) -> str:
        if self.encoding.startswith(("utf", "ascii")):
            return ""
        name = "Windows-1252" if self.encoding == "cp1252" else self.encoding
        return f"{self.path.name} was read as {name} text; --encoding names another code page."


def _encoding_of(path: Path) -> str:
    """Asks UnicodeDammit about the first block of the file that is not all ASCII."""
    for raw in _raw_blocks(path, f"Checking {path.name}"):
        if not raw.isascii():
            from bs4 import UnicodeDammit

            if len(raw) > BLOCK_BYTES:  # the sample must not end inside a character
                is_wide = b"\0" in raw[:64]
                raw = raw[:4096] if is_wide else raw.rstrip(bytes(range(128, 256)))
            return UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"]).original_encoding or ""
    return "utf-8"


def _raw_blocks(path: Path, label: str) -> Iterator[bytes]:
    """Blocks of the unpacked file. Each runs on to a line end, so it splits no UTF-8 character."""
    size, unpacked = path.stat().st_size, 0
    with path.open("rb") as file, step(label, size) as progress:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            while raw := stream.read(BLOCK_BYTES):
                unpacked += len(raw)
                if unpacked > MOST_EXPANSION * file.tell() + _FREE_BYTES:
                    raise LimitError(
                        f"{path.name} unpacks to over {MOST_EXPANSION} times its size. "
                        "If it is sound, unpack it first."
                    )
                yield raw + stream.readline(LONGEST_LINE)
                progress.advance(file.tell() - progress.done)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path.name} is a damaged gzip file: {error}.") from error
