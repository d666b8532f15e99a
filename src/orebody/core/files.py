"""Writing a file so that it appears whole or not at all."""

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
    scratch = path.with_name(f".{secrets.token_hex(6)}{path.suffix}")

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
