"""Read one matrix."""

from pathlib import Path

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import split_matrix
from elliptope.core.matrices import ROUNDING, require_finite
from elliptope.core.types import FloatArray, Frame, Labels
from elliptope.files.cells import typed_labels
from elliptope.files.detect.corners import find_labelled, without_spss_rows
from elliptope.files.detect.layout import Table, find_table
from elliptope.files.detect.pairs import assemble_pairs, find_pairs
from elliptope.files.detect.square import assemble_square, made_symmetric, with_numeric_labels
from elliptope.files.paths import FilePath, as_path
from elliptope.files.read.loading import is_array_file, read_array, read_sheets
from elliptope.files.sheet import NUMBER, WORD, Sheet


def read_matrix(path: FilePath, *, sheet: str | None = None, cell_range: str | None = None) -> Frame:
    """Read a symmetric matrix of at most 30,000 variables, as people save it.

    The matrix is found among titles and notes. It may be labelled or not, a triangle, a list of
    pairs, or a table from a journal or from SPSS. It need not be a valid correlation matrix.

    Parameters
    ----------
    path
        CSV, TSV or other text; a workbook (.xlsx, .xlsm, .xlsb, .xls, .ods); .npy, or .npz with one array.
    sheet, cell_range
        The name of a sheet, and cells such as ``"B2:H8"``, labels included. They are needed only to
        choose among several matrices.

    Returns
    -------
    pandas.DataFrame
        In the order of the file's columns, and numbered from 0 if the file has no labels. A triangle is
        mirrored. A blank on the diagonal is 1, unless the diagonal holds other numbers. Any other blank is NaN.

    Examples
    --------
    >>> import elliptope as el
    >>> path = getfixture("tmp_path") / "risks.csv"
    >>> _ = path.write_text("Year end\\n\\n;Equity;Rates\\nEquity;100%\\nRates;-12,5%;100%\\n")
    >>> el.read_matrix(path)
            Equity  Rates
    Equity   1.000 -0.125
    Rates   -0.125  1.000
    """
    return as_frame(*load_matrix(path, sheet, cell_range))


def as_frame(values: FloatArray, labels: Labels | None) -> Frame:
    import pandas as pd

    index = None if labels is None else pd.Index(labels)
    return pd.DataFrame(values, index=index, columns=index, copy=False)


def load_matrix(path: FilePath, sheet: str | None, cell_range: str | None) -> tuple[FloatArray, Labels | None]:
    """Return the values and labels of `read_matrix`. A small file needs no pandas, which is slow to load."""
    file = as_path(path)
    if is_array_file(file):
        return _from_array(read_array(file, sheet, cell_range), file), None
    return matrix_in(read_sheets(file, sheet, cell_range))


def matrix_in(sheets: list[Sheet]) -> tuple[FloatArray, Labels | None]:
    table = _only_matrix(sheets)
    values, names = assemble_pairs(table) if _lists_pairs(table) else assemble_square(table)
    diagonal = np.diagonal(values)
    if np.isnan(diagonal).any() and not (np.abs(diagonal - 1) > ROUNDING).any():
        np.fill_diagonal(values, np.where(np.isnan(diagonal), 1, diagonal))
    return values, None if names is None else typed_labels(names)


def _from_array(array: FloatArray, path: Path) -> FloatArray:
    if array.ndim == 3 and len(array) > 1:
        raise InputError(f"{path} holds {len(array)} matrices. Save the one you want by itself.")
    values, _ = split_matrix(array[0] if array.ndim == 3 and len(array) else array, str(path))
    if np.isinf(values).any():
        require_finite(np.where(np.isnan(values), 0, values), str(path), None)
    return made_symmetric(values, str(path), lambda i, j: f"entry ({i}, {j})")


def _lists_pairs(table: Table) -> bool:
    return table.header is None and len(table.label_columns) == 2 and len(table.columns) == 1


def _only_matrix(sheets: list[Sheet]) -> Table:
    found = [table for sheet in sheets for table in _candidates(sheet)]
    if len(found) > 1:
        raise InputError(
            f"{sheets[0].path} holds {len(found)} matrices: {'; '.join(table.describe() for table in found[:20])}. "
            "Choose one with --sheet or --range (sheet= or cell_range= in Python)."
        )
    # With no candidate, the likeliest sheet is read all the same, so that the message names what is wrong with it.
    return found[0] if found else find_table(max(sheets, key=lambda sheet: (sheet.kinds == NUMBER).sum()).compact())


def _candidates(whole: Sheet) -> list[Table]:
    height, width = whole.kinds.shape
    # With no labels and no diagonal, even blank rows and columns count.
    bare = height == width and not np.diagonal(whole.kinds).any() and WORD not in whole.kinds
    if bare and not (np.abs(whole.numbers) > 1).any():
        return [Table(whole, None, [], np.arange(height), np.arange(width))]
    sheet = without_spss_rows(whole.compact())
    if pairs := find_pairs(sheet):
        return [pairs]
    if labelled := find_labelled(sheet):
        return labelled
    try:
        table = with_numeric_labels(find_table(sheet))
    except InputError:
        return []
    return [table] if len(table.rows) == len(table.columns) > 1 else []
