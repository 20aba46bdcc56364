"""Run serial tasks on several threads, with BLAS held to one thread meanwhile."""

import itertools
import os
import threading
from collections.abc import Callable

from elliptope.core.checks import as_count
from elliptope.runtime.blas_threads import serial_blas as serial_blas
from elliptope.runtime.cgroups import cpu_quota

_this_thread = threading.local()


def worker_count(workers: int | None) -> int:
    """Return the number of threads to use: by default, one for each core that this process may keep busy."""
    if workers is not None:
        return as_count(workers, "workers", minimum=1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(cores, cpu_quota()))


def run_tasks(task: Callable[[int], None], count: int, workers: int | None = None) -> None:
    """Call ``task(0)`` to ``task(count - 1)``, spread over threads.

    BLAS is serial even for one task, since its thread count changes the last bits of a result. An
    error or Ctrl-C ends the run once the tasks under way have finished; of several errors, the
    earliest task's is raised. A call from inside a task runs serially.
    """
    threads = min(count, worker_count(workers))
    with serial_blas:
        if threads <= 1 or getattr(_this_thread, "in_task", False):
            for index in range(count):
                task(index)
        else:
            _run_on_threads(task, count, threads)


def stop_if_cancelled() -> None:
    """End the current task if Ctrl-C has reached another thread of its run. A long task calls this as it goes."""
    if isinstance(getattr(_this_thread, "failures", {}).get(-1), KeyboardInterrupt):
        raise KeyboardInterrupt


def _run_on_threads(task: Callable[[int], None], count: int, threads: int) -> None:
    indices, lock = itertools.count(), threading.Lock()
    failures: dict[int, BaseException] = {}

    def work() -> None:
        _this_thread.in_task, _this_thread.failures = True, failures
        index = -1
        try:
            while not failures:
                with lock:
                    index = next(indices)
                if index >= count:
                    break
                with serial_blas:  # Some libraries keep a limit for each thread.
                    task(index)
        except BaseException as error:
            failures[-1 if isinstance(error, KeyboardInterrupt) else index] = error
        finally:
            _this_thread.in_task, _this_thread.failures = False, {}

    # Threads live for one call only, which leaves nothing behind to break a later fork.
    helpers = [threading.Thread(target=work, name="elliptope", daemon=True) for _ in range(threads - 1)]
    for helper in helpers:
        helper.start()
    work()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[min(failures)]
