"""A progress bar for long work, on a terminal only."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY_SECONDS = 1.0
_terminal = threading.Lock()  # Held by the outermost job, so that nested jobs stay quiet.


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a thread-safe `advance(steps)`. The bar appears once the work has lasted a second."""
    if not on_terminal() or not _terminal.acquire(blocking=False):
        yield lambda steps: None
        return

    started, done, lock = time.monotonic(), 0, threading.Lock()
    bar: Progress | None = None

    def advance(steps: int) -> None:
        nonlocal bar, done
        with lock:
            done += steps
            if bar is None and time.monotonic() - started > _DELAY_SECONDS:
                bar = _start_bar(description, total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()
        _terminal.release()


def _start_bar(description: str, total: int | None) -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False)
    bar.add_task(description, total=total)
    bar.start()
    return bar
