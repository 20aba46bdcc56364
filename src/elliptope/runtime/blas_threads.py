"""Hold BLAS to one thread while we compute, and give the host its settings back.

threadpoolctl finds the libraries, but we set their limits ourselves. It lets only one thread change
OpenBLAS's limit, and ours may be entered and left by any thread, in any order.
"""

import functools
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

_Swap: TypeAlias = Callable[[int], int]
"""Sets the calling thread's own limit, and returns the one before."""


@dataclass
class _SharedLimit:
    """A limit that holds for the whole process. The host may change it at any time, and its latest wish counts."""

    read: Callable[[], int]
    write: Callable[[int], object]
    hosts: int = 1

    def hold(self) -> None:
        if (threads := self.read()) != 1:
            self.hosts = threads
            self.write(1)

    def release(self) -> None:
        if self.hosts != 1 and self.read() == 1:
            self.write(self.hosts)
        self.hosts = 1


def _swap_openmp(runtime: Any, threads: int) -> int:
    before = int(runtime.omp_get_max_threads())
    runtime.omp_set_num_threads(threads)
    return before


@functools.cache
def _limits() -> tuple[list[_SharedLimit], list[_Swap]]:
    """Return the limits of the whole process, and those that each thread has for itself."""
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    shared: list[_SharedLimit] = []
    own: list[_Swap] = []
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        symbols = library.dynlib
        if library.internal_api == "mkl":
            own.append(symbols.MKL_Set_Num_Threads_Local)
        elif library.internal_api != "openblas":
            shared.append(_SharedLimit(library.get_num_threads, library.set_num_threads))
        elif library.threading_layer == "openmp" and hasattr(symbols, "omp_set_num_threads"):
            own.append(functools.partial(_swap_openmp, symbols))
        else:
            getter = next(name for name in library.check_symbols if hasattr(symbols, name))
            shared.append(_SharedLimit(symbols[getter], symbols[getter.replace("_get_", "_set_")]))
    return shared, own


class _ThisThread(threading.local):
    depth = 0
    own_limits: list[int]


class _SerialBlas:
    """A context in which BLAS has one thread. Each thread that computes must enter it, and may do so again."""

    def __init__(self) -> None:
        self._lock, self._thread = threading.Lock(), _ThisThread()
        self._users = 0

    def __enter__(self) -> None:
        if self._thread.depth == 0:
            with self._lock:
                shared, own = _limits()
                for limit in shared:
                    limit.hold()
                self._users += 1
            self._thread.own_limits = [swap(1) for swap in own]
        self._thread.depth += 1

    def __exit__(self, *exception: object) -> None:
        self._thread.depth -= 1
        if self._thread.depth == 0:
            # Backwards, since two libraries may share one OpenMP runtime.
            for swap in reversed(_limits()[1]):
                swap(self._thread.own_limits.pop())
            with self._lock:
                self._keep_users(self._users - 1)

    def _keep_users(self, users: int) -> None:
        if self._users and not users:
            for limit in _limits()[0]:
                limit.release()
        self._users = users

    def reset_after_fork(self) -> None:
        """Forget the parent's other threads, which do not exist in the child."""
        self._lock = threading.Lock()
        self._keep_users(min(self._thread.depth, 1))


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.reset_after_fork)
