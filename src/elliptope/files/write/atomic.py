"""Write a file so that a failure never damages the one it replaces."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from elliptope.core.errors import InputError
from elliptope.files.paths import refuse_url
from elliptope.runtime.memory import format_size


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and rename it to `path` if the block succeeds."""
    with write_failure(path, "Nothing was changed; mend that or write elsewhere."):
        target = writable_target(path)
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file. Choose another name.")
        temporary = target.with_name(f".elliptope-{secrets.token_hex(6)}{Path(path).suffix}")
        try:
            temporary.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def writable_target(path: str | os.PathLike[str]) -> Path:
    """Return where `path` leads, so that a link is written through and not over. Its folder must exist."""
    refuse_url(path)
    given = Path(os.path.expanduser(path))  # noqa: PTH111  Path raises on an unknown ~name.
    target = Path(os.path.realpath(given))
    # Resolving turns missing/../file into a file that the checks against overwriting, given that name, cannot see.
    for folder in (target.parent, given.parent):
        if not folder.is_dir():
            raise InputError(f"Cannot write {path}: the folder {folder} does not exist. Create it first.")
    return target


@contextmanager
def write_failure(path: str | os.PathLike[str], advice: str) -> Iterator[None]:
    """Report the operating system's refusal, such as a full disk, as the user's to mend."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. {advice}") from error


def require_space(path: Path, size: int) -> None:
    """Refuse at once a file that cannot fit on its disk."""
    free = shutil.disk_usage(path.parent).free
    if size > free:
        raise InputError(
            f"The output would take at least {format_size(size)}, and its disk has {format_size(free)} free. "
            "Ask for fewer draws, or write elsewhere."
        )
