"""Timing, and one row of the results."""

import gc
import time
from dataclasses import dataclass


def timed(call, runs=5, warm=True):
    """The median seconds of `runs` calls, and the last answer."""
    if warm:
        call()
    seconds = []
    for _ in range(runs):
        gc.collect()
        start = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[runs // 2], answer


@dataclass(frozen=True)
class Race:
    job: str
    ours: float
    peer_name: str
    peer: float
    target: float | None = None

    HEADING = "| job | Orebody, s | peer | peer, s | ratio | target |\n|---|--:|---|--:|--:|---|"

    def __str__(self):
        ratio = self.peer / self.ours
        target = (
            f"{self.target:g}×{'' if ratio >= self.target else ', missed'}" if self.target else ""
        )
        return (
            f"| {self.job} | {self.ours:.3g} | {self.peer_name} | {self.peer:.3g} "
            f"| {ratio:.3g}× | {target} |"
        )
