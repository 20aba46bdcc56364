"""The names of files."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from elliptope.core.errors import ElliptopeError, InputError

FilePath = str | os.PathLike[str]

_URL = re.compile(r"(?:\w+::)*([A-Za-z][A-Za-z0-9+.-]+):/+(.*)", re.S)
"""A Path has turned the two slashes into one. A single letter is a Windows drive."""


def as_path(path: FilePath) -> Path:
    try:
        refuse_url(path)
        return Path(path).expanduser()
    except (TypeError, RuntimeError) as error:
        raise InputError(f"The path must be a file name, got {path!r}.") from error


def refuse_url(path: FilePath) -> None:
    if url := _URL.fullmatch(os.fspath(path).replace(os.sep, "/")):
        raise InputError(
            f"{url[1]}://{url[2]} is a URL, and only local files can be read or written. "
            "Use a local or mounted path, and copy the file with another tool."
        )


def exists(path: FilePath) -> bool:
    """Whether the text of an option, which could be anything, names a file."""
    refuse_url(path)
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111  Path raises on a long text.


def same_file(one: FilePath, other: FilePath) -> bool:
    return exists(one) and exists(other) and as_path(one).samefile(as_path(other))


@contextmanager
def reading(path: Path, *damage: type[BaseException]) -> Iterator[None]:
    """Turn a failure to read, and the exceptions that mean `damage`, into an InputError."""
    try:
        yield
    except ElliptopeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the name and the file.") from error
    except damage as error:
        raise InputError(
            f"Cannot read {path}: {error}. It is damaged, or not what its extension says. Save it again."
        ) from error
