"""Running scikit-learn's solvers from several threads."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any


class _Shared:
    """A setting of the whole process: the first thread in makes it, and the last one undoes it."""

    def __init__(self, make: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make, self._lock, self._made, self._users = make, threading.Lock(), ExitStack(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._made.enter_context(self._make())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._made.close()


@cache
def _pools(kind: str) -> Any:
    import sklearn.ensemble  # noqa: F401  # it loads the libraries that are looked for
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api=kind)


def _hushed() -> AbstractContextManager[Any]:
    from sklearn.exceptions import ConvergenceWarning

    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


# A solver may stop at its limit of steps in silence, since held-out rows judge its answer.
unsettled_allowed = _Shared(_hushed)
# For work that is already shared among the cores, which BLAS's own threads would fight over.
one_blas_thread = _Shared(lambda: _pools("blas").limit(limits=1))


def openmp_threads(count: int) -> AbstractContextManager[Any]:
    """For the calling thread. Spare ones spin, which on small work costs more than they gain."""
    limit: AbstractContextManager[Any] = _pools("openmp").limit(limits=count)
    return limit
