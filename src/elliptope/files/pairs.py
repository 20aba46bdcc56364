"""A matrix written as one pair of variables per row."""

import numpy as np

from elliptope.core.memory import require_memory
from elliptope.core.types import FloatArray
from elliptope.files.layout import Table
from elliptope.files.loading import require_variables
from elliptope.files.sheet import NUMBER, WORD, Sheet


def find_pairs(sheet: Sheet) -> Table | None:
    """Return a list of pairs: two columns of labels and one of numbers, perhaps after a column of row numbers."""
    kinds = sheet.kinds
    if kinds.shape[1] not in (3, 4):
        return None
    first, second, third = range(kinds.shape[1])[-3:]
    rows = np.flatnonzero(kinds[:, first] & 3 > 0)
    rows = rows[kinds[rows, second] > 0]
    values = np.flatnonzero(kinds[rows, third] == NUMBER)
    if not len(values):
        return None
    headers = np.flatnonzero(kinds[rows[: values[0]], third] == WORD)
    rows = rows[headers[-1] + 1 if len(headers) else 0 :]
    if (kinds[rows[0] :, third] == NUMBER).sum() > len(values):
        return None
    names = kinds[rows][:, [first, second]]
    worded = (names != NUMBER).any(axis=0).all() and (names == WORD).any(axis=0).all()
    if worded and (names[:, 1] == WORD).sum() < (names[:, 1] == NUMBER).sum():
        worded = False
    if not worded and not (first == 0 and _numbered_pairs(sheet.numbers[rows], kinds[:, 0], len(headers) > 0)):
        return None
    if worded and first and len(rows) <= 3 and not len(headers):
        return None
    return Table(sheet, None, [first, second], rows, np.array([third]))


def _numbered_pairs(cells: FloatArray, first_column: np.ndarray, has_header: bool) -> bool:
    """Whether three columns of numbers are pairs of numbered variables, rather than a small matrix."""
    names = cells[:, :2]
    if not np.isfinite(names).all() or (names % 1).any() or (names < 0).any():
        return False
    small_matrix = len(cells) == 3 and np.array_equal(cells, cells.T, equal_nan=True)
    labelled = (len(cells) == 2 and cells[0, 1] == cells[1, 2] == 1) or (len(cells) == 2 and cells[0, 2] == cells[1, 1])
    distinct = len(np.unique(names, axis=0)) == len(names)
    connected = len(np.intersect1d(names[:, 0], names[:, 1])) > 0 or len(np.unique(names)) < names.size
    return (
        not small_matrix
        and not labelled
        and distinct
        and (connected or has_header)
        and not (np.abs(cells[:, 2]) > 1).any()
    )


def assemble_pairs(table: Table) -> tuple[FloatArray, list[str]]:
    """Return the symmetric matrix, NaN for pairs that are not listed, and the labels in order of appearance."""
    sheet, body = table.sheet, table.body
    pairs = list(zip(table.row_names(0) or [], table.row_names(1) or [], strict=True))
    faults = (body.kinds[:, 0] == WORD) | np.isinf(body.numbers[:, 0])
    if faults.any():
        raise body.not_a_number(int(faults.argmax()), 0)
    labels = list(dict.fromkeys(name for pair in pairs for name in pair))
    require_variables(len(labels), sheet.place)
    require_memory(16 * len(labels) ** 2, f"The matrix of {len(labels)} variables", "Split it into groups.")
    position = {label: index for index, label in enumerate(labels)}
    given = np.flatnonzero(body.kinds[:, 0] == NUMBER)
    low, high = np.sort([(position[one], position[other]) for one, other in pairs], axis=1)[given].T
    values, matrix = body.numbers[given, 0], np.full((len(labels), len(labels)), np.nan)
    matrix[low, high] = values
    clashes = ~np.isclose(matrix[low, high], values, rtol=1e-6, atol=0)
    if clashes.any():
        one = int(clashes.argmax())
        other = np.flatnonzero((low == low[one]) & (high == high[one]))[-1]
        raise sheet.error(
            f"the pair {pairs[given[one]]} is {values[one]:.10g} in cell {body.address(given[one], 0)} but "
            f"{values[other]:.10g} in cell {body.address(given[other], 0)}. Keep one of them."
        )
    return np.fmin(matrix, matrix.T), labels
