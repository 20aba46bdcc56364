"""Find a graph that is written as one edge per row."""

import re

import numpy as np

from elliptope.files.detect.names import TOTAL
from elliptope.files.detect.pairs import counts_rows, heads_pairs, holds_units, is_small_matrix
from elliptope.files.sheet import BLANK, NUMBER, WORD, Sheet
from elliptope.files.table import Table

_WEIGHT = re.compile(r"weights?|strength|value|r|rho|corr?|correlation|edge|connected", re.I)
_NO_WEIGHT = re.compile(r"(edge[ _]?)?(id|index|key|no\.?|number)|lag|p[-_ .]?(val(ue)?)?|", re.I)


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
    while first < height - 1 and (
        sheet.text(first, 0)[:1] == "#" or (not sheet.kinds[first, 1] and sheet.row_gaps[first + 1])
    ):
        first += 1  # A comment or a title.
    below = sheet.kinds[min(first + 1, height - 1) :]
    left = int(width == 3 and (below[:, 0] == NUMBER).all() and (below[:, 1:] == WORD).any(axis=0).all())
    if is_small_matrix(sheet, left):
        return None
    numeric = (sheet.kinds[first + 1 :] == NUMBER).any(axis=0) & (sheet.kinds[first + 1 :] != WORD).all(axis=0)
    heads = (sheet.kinds[first] == WORD) & numeric
    has_index = left == 1 and sheet.kinds[first, 0] == BLANK
    if has_index or heads[left : left + 2].all() or np.delete(heads, [left, left + 1]).any():
        return _edges(sheet, first, first + 1, left, _weight_column(sheet, first, left))
    has_weights = width == 3 and not has_attributes and not (left and counts_rows(sheet, slice(first, None), 0))
    return _edges(sheet, None, first, left, (0 if left else 2) if has_weights else None)


def _edges(sheet: Sheet, header: int | None, first: int, left: int, weight: int | None) -> Table:
    """Leave out units under the header, comments, and totals, which have a number but only one name."""

    def is_remark(row: int) -> bool:
        name = sheet.text(row, 0)
        return name[:1] in ("#", "`") or bool(TOTAL.fullmatch(name) and sheet.kinds[row, 2:].any())

    rows = range(first + (first > 0 and holds_units(sheet, first, (left, left + 1))), len(sheet.rows))
    is_pair = (sheet.kinds[:, left] > 0) & (sheet.kinds[:, left + 1] > 0)
    kept = np.array([row for row in rows if is_pair[row] or not is_remark(row)], np.int64)
    return Table(sheet, header, [left, left + 1], kept, np.array([] if weight is None else [weight], np.int64))


def _weight_column(sheet: Sheet, header: int, left: int) -> int | None:
    """Return the column that is named as weights, or else the only other one of numbers that could be weights."""
    below, others = slice(header + 1, None), [k for k in range(len(sheet.columns)) if not left <= k <= left + 1]
    named = [k for k in others if _WEIGHT.fullmatch(sheet.text(header, k))]
    numeric = [k for k in others if NUMBER in sheet.kinds[below, k] and not counts_rows(sheet, below, k)]
    unnamed = [k for k in numeric if not _NO_WEIGHT.fullmatch(sheet.text(header, k))]
    return named[0] if named else unnamed[0] if len(unnamed) == 1 else None
