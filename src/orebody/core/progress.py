"""Progress and cancelling.

Library code declares `step`s. A face (the command, a server) runs that code inside a `Job`,
reads `job.steps` from another thread to draw them, and may call `job.cancel()`.
Without a job, steps cost nothing and show nothing.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from orebody.core.errors import CancelledError


@dataclass(eq=False)
class Step:
    label: str
    total: float | None = None
    done: float = 0

    def advance(self, amount: float = 1) -> None:
        self.done += amount
        stop_if_cancelled()


@dataclass(eq=False)
class Job:
    """One run of library code that can be watched and stopped from another thread."""

    steps: list[Step] = field(default_factory=list)
    cancelled: bool = False
    interrupters: list[Callable[[], object]] = field(default_factory=list)

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def cancel(self) -> None:
        self.cancelled = True
        for interrupt in list(self.interrupters):
            interrupt()


_current: ContextVar[Job | None] = ContextVar("job", default=None)


def stop_if_cancelled() -> None:
    job = _current.get()
    if job and job.cancelled:
        raise CancelledError


@contextmanager
def step(label: str, total: float | None = None) -> Iterator[Step]:
    """A stretch of work with a name, and a size where that is known."""
    stop_if_cancelled()
    steps = (_current.get() or Job()).steps
    steps.append(current := Step(label, total))
    try:
        yield current
    finally:
        steps.remove(current)


@contextmanager
def on_cancel(interrupt: Callable[[], object]) -> Iterator[None]:
    """Have `interrupt` called, from the cancelling thread, if the job is stopped meanwhile."""
    interrupters = (_current.get() or Job()).interrupters
    interrupters.append(interrupt)
    try:
        stop_if_cancelled()
        yield
    finally:
        interrupters.remove(interrupt)


def after_cancel(tidy: Callable[[], object]) -> None:
    """Have `tidy` called if the job is stopped at any later time."""
    (_current.get() or Job()).interrupters.append(tidy)


@contextmanager
def time_limit(
    seconds: float | None, error: Callable[[], Exception]
) -> Iterator[Callable[[], None]]:
    """Stops the block after so long, and raises that error.

    The clock starts when the block calls what is yielded, so short work need not pay for it.
    """
    outer = _current.get() or Job()
    job = Job(outer.steps)
    alarm = threading.Timer(seconds or 0, job.cancel)
    alarm.daemon = True

    def start() -> None:
        if seconds and not alarm.ident:
            alarm.start()

    try:
        with on_cancel(job.cancel), job.running():
            yield start
    except CancelledError:
        if outer.cancelled:
            raise
        raise error() from None
    finally:
        alarm.cancel()
