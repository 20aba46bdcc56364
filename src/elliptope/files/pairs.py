"""A matrix written as one pair of variables per row."""

import re

import numpy as np

from elliptope.core.memory import require_memory
from elliptope.core.types import FloatArray
from elliptope.files.layout import Table
from elliptope.files.loading import require_variables
from elliptope.files.sheet import NUMBER, WORD, Sheet

_HEADER = re.compile(
    r"source,target|from,to|src,dst|first,second|start,end|i,j|u,v|row,col(umn)?|level_0,level_1|"
    r"(node|vertex|var|variable|region|roi)[ _]?[1aiu],\2[ _]?[2bjv]",
    re.IGNORECASE,
)


def heads_pairs(sheet: Sheet, row: int, column: int) -> bool:
    """Whether two cells have the usual names of columns of pairs, and are not in fact a pair."""
    names = [sheet.text(row, column), sheet.text(row, column + 1)]
    if not _HEADER.fullmatch(",".join(names)):
        return False
    return names == ["source", "target"] or set(names).isdisjoint(sheet.texts[row + 1 :, column : column + 2].ravel())


def find_pairs(sheet: Sheet) -> Table | None:
    """Return a list of pairs: two columns of labels and one of numbers, perhaps after a column of row numbers."""
    kinds = sheet.kinds
    if kinds.shape[1] not in (3, 4):
        return None
    first, second, third = range(kinds.shape[1])[-3:]
    named, valued = kinds[:, [first, second]].all(axis=1), kinds[:, third] == NUMBER
    if not (named & valued).any():
        return None
    start = int((named & valued).argmax())
    headers = [row for row in np.flatnonzero(named[:start]) if kinds[row, third] == WORD]
    headers += [start] * heads_pairs(sheet, start, first)
    top = headers[-1] + 1 if headers else 0
    rows = top + np.flatnonzero(named[top:])
    if not len(rows) or (valued & ~named)[top:].any():
        return None
    names = kinds[rows][:, [first, second]]
    worded = ((names == WORD).any(axis=0) & (2 * (names == NUMBER).sum(axis=0) <= len(rows))).all()
    if worded or (first == 0 and _numbered_pairs(sheet.numbers[rows], bool(headers))):
        return Table(sheet, None, [first, second], rows, np.array([third]))
    return None


def _numbered_pairs(cells: FloatArray, has_header: bool) -> bool:
    """Whether three columns of numbers are pairs of numbered variables, rather than a small matrix or data."""
    names = cells[:, :2]
    if not np.isfinite(names).all() or (names % 1).any() or (names < 0).any() or (np.abs(cells[:, 2]) > 1).any():
        return False
    if len(cells) <= 4 and (names <= 1).all():  # A pattern of 0 and 1.
        return False
    if len(cells) == 3 and np.array_equal(cells, cells.T, equal_nan=True):
        return False
    if len(cells) == 2 and cells[0, 2] == cells[1, 1]:  # Two variables, with numbers for labels.
        return False
    return len(np.unique(names, axis=0)) == len(names) and (has_header or len(np.unique(names)) < names.size)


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
