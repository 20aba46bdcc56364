"""Run serial tasks on several threads, with BLAS held to one thread meanwhile."""

import functools
import itertools
import os
import threading
from collections.abc import Callable
from typing import Any

from elliptope.core.checks import as_count

_this_thread = threading.local()


def worker_count(workers: int | None) -> int:
    """Return the number of threads to use: by default, one for each core that this process may run on."""
    if workers is not None:
        return as_count(workers, "workers", minimum=1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _SerialBlas:
    """Hold BLAS to one thread. It counts its users, because the limit is shared by the whole process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._saved: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._saved = [(library, library.get_num_threads()) for library in _blas_libraries()]
                for library, _ in self._saved:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users = max(self._users - 1, 0)
            if self._users == 0:
                self._restore()

    def _restore(self) -> None:
        while self._saved:
            library, threads = self._saved.pop()
            library.set_num_threads(threads)

    def reset_after_fork(self) -> None:
        """Forget the parent's users, whose threads do not exist in the child."""
        self._lock = threading.Lock()
        self._users = 0
        self._restore()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.reset_after_fork)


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
