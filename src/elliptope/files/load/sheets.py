"""Open a text file or a workbook as sheets of cells."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from elliptope.core.errors import InputError
from elliptope.files.choices import Choices
from elliptope.files.load.text import read_text
from elliptope.files.load.workbooks import WORKBOOK_SUFFIXES, read_workbook
from elliptope.files.sheet import UNCALCULATED, Sheet


@contextmanager
def opened(path: Path, choices: Choices) -> Iterator[tuple[list[Sheet], list[str]]]:
    """Yield the chosen or else the visible sheets, without blank rows or columns, and the names of all that exist."""
    wanted, cell_range = choices.sheet, choices.cell_range
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        sheets, tabs = read_workbook(path, wanted)
    elif wanted is not None:
        raise InputError(f"{path} is not a workbook, so it has no sheet {wanted!r}. Leave out the sheet.")
    else:
        sheets, tabs = [read_text(path, choices.encoding)], []
    if cell_range is not None:
        sheets = [sheet.within(cell_range) for sheet in sheets]
    sheets = [sheet.compact() for sheet in sheets if sheet.kinds.any()]
    if not sheets:
        part = f"The range {cell_range} of " if cell_range else f"The sheet {wanted!r} of " if wanted else ""
        raise InputError(f"{part}{path} is empty. Check that it is the one you meant.")
    try:
        with np.errstate(over="ignore", invalid="ignore"):  # A cell may hold any number, or an error as infinity.
            yield sheets, tabs
    except InputError as error:
        # Such cells among its labels make a table unrecognisable, and the error would hide the cause.
        if len(sheets) == 1 and " holds " not in str(error).replace("it holds no", ""):
            for row, column in np.argwhere((sheets[0].texts == UNCALCULATED) | (sheets[0].texts == "..."))[:1]:
                raise sheets[0].not_a_number(row, column) from error
        raise
