"""The decorator that compiles a function with Numba.

Kernels release the GIL and run on `pool`; Numba's own `parallel=True` can abort the process
when two threads enter it.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic
from numpy.typing import NDArray

from orebody.core.progress import step

Function = TypeVar("Function", bound=Callable[..., Any])

Array = NDArray[Any]

_COMPILING = "Compiling, once"


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code for later processes."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable folder: compile in every process instead
        compiled._cache = _FolderCache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """A function that only kernels call, and that makes no array.

    It goes without reference counts, which threads would contend for at every call.
    """
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **bare)(function))


def inlined(function: Function) -> Function:
    """A small helper that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def read_only(column: Array) -> Array:
    """Numba compiles anew for a writable array, so every column is passed as a read-only one."""
    view = np.ascontiguousarray(column).view()
    view.flags.writeable = False
    return view


class _FolderCache(FunctionCache):  # type: ignore[misc]
    """Numba watches only a kernel's own file; this watches the files of its callees too."""

    def _index_key(self, signature: object, codegen: object) -> object:
        folder = Path(inspect.getfile(self._py_func)).parent
        return super()._index_key(signature, codegen), _digest(folder)


@cache
def _digest(folder: Path) -> str:
    shared = [Path(__file__), Path(__file__).with_name("lanes.py")]
    sources = (path.read_bytes() for path in [*shared, *sorted(folder.glob("*.py"))])
    return hashlib.sha256(b"".join(text for text in sources if b"core.kernels" in text)).hexdigest()


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Shows a step while Numba compiles. Its global lock makes these calls nest in one thread."""

    def __init__(self) -> None:
        self._depth, self._has_told = 0, False
        self._open = ExitStack()

    def on_start(self, _: object) -> None:
        if self._depth == 0:
            self._open.enter_context(step(_COMPILING))
            if hasattr(sys, "ps1") and not self._has_told:  # a prompt or a notebook draws no steps
                self._has_told = True
                print(f"{_COMPILING}…", file=sys.stderr)
        self._depth += 1

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._open.close()


event.register("numba:compile", _CompileNotice())


def looked_up(table: Array, codes: Array, found: Array | None = None) -> Array:
    """`table[codes]`, for which NumPy would first widen the codes."""
    found = np.empty(len(codes), table.dtype) if found is None else found
    _look_up(table, read_only(codes), found)
    return found


@kernel
def _look_up(table: Array, codes: Array, found: Array) -> None:
    for at in range(len(codes)):
        found[at] = table[codes[at]]


def _popcount(_typing: Any, _word: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), emit


popcount: Callable[[np.uint64], int] = intrinsic(_popcount)


def _copy_sixteen(_typing: Any, source: Any, _start: Any, target: Any, _place: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        block = ir.VectorType(context.get_data_type(source.dtype), 16).as_pointer()

        def address(kind: Any, array: Any, at: Any) -> Any:
            data = context.make_array(kind)(context, builder, array).data
            return builder.bitcast(builder.gep(data, [at]), block)

        items = builder.load(address(source, *arguments[:2]), align=1)
        builder.store(items, address(target, *arguments[2:]), align=1)

    return numba.void(source, numba.uint64, target, numba.uint64), emit


# copy_sixteen(source, start, target, place) is one vector move, which a loop does not become.
copy_sixteen: Callable[[Array, np.uint64, Array, np.uint64], None] = intrinsic(_copy_sixteen)
