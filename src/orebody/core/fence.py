"""Confining a piece of work to one folder, as a server must for what its requests name.

Every reader of a user's path, address or environment variable asks here first. Without a fence,
everything is allowed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from orebody.core.errors import InputError


@dataclass(frozen=True)
class Fence:
    folder: Path  # resolved
    gates: frozenset[str] = frozenset()  # the paths, addresses and variables allowed beyond it

    @contextmanager
    def standing(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: ContextVar[Fence | None] = ContextVar("fence", default=None)


def require_inside(path: Path) -> bool:
    """Refuses a path or pattern beyond the fence. False if it is allowed there, with its files."""
    if (fence := _current.get()) is None or str(real := path.resolve()) in fence.gates:
        return False
    if not real.is_relative_to(fence.folder):
        raise _refusal("That path")
    return True


def require_gate(name: str, what: str) -> None:
    if (fence := _current.get()) and name not in fence.gates:
        raise _refusal(what)


def _refusal(what: str) -> InputError:
    return InputError(
        f"{what} is outside the project. Upload the file, or name it in orebody.yaml with an "
        "editor and start the workbench again."
    )
