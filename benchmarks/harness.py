"""Time two things side by side. Each module in `benchmarks/suites` yields `Comparison`s from `comparisons()`."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """Our call beside a peer, a baseline or a floor."""

    name: str
    ours: Callable[[], object]
    peer_name: str
    peer: Callable[[], object]
    faster: float | None = None
    """The goal: at least this many times the peer's speed."""
    within: float | None = None
    """The goal: at most this many times the peer's time."""
    peer_scale: float = 1.0
    """Multiplies the peer's time, where the peer does only part of the job."""


def side_by_side(comparison, budget=1.0):
    """Return the best seconds per call of ours and of the peer, over alternating rounds after a warm-up."""
    calls = [comparison.ours, comparison.peer]
    first = [_seconds(call, 1) for call in calls]
    best = list(first)
    for _ in range(3):
        for side, call in enumerate(calls):
            if first[side] > 20 * budget and side == 1:
                continue  # A peer this slow has no warm-up worth excluding.
            time.sleep(0.15)  # Let the other side's BLAS threads stop spinning.
            deadline = time.perf_counter() + budget / 6
            while True:
                best[side] = min(best[side], _seconds(call, max(1, int(0.002 / best[side]))))
                if time.perf_counter() > deadline:
                    break
    return best[0], best[1] * comparison.peer_scale


def _seconds(call, repeats):
    started = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - started) / repeats


def process(*arguments):
    """Return a call that runs `python *arguments` as a whole process."""
    return lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
