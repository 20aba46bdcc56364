"""What it takes to repeat a run: the command, its parameters, the version, and the hashes of the files it read."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

from elliptope import __version__
from elliptope.files.origin import files_read
from elliptope.files.paths import as_path, reading


@dataclass(frozen=True)
class _Run:
    arguments: Sequence[str]
    parameters: Callable[[], Mapping[str, Any]]
    hashes: dict[str, str | None] = field(default_factory=dict)


_run: ContextVar[_Run] = ContextVar("run")


@contextmanager
def running(arguments: Sequence[str], parameters: Callable[[], Mapping[str, Any]]) -> Iterator[None]:
    """Note the command line for `provenance`. `parameters` gives the value of each option, defaults included."""
    token = _run.set(_Run(arguments, parameters))
    try:
        yield
    finally:
        _run.reset(token)


def file_hash(name: str) -> str | None:
    """Return a file's SHA-256 as it was at the first call, so call this before replacing it. A pipe has none."""
    import hashlib

    hashes, path = _run.get().hashes, as_path(name)
    if name not in hashes and path.is_file():
        with reading(path), path.open("rb") as file:
            hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes.get(name)


def provenance(seed: int | None) -> dict[str, Any]:
    run = _run.get()
    return {
        "command": shlex.join(["elliptope", *run.arguments]),
        "parameters": dict(_flattened(run.parameters())),
        "seed": seed,
        "version": __version__,
        "files": [{"path": path, "sha256": file_hash(path)} for path in dict.fromkeys(x.path for x in files_read())],
    }


def _flattened(parameters: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Open the groups of options."""
    for name, value in parameters.items():
        if is_dataclass(value):
            yield from _flattened({each.name: getattr(value, each.name) for each in fields(value)})
        else:
            yield name, value
