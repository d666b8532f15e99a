"""The decorator that compiles a function with Numba.

Kernels release the GIL and run on `pool`; Numba's own `parallel=True` can abort the process
when two threads enter it.
"""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic
from numpy.typing import NDArray

from orebody.core.progress import step

Function = TypeVar("Function", bound=Callable[..., Any])

Array = NDArray[Any]


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code for later processes."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable folder: compile in every process instead
        compiled._cache = _FolderCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small helper that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


class _FolderCache(FunctionCache):  # type: ignore[misc]
    """Numba watches only a kernel's own file; this watches the files of its callees too."""

    def _index_key(self, signature: object, codegen: object) -> object:
        folder = Path(inspect.getfile(self._py_func)).parent
        return super()._index_key(signature, codegen), _digest(folder)


@cache
def _digest(folder: Path) -> str:
    sources = (path.read_bytes() for path in [Path(__file__), *sorted(folder.glob("*.py"))])
    return hashlib.sha256(b"".join(text for text in sources if b"core.kernels" in text)).hexdigest()


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Shows a step while Numba compiles. Its global lock makes these calls nest in one thread."""

    def __init__(self) -> None:
        self._depth = 0
        self._open = ExitStack()

    def on_start(self, _: object) -> None:
        if self._depth == 0:
            self._open.enter_context(step("Compiling, once"))
        self._depth += 1

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._open.close()


event.register("numba:compile", _CompileNotice())


def _popcount(_typing: Any, _word: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), emit


popcount: Callable[[np.uint64], int] = intrinsic(_popcount)
