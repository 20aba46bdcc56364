"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from elliptope.core.errors import MissingExtraError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs the package {error.name}, which is in the '{extra}' extra. "
            f"In elliptope's source folder, run: pip install '.[{extra}]'"
        ) from error
