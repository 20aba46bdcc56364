"""Read and write one matrix."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import split_matrix
from elliptope.core.matrices import ROUNDING, require_finite
from elliptope.core.types import FloatArray, Labels
from elliptope.files.atomic import replacing
from elliptope.files.cells import label_text, parse_number, typed_labels
from elliptope.files.corners import find_labelled, without_spss_rows
from elliptope.files.layout import Table, find_table
from elliptope.files.loading import FilePath, as_path, is_array_file, read_array, read_sheets
from elliptope.files.pairs import assemble_pairs, find_pairs
from elliptope.files.sheet import NUMBER, WORD, Sheet
from elliptope.files.square import assemble_square, made_symmetric, with_numeric_labels
from elliptope.files.tables import TABLE_SUFFIXES, require_suffix, row_writer
from elliptope.runtime.devices import to_numpy

if TYPE_CHECKING:
    import pandas as pd

MATRIX_SUFFIXES = (*TABLE_SUFFIXES, ".npy", ".npz")


def read_matrix(path: FilePath, *, sheet: str | None = None, cell_range: str | None = None) -> "pd.DataFrame":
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


def as_frame(values: FloatArray, labels: Labels | None) -> "pd.DataFrame":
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


def _are_positions(columns: "pd.Index[Any]") -> bool:
    import pandas as pd

    return isinstance(columns, pd.RangeIndex) and columns.equals(pd.RangeIndex(len(columns)))


def write_matrix(matrix: Any, path: FilePath) -> None:
    """Write a matrix so that `read_matrix` gives it back to the last digit.

    A failure leaves an existing file as it was. A label that looks like a formula stays text: in a
    CSV file it gets a leading apostrophe, which `read_matrix` removes.

    Parameters
    ----------
    matrix
        A square array or DataFrame. NaN is written as a blank.
    path
        Ends in .csv, .tsv, .txt (with tabs) or .xlsx; or in .npy or .npz, which hold no labels.

    Examples
    --------
    >>> import elliptope as el
    >>> path = getfixture("tmp_path") / "risks.csv"
    >>> el.write_matrix([[1, 0.25], [0.25, 1]], path)
    >>> print(path.read_text(), end="")
    1.0,0.25
    0.25,1.0
    """
    file = as_path(path)
    suffix = require_suffix(file, MATRIX_SUFFIXES)
    values, labels = split_matrix(to_numpy(matrix), "matrix")
    if np.isinf(values).any():
        require_finite(np.where(np.isnan(values), 0, values), "matrix", labels)
    if suffix in (".npy", ".npz"):
        with replacing(file) as temporary, temporary.open("wb") as stream:
            np.save(stream, values) if suffix == ".npy" else np.savez(stream, matrix=values)
    elif labels is None or _are_positions(matrix.columns):
        with row_writer(file, values.shape) as writer:
            writer.write_numbers(values)
    else:
        texts = [label_text(label).strip() for label in labels]
        if "" in texts or len(set(texts)) < len(texts):
            raise InputError("Some labels are blank or look the same when written. Give each variable its own name.")
        with row_writer(file, (len(values) + 1, len(values) + 1), texts) as writer:
            # Without a word in the corner, labels such as 0.5 could pass for a row of the matrix.
            like_entries = any(0 < abs(parse_number(text)) < 1 for text in texts)
            writer.write_row(["label" if like_entries else None, *labels])
            writer.write_numbers(values, [[label] for label in labels])
