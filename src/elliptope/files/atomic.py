"""Write a file so that a failure never damages the one it replaces."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from elliptope.core.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and rename it to `path` if the block succeeds."""
    target = Path(os.path.realpath(path))  # Write through a link, not over it.
    temporary = target.with_name(f".elliptope-{secrets.token_hex(6)}{Path(path).suffix}")
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file. Choose another name.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
        temporary.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was changed; mend that or write elsewhere."
        ) from error
