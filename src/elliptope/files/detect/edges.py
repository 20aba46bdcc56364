"""Find a graph that is written as one edge per row."""

import re

import numpy as np

from elliptope.files.detect.names import TOTAL
from elliptope.files.detect.pairs import heads_pairs
from elliptope.files.sheet import BLANK, NUMBER, WORD, Sheet
from elliptope.files.table import Table

_WEIGHT = re.compile(r"weights?|strength|value|r|rho|corr?|correlation|edge|connected", re.I)
_NO_WEIGHT = re.compile(r"(edge[ _]?)?(id|index|key|no\.?|number)|lag|p[-_ .]?(val(ue)?)?|", re.I)
_UNIT = re.compile(r"[-–—]+|\(.*\)|\[.*\]")


def find_edges(sheet: Sheet) -> Table | None:
    """Return the list of edges, or None if the sheet looks like an adjacency table."""
    height, width = sheet.kinds.shape
    for row in range(min(height, 20)):
        for left in range(min(width - 1, 5)):
            if heads_pairs(sheet, row, left):
                return _edges(sheet, row, row + 1, left, _weight_column(sheet, row, left))
    has_attributes = width > 2 and sheet.text(height - 1, 2).startswith("{")  # As NetworkX writes them.
    if width == 1 or (width > 3 and not has_attributes):
        return None
    first = 0
    while first < height - 1 and (sheet.text(first, 0).startswith("#") or _is_title(sheet, first)):
        first += 1
    below = sheet.kinds[min(first + 1, height - 1) :]
    left = int(width == 3 and (below[:, 0] == NUMBER).all() and (below[:, 1:] == WORD).any(axis=0).all())
    if _is_table(sheet, left):
        return None
    numeric = (sheet.kinds[first + 1 :] == NUMBER).any(axis=0) & (sheet.kinds[first + 1 :] != WORD).all(axis=0)
    heads = (sheet.kinds[first] == WORD) & numeric
    has_index = left == 1 and sheet.kinds[first, 0] == BLANK
    if has_index or heads[left : left + 2].all() or np.delete(heads, [left, left + 1]).any():
        return _edges(sheet, first, first + 1, left, _weight_column(sheet, first, left))
    has_weights = width == 3 and not has_attributes and not (left and _counts_rows(sheet, first, 0))
    return _edges(sheet, None, first, left, (0 if left else 2) if has_weights else None)


def _edges(sheet: Sheet, header: int | None, first: int, left: int, weight: int | None) -> Table:
    """Leave out units under the header, comments, and totals at the end."""
    height, last = len(sheet.rows), len(sheet.rows) - 1
    if 0 < first < last and _holds_units(sheet, first, left):
        first += 1
    is_pair = (sheet.kinds[:, left : left + 2] != BLANK).all(axis=1)
    is_note = np.array([sheet.text(row, 0)[:1] in ("#", "`") for row in range(height)]) & ~is_pair
    while last > first and (is_note[last] or _is_total(sheet, last)):
        last -= 1
    rows = first + np.flatnonzero(~is_note[first : last + 1])
    return Table(sheet, header, [left, left + 1], rows, np.array([] if weight is None else [weight], np.int64))


def _weight_column(sheet: Sheet, header: int, left: int) -> int | None:
    """Return the column that is named as weights, or else the only other one of numbers that could be weights."""
    others = [k for k in range(len(sheet.columns)) if not left <= k <= left + 1]
    named = [k for k in others if _WEIGHT.fullmatch(sheet.text(header, k))]
    numeric = [k for k in others if NUMBER in sheet.kinds[header + 1 :, k] and not _counts_rows(sheet, header + 1, k)]
    unnamed = [k for k in numeric if not _NO_WEIGHT.fullmatch(sheet.text(header, k))]
    return named[0] if named else unnamed[0] if len(unnamed) == 1 else None


def _holds_units(sheet: Sheet, row: int, left: int) -> bool:
    """Whether the first row has a dash or brackets for both of its nodes, and the next has not."""
    marked = [bool(_UNIT.fullmatch(sheet.text(k, column))) for k in (row, row + 1) for column in (left, left + 1)]
    return marked == [True, True, False, False]


def _is_total(sheet: Sheet, row: int) -> bool:
    return bool(TOTAL.fullmatch(sheet.text(row, 0)) and sheet.kinds[row, 1] == BLANK and sheet.kinds[row, 2:].any())


def _counts_rows(sheet: Sheet, first: int, column: int) -> bool:
    numbers = sheet.numbers[first:, column]
    return any(np.array_equal(numbers, start + np.arange(len(numbers))) for start in (0, 1))


def _is_title(sheet: Sheet, row: int) -> bool:
    return bool(sheet.kinds[row, 1] == BLANK and sheet.row_gaps[row + 1])


def _is_table(sheet: Sheet, left: int) -> bool:
    """Tell an adjacency table of two or three nodes from a list of edges."""
    height, width = sheet.kinds.shape
    square = sheet.numbers[-width:]
    if height in (width, width + 1) and np.isin(square, (0, 1)).all():
        return True
    if square.shape == (3, 3) and WORD not in sheet.kinds[-3:]:
        symmetric = ((square == square.T) | np.isnan(square) | np.isnan(square.T)).all()
        if symmetric and len(np.unique(square.diagonal())) == 1:
            return True
    if height == width == 3 and all(sheet.text(0, k) == sheet.text(k, 0) for k in (1, 2)):
        return True
    ends = sheet.numbers[:, left : left + 2]
    return bool((ends != ends.round())[np.isfinite(ends)].any())
