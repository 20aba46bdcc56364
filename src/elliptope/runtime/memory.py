"""Refuse a request that cannot fit, before any work is done."""

from elliptope.core.errors import InputError
from elliptope.runtime.cgroups import free_memory

_ALWAYS_FITS = 2**27


def format_size(size: int) -> str:
    """Write a number of bytes for people."""
    if size >= 10**21:
        return "more than 1000 EB"
    power = (len(str(size)) - 1) // 3
    return f"{size / 1000**power:.4g} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB', 'EB')[power]}"


def require_memory(size: int, what: str, remedy: str) -> None:
    """Raise unless `size` more bytes fit in memory."""
    if size <= _ALWAYS_FITS:
        return
    import psutil

    free = int(min(psutil.virtual_memory().available, free_memory()))  # psutil sees the whole machine.
    if size > free:
        raise InputError(f"{what} would take {format_size(size)} of memory, and {format_size(free)} is free. {remedy}")
