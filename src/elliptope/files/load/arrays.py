"""Open a NumPy file."""

import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from elliptope.core.checks import as_floats
from elliptope.core.errors import InputError
from elliptope.core.labels import listing
from elliptope.core.types import FloatArray
from elliptope.files.choices import Choices
from elliptope.files.paths import reading
from elliptope.files.sheet import require_variables
from elliptope.runtime.memory import require_memory


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in {".npy", ".npz"}


def read_array(path: Path, choices: Choices) -> FloatArray:
    """Return the array in a .npy file, or the only one in a .npz file."""
    from tokenize import TokenError

    if choices.sheet is not None or choices.cell_range is not None:
        raise InputError(f"{path} is a NumPy file, which has no sheets or cells. Leave out the sheet and the range.")
    with reading(path, ValueError, EOFError, SyntaxError, TokenError, RuntimeError, zipfile.BadZipFile, zlib.error):
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                return _load_array(file, path)
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if len(names) != 1:
                shown = listing(name.removesuffix(".npy") for name in names)
                raise InputError(f"{path} holds {len(names)} arrays ({shown}). Save the one you want by itself.")
            with archive.open(names[0]) as member:
                return _load_array(member, path)


def _load_array(file: IO[bytes], path: Path) -> FloatArray:
    npy = np.lib.format
    shape = (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)[0]
    require_variables(shape[-1] if len(shape) > 1 else 1, path)
    require_memory(16 * int(np.prod(shape, dtype=object)), f"Reading {path}", "Use a smaller file.")
    file.seek(0)
    return as_floats(npy.read_array(file), str(path))
