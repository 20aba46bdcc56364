"""Read a table of observations."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from elliptope.core.errors import InputError
from elliptope.core.types import FloatArray
from elliptope.files.cells import DASHES, ISO_DATE, typed_labels
from elliptope.files.detect.layout import Table, find_table, without_totals
from elliptope.files.detect.square import require_names
from elliptope.files.paths import FilePath, as_path
from elliptope.files.read.loading import is_array_file, read_array, read_sheets
from elliptope.files.sheet import MARKER, NUMBER, WORD, Sheet, require_variables


def read_data(path: FilePath, *, sheet: str | None = None, cell_range: str | None = None) -> pd.DataFrame:
    """Read observations, one per row, with one column per variable.

    Titles, notes and a closing row of totals are left out. A column of dates or names becomes the
    index. Only ISO dates such as 2024-01-31 are parsed, since 01/02/2024 could be either of two days.

    Parameters
    ----------
    path, sheet, cell_range
        As for `read_matrix`.

    Returns
    -------
    pandas.DataFrame
        Floats, with NaN for a blank or NA. The columns are numbered from 0 if the file has no header.

    Examples
    --------
    >>> import elliptope as el
    >>> path = getfixture("tmp_path") / "returns.csv"
    >>> _ = path.write_text("date,Equity,Rates\\n2024-01-31,1.5%,\\n2024-02-29,-2%,0.25%\\n")
    >>> el.read_data(path).to_numpy()
    array([[ 0.015 ,     nan],
           [-0.02  ,  0.0025]])
    """
    file = as_path(path)
    if is_array_file(file):
        array = read_array(file, sheet, cell_range)
        if array.ndim not in (1, 2) or not array.size:
            raise InputError(f"{file} must hold one row per observation, but its shape is {array.shape}.")
        return pd.DataFrame(array, copy=False)
    table = without_totals(find_table(only_sheet(read_sheets(file, sheet, cell_range))))
    require_variables(len(table.columns), file)
    names, header = table.column_names(), table.header or 0
    require_names(table.sheet, names or [], lambda index: table.sheet.address(header, table.columns[index]))
    columns = None if names is None else pd.Index(typed_labels(names))
    return pd.DataFrame(numbers_of(table.body), index=_index(table), columns=columns)


def only_sheet(sheets: list[Sheet]) -> Sheet:
    """Return the one sheet that holds a table of numbers, without its blank rows and columns."""
    counts = [int((sheet.kinds == NUMBER).sum()) for sheet in sheets]
    tables = [sheet for sheet, count in zip(sheets, counts, strict=True) if count > 1]
    if len(tables) > 1:
        raise InputError(
            f"{sheets[0].path} has numbers on several sheets: {', '.join(repr(sheet.name) for sheet in tables)}. "
            "Choose one with --sheet (sheet= in Python), or save it by itself."
        )
    return sheets[counts.index(max(counts))].compact()


def numbers_of(body: Sheet) -> FloatArray:
    """Return the cells as numbers, or name the first that is neither a number nor missing."""
    faults = (body.kinds == WORD) | np.isinf(body.numbers)
    markers = body.kinds == MARKER
    faults[markers] = [text in DASHES for text in body.texts[markers]]
    if faults.any():
        raise body.not_a_number(*np.argwhere(faults)[0])
    return body.numbers


def _index(table: Table) -> "pd.Index[Any] | None":
    levels = []
    for column in table.label_columns:
        texts = table.row_names(column) or []
        level = pd.Index(typed_labels(texts))
        if ISO_DATE.match(texts[0]):
            with suppress(ValueError):
                level = pd.to_datetime(level, format="ISO8601", cache=False)
        levels.append(level.rename(None if table.header is None else table.sheet.text(table.header, column) or None))
    return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0] if levels else None
