"""A folder of documents as a table: a row for each file, with its text."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.progress import step
from orebody.core.words import listing
from orebody.table.formats.html import decoded, page_of
from orebody.table.formats.sheet import Sheet

LARGEST = 200 << 20  # bytes of one file, unpacked

_SCHEMA: Any = {
    "file": pl.String,
    "folder": pl.String,
    "modified": pl.Datetime("us"),
    "text": pl.String,
}


def open_documents(files: Sequence[Path], home: Path, encoding: str | None) -> Sheet:
    rows, unread, empty = [], [], []
    with step("Reading the documents", len(files)) as progress:
        for path in files:
            name = path.relative_to(home)
            progress.advance()
            try:
                text = text_of(path, encoding)
            except InputError:
                raise
            except Exception:  # each library fails on a damaged file in ways of its own
                unread.append(name.as_posix())
                continue
            empty += [] if text.strip() else [name.as_posix()]
            modified = datetime.fromtimestamp(int(path.stat().st_mtime))
            rows.append((name.as_posix(), name.parent.as_posix(), modified, text))
    if not rows:
        raise InputError(f"Cannot read {listing(unread)}: damaged, or locked with a password.")
    notes = {}
    if unread:
        notes["unread"] = f"Left out {listing(unread)}: damaged, or locked with a password."
    if empty:
        notes["empty"] = f"There is no text in {listing(empty)}. A scan needs OCR first."

    def batches() -> Iterator[pl.DataFrame]:
        yield pl.DataFrame(rows, _SCHEMA, orient="row")

    return Sheet(home.name if len(files) > 1 else files[0].name, batches, notes=notes)


def text_of(path: Path, encoding: str | None) -> str:
    suffix = path.suffix.lower()
    if path.stat().st_size > LARGEST:
        raise LimitError(f"{path.name} is over {LARGEST >> 20} MB, the limit of one document.")
    content = path.read_bytes()
    if suffix in (".docx", ".pdf"):
        try:
            return _of_word(content, path.name) if suffix == ".docx" else _of_pdf(content)
        except ImportError:
            raise InputError(
                f"Reading {path.name} needs an extra: pip install 'orebody[documents]'."
            ) from None
    text = decoded(content, encoding, is_markup=suffix in (".html", ".htm", ".xml"))
    if suffix in (".md", ".markdown"):
        from markdown_it import MarkdownIt

        text = MarkdownIt().enable("table").render(text)
    return text if suffix == ".txt" else page_of(text, is_xml=suffix == ".xml").text


def _of_word(content: bytes, name: str) -> str:
    import docx

    if sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(content)).infolist()) > LARGEST:
        raise LimitError(f"{name} unpacks to over {LARGEST >> 20} MB, the limit of one document.")
    body = docx.Document(io.BytesIO(content)).element.body
    return "\n".join(paragraph.text for paragraph in body.xpath(".//w:p"))


def _of_pdf(content: bytes) -> str:
    from pypdf import PdfReader

    return "\n".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages)
