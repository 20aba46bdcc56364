"""Open a text file, a workbook or a NumPy file as sheets of cells."""

import csv
import datetime
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from elliptope.core.checks import as_floats
from elliptope.core.errors import ElliptopeError, InputError
from elliptope.core.labels import listing
from elliptope.core.types import FloatArray
from elliptope.files.cells import decimal_marks
from elliptope.files.read.delimited import peek_width, read_delimited
from elliptope.files.sheet import Sheet, require_variables
from elliptope.runtime.memory import require_memory

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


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


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in {".npy", ".npz"}


def read_array(path: Path, sheet: str | None = None, cell_range: str | None = None) -> FloatArray:
    """Return the array in a .npy file, or the only one in a .npz file."""
    from tokenize import TokenError

    if sheet is not None or cell_range is not None:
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


def read_sheets(path: Path, sheet: str | None = None, cell_range: str | None = None) -> list[Sheet]:
    """Return the named sheet or else all the visible ones, without those that are empty."""
    if path.suffix.lower() in _WORKBOOKS:
        sheets = _read_workbook(path, sheet)
    elif sheet is not None:
        raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}. Leave out the sheet.")
    else:
        with reading(path, ValueError, csv.Error):
            if path.stat().st_size > 2**26:
                require_variables(peek_width(path) - 1, path)
            sheets = [read_delimited(path)]
    if cell_range is not None:
        sheets = [each.within(cell_range) for each in sheets]
    sheets = [each for each in sheets if each.kinds.any()]
    if not sheets:
        where = (
            f"The range {cell_range} of {path}" if cell_range else f"The sheet {sheet!r} of {path}" if sheet else path
        )
        raise InputError(f"{where} is empty. Check that it is the one you meant.")
    return sheets


def _read_workbook(path: Path, wanted: str | None) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with (
        reading(path, ValueError, CalamineError),
        path.open("rb") as file,
        CalamineWorkbook.from_filelike(file) as book,
    ):
        tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
        if wanted is None:
            names = [tab.name for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
        elif not (names := [tab.name for tab in tabs if tab.name.casefold() == str(wanted).casefold()]):
            raise InputError(f"{path} has no sheet {wanted!r}. Its sheets are {listing((t.name for t in tabs), 30)}.")
        grids = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        cells = ((grid.name, grid.to_python(skip_empty_area=False, preserve_errors=True)) for grid in grids)
        try:
            return [_from_cells(path, name, rows) for name, rows in cells]
        except (CalamineError, ValueError) as error:
            if "Cell limit" not in str(error):
                raise
            raise InputError(
                f"A sheet of {path} spans more than 100 million cells. Clear any stray cell far from the table."
            ) from error


def _from_cells(path: Path, name: str, rows: list[list[Any]]) -> Sheet:
    marks = decimal_marks(cell for row in rows[:50] for cell in row[:50] if isinstance(cell, str))
    width = max(map(len, rows), default=0)
    sheet = Sheet.blank(str(path), name, marks.pop() if len(marks) == 1 else None, len(rows), width)
    for index, row in enumerate(rows):
        sheet.fill_numbers(index, np.array([cell if type(cell) in (float, int) else np.nan for cell in row], float))
        others = [column for column in np.flatnonzero(sheet.kinds[index] == 0).tolist() if row[column] != ""]
        if others:
            sheet.fill((index, others), [_cell_text(row[column]) for column in others])
    return sheet


def _cell_text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        cell = cell.date()
    return str(getattr(cell, "value", cell))  # An error cell has a value, such as #REF!.
