"""Compile kernels with Numba: serial, cached on disk, and without the GIL."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from elliptope.runtime.compile_cache import KernelCache
from elliptope.runtime.progress import on_terminal

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, *, cache: bool, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    if cache:
        with contextlib.suppress(RuntimeError, OSError):  # No writable folder, or no source: compile in each process.
            compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Kernels do not validate their arguments."""
    return _compile(function, cache=True)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. Calling it from Python would crash."""
    return _compile(function, cache=False, no_cpython_wrapper=True, forceinline=True)


def lean_helper(function: Function) -> Function:
    """Compile a `helper` that allocates nothing. It counts no references, which is costly in an inner loop."""
    return _compile(function, cache=False, no_cpython_wrapper=True, forceinline=True, _nrt=False)


def reduction(function: Function) -> Function:
    """Compile a `helper` whose sums may be reordered, so that they vectorise."""
    return _compile(function, cache=False, no_cpython_wrapper=True, forceinline=True, fastmath={"reassoc", "contract"})


class _FirstUseNotice(event.Listener):
    """Explain the pause, when a kernel is not in the cache."""

    shown = False

    def on_start(self, event: Any) -> None:
        ours = event.data["dispatcher"].py_func.__module__.startswith("elliptope.")
        if ours and not self.shown and on_terminal():
            self.shown = True
            print("elliptope: compiling for this machine, which happens once.", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _FirstUseNotice())
