"""Confining a piece of work to one folder, as a server must for what its requests name.

Every reader of a user's path, address or environment variable asks here first. Without a fence,
everything is allowed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path

from orebody.core.errors import ClosedError, InputError


@dataclass(frozen=True)
class Fence:
    folder: Path | None  # resolved; None, if no file may be read
    gates: frozenset[str] = frozenset()  # the paths, addresses and variables allowed beyond it
    barred: Path | None = None  # a file that stays closed, though it lies inside

    def with_gate(self, path: Path) -> "Fence":
        return replace(self, gates=self.gates | {str(path.resolve())})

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
    if not (fence.folder and real.is_relative_to(fence.folder)):
        raise _refusal("That path", fence)
    if fence.barred and real.exists() and fence.barred.exists() and real.samefile(fence.barred):
        raise ClosedError("That file cannot be read here.")
    return True


def require_gate(name: str, what: str) -> None:
    if (fence := _current.get()) and name not in fence.gates:
        raise _refusal(what, fence)


def _refusal(what: str, fence: Fence) -> InputError:
    if fence.folder is None:
        return ClosedError(f"{what} is closed to an account with a row filter.")
    return InputError(
        f"{what} is outside the project's data. Upload the file, or name it in orebody.yaml with "
        "an "
        "editor and start the workbench again."
    )


def is_standing() -> bool:
    return _current.get() is not None
