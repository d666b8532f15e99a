"""The one thread pool. Kernels and Polars release the GIL, so threads use every core."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from itertools import count, islice, pairwise
from typing import TypeVar

from orebody.core.progress import stop_if_cancelled

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@cache
def threads() -> int:
    """The cores this process may use, or OREBODY_THREADS."""
    asked = os.environ.get("OREBODY_THREADS", "")
    if asked.isdigit() and int(asked):
        return int(asked)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads(), thread_name_prefix="orebody")


if hasattr(os, "register_at_fork"):
    # A forked child inherits the executor but none of its threads.
    os.register_at_fork(after_in_child=_executor.cache_clear)


def run_each(
    work: Callable[[Item], Outcome], items: Iterable[Item], parallel: bool = True
) -> list[Outcome]:
    """`[work(item) for item in items]` on all cores, stopping soon after an error or Ctrl-C.

    The caller works too and never waits for a helper that has not started, so calls may nest
    and may come from many threads at once.
    """
    queue = list(items)
    outcomes: dict[int, Outcome] = {}
    tickets = count()
    failed = False

    def drain() -> None:
        nonlocal failed
        try:
            while not failed and (index := next(tickets)) < len(queue):
                stop_if_cancelled()
                outcomes[index] = work(queue[index])
        except BaseException:
            failed = True
            raise

    wanted = min(threads(), len(queue)) - 1 if parallel else 0
    helpers = [_executor().submit(copy_context().run, drain) for _ in range(wanted)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [outcomes[index] for index in range(len(queue))]


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made on the pool while the caller works on the one before."""
    context = copy_context()

    def fetch() -> list[Item]:
        return context.run(list, islice(items, 1))

    ready = fetch()
    while ready:
        coming = _executor().submit(fetch)
        try:
            yield ready[0]
        finally:
            was_waiting = coming.cancel()
            wait([] if was_waiting else [coming])
        ready = fetch() if was_waiting else coming.result()


@contextmanager
def one_behind() -> Iterator[Callable[[Callable[[], object]], None]]:
    """Yields a way to hand work to the pool, one piece at a time, while the caller goes on."""
    pending: list[tuple[Future[object], Callable[[], object]]] = []

    def finish() -> None:
        while pending:
            future, work = pending.pop()
            work() if future.cancel() else future.result()

    def hand_over(work: Callable[[], object]) -> None:
        finish()
        pending.append((_executor().submit(copy_context().run, work), work))

    try:
        yield hand_over
        finish()
    finally:
        wait([future for future, _ in pending if not future.cancel()])


def spans(size: int, smallest: int = 50_000) -> list[tuple[int, int]]:
    """`range(size)` cut into a (start, stop) for each thread, none much under `smallest`."""
    parts = max(1, min(threads(), size // smallest))
    return list(pairwise(size * part // parts for part in range(parts + 1)))
