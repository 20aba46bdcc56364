"""Protect a file that is about to be read."""

from pathlib import Path

from elliptope.core.errors import InputError
from elliptope.files.paths import same_file


def protect_input(output: Path | None, file: Path) -> None:
    """Refuse to write over a file that is being read."""
    if output is not None and same_file(output, file):
        raise InputError(f"Writing to {output} would erase a file that is being read. Use another name.")
