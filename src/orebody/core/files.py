"""Writing a file so that it appears whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orebody.core.errors import InputError
from orebody.core.progress import on_cancel, stop_if_cancelled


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
