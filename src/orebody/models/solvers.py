"""Running scikit-learn's solvers from several threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

_lock, _hushed, _users = threading.Lock(), ExitStack(), set[object]()


@contextmanager
def unsettled_allowed() -> Iterator[None]:
    """A solver may stop at its limit of steps in silence, since held-out rows judge its answer.

    The filters belong to the process, so the first thread in sets them and the last resets them.
    """
    from sklearn.exceptions import ConvergenceWarning

    with _lock:
        if not _users:
            _hushed.enter_context(
                warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
            )
        _users.add(user := object())
    try:
        yield
    finally:
        with _lock:
            _users.remove(user)
            if not _users:
                _hushed.close()


def openmp_threads(count: int) -> AbstractContextManager[Any]:
    """For the calling thread. Spare ones spin, which on small work costs more than they gain."""
    limit: AbstractContextManager[Any] = _openmp().limit(limits=count)
    return limit


@cache
def _openmp() -> Any:
    import sklearn.ensemble  # noqa: F401  # it loads the library that is looked for
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
