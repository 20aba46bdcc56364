"""The names of files."""

import os
from pathlib import Path

from elliptope.core.errors import InputError

FilePath = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    try:
        return Path(path).expanduser()
    except (TypeError, RuntimeError) as error:
        raise InputError(f"The path must be a file name, got {path!r}.") from error
