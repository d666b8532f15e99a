"""Running library code for the command: progress, Ctrl-C, errors, and printing the result."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

import click
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table

from orebody.analysis.render.terminal import safe, show
from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.progress import Job

Outcome = TypeVar("Outcome")

_QUIET_SECONDS = 0.4  # work that ends sooner shows no progress
_GRACE_SECONDS = 0.2  # for a stopped job to tidy up
_PIPE_WIDTH = 140


def run(work: Callable[[], Outcome]) -> Outcome:
    """Does the work on another thread, so that this one can draw progress and hear Ctrl-C."""
    job = Job()
    future: Future[Outcome] = Future()

    def attempt() -> None:
        try:
            with job.running():
                future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    errors = Console(stderr=True, highlight=False)
    try:
        threading.Thread(target=attempt, daemon=True).start()
        _watch(job, future, errors)
        return future.result()
    except KeyboardInterrupt:
        job.cancel()
        wait([future], _GRACE_SECONDS)
        errors.print("Stopped.")
        os._exit(130)  # a normal exit would wait for the threads of a running kernel
    except InputError as error:
        complain(error)
        sys.exit(2)


def complain(error: InputError) -> None:
    errors = Console(stderr=True, highlight=False)
    errors.print(safe("Error: ", "bold red") + safe(str(error)), soft_wrap=True)


def _watch(job: Job, future: Future[Outcome], errors: Console) -> None:
    if wait([future], _QUIET_SECONDS).done:
        return
    spinner = Spinner("dots", style="cyan")

    def picture() -> Group:
        lines = Table.grid(padding=(0, 1))
        for step in list(job.steps):
            bar = ProgressBar(step.total, step.done, width=30) if step.total else ""
            lines.add_row(spinner, safe(step.label), bar)
        return Group(lines)

    with Live(
        console=errors,
        transient=True,
        get_renderable=picture,
        auto_refresh=False,
        redirect_stdout=False,
    ) as live:
        while not wait([future], 0.1).done:
            live.refresh()


def deliver(work: Callable[[], Result], as_json: bool, out: str | None = None) -> None:
    """Runs an analysis and prints its result. `out` is the file that the work wrote, if any."""
    console = Console(highlight=False, width=None if sys.stdout.isatty() else _PIPE_WIDTH)

    def text() -> str:
        result = work()
        if as_json:
            return result.to_json()
        with console.capture() as captured:
            show(result, console, brief=out is not None)
            if out is not None:
                console.print(safe(f"\nWrote {out}", "green"), soft_wrap=True)
        return "\n".join(line.rstrip(" ") for line in captured.get().splitlines())

    click.echo(run(text), color=True)
