"""Refuse a request that cannot fit, before any work is done."""

from pathlib import Path

from elliptope.core.errors import InputError

_ALWAYS_FITS = 2**27
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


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

    free = psutil.virtual_memory().available
    # Inside a container, psutil reports the host's memory.
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit))
    if size > free:
        raise InputError(f"{what} would take {format_size(size)} of memory, and {format_size(free)} is free. {remedy}")
