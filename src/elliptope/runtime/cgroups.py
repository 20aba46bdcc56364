"""The share of a Linux machine that a container or a batch job may use.

A process belongs to a control group, and every group above that one may set a limit too. SLURM, for
one, limits the job and runs its tasks in groups below. Both versions of the interface are read.
"""

import functools
import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MEMBERSHIP, _ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_HELD_MEMORY = ("anon", "shmem"), ("total_rss", "total_shmem")  # By version. The file cache gives way when needed.


def free_memory() -> float:
    """Return the bytes that are left under the tightest limit, or infinity."""
    free = math.inf
    for group in _groups("memory"):
        for file, held in zip(("memory.max", "memory.limit_in_bytes"), _HELD_MEMORY, strict=True):
            if (limit := _read(group / file)).isdigit():
                words = _read(group / "memory.stat").split()
                used = sum(int(words[words.index(name) + 1]) for name in held if name in words)
                free = min(free, max(int(limit) - used, 0))
    return free


@functools.cache
def cpu_quota() -> float:
    """Return how many cores the tightest quota keeps busy, rounded up, or infinity."""
    cores = math.inf
    for group in _groups("cpu"):
        words = _read(group / "cpu.max").split() or [
            _read(group / f"cpu.cfs_{name}_us") for name in ("quota", "period")
        ]
        if all(map(str.isdigit, words)):
            cores = min(cores, math.ceil(int(words[0]) / int(words[1])))
    return cores


def _groups(controller: str) -> Iterator[Path]:
    """Yield our group's folder and those above it. A container may see only the top one."""
    for line in _read(_MEMBERSHIP).splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):  # Version 2 names none.
            path = PurePosixPath(group.lstrip("/"))
            yield from (_ROOT / controllers / folder for folder in (path, *path.parents))


def _read(file: Path) -> str:
    try:
        return file.read_text(errors="replace").strip()
    except OSError:
        return ""
