"""Writing a file so that it appears whole or not at all."""

import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from orebody.core.errors import InputError
from orebody.core.progress import after_cancel, on_cancel, stop_if_cancelled


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path beside `path`, which takes its place if the block ends well."""
    scratch = path.with_name(f".{secrets.token_hex(6)}{''.join(path.suffixes[-2:])[-24:]}")

    def discard() -> None:
        with suppress(OSError):
            scratch.unlink()

    try:
        with on_cancel(discard):
            path.parent.mkdir(parents=True, exist_ok=True)
            scratch.touch()
            if path.is_file():
                scratch.chmod(path.stat().st_mode)  # a private file stays private
            yield scratch
            stop_if_cancelled()
            scratch.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        discard()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """A private folder that goes when nothing refers to it any more, or when its job is stopped."""
    folder = tempfile.TemporaryDirectory(prefix="orebody-", ignore_cleanup_errors=True)
    after_cancel(partial(shutil.rmtree, folder.name, ignore_errors=True))
    return folder


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def flush(path: Path) -> None:
    """Waits until a file, or a folder's list of files, is on the disk."""
    if path.is_dir() and os.name != "posix":
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yields a scratch folder, which becomes `path` if the block ends well."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists. Name a new folder.")
    target = path.resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}")
    discard = partial(shutil.rmtree, scratch, ignore_errors=True)
    try:
        with on_cancel(discard):
            scratch.mkdir(parents=True)
            yield scratch
            stop_if_cancelled()
            if target.exists():
                target.rmdir()
            scratch.rename(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        discard()
