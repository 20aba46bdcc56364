"""Find the matrices in a sheet by what marks them: the same labels across the top and down the side."""

import re

import numpy as np

from elliptope.core.types import IntArray
from elliptope.files.cells import label_key
from elliptope.files.detect.layout import Table
from elliptope.files.sheet import BLANK, MARKER, NUMBER, WORD, Sheet

_MAX_CORNERS = 300
_SPSS_COEFFICIENT = re.compile("pearson|correlation coefficient|korrelationskoeffizient", re.I)
NUMBERED = re.compile(r"\(?([0-9]+)(?:[.)]\s*|\s+)([^0-9\s].*)")
"""A journal's row label, such as "2. Income", whose column is headed by the number alone."""


def without_spss_rows(sheet: Sheet) -> Sheet:
    """Drop the significance and the count that SPSS prints under each row of coefficients."""
    is_word = sheet.kinds == WORD
    for column in np.flatnonzero(is_word[:, 1:8].sum(axis=0) >= 4) + 1:
        rows = np.flatnonzero(is_word[:, column])
        named = [row for row in rows if _SPSS_COEFFICIENT.search(sheet.text(row, column))]
        if len(named) > 1 and sheet.kinds[named, column - 1].all():
            statistics = np.setdiff1d(rows[rows > named[0]], named)
            statistics = statistics[sheet.kinds[statistics, column - 1] == BLANK]
            if len(statistics):
                height, width = sheet.kinds.shape
                return sheet.take(np.delete(np.arange(height), statistics), np.delete(np.arange(width), column))
    return sheet


def find_labelled(sheet: Sheet) -> list[Table]:
    """Return every block whose row labels mostly match its column labels. The sheet has no blank rows or columns."""
    tables: list[Table] = []
    rows, columns = _possible_corners(sheet)
    for _ in range(_MAX_CORNERS):
        if not len(rows):
            break
        table = _table_at(sheet, int(rows[0]), int(columns[0]))
        pending = np.arange(len(rows)) > 0
        if table is not None:
            tables.append(table)
            pending &= (rows > table.rows[-1]) | (columns < columns[0]) | (columns > table.columns[-1])
        rows, columns = rows[pending], columns[pending]
    return [table for table in tables if len(table.rows) > 1] or tables


def _possible_corners(sheet: Sheet) -> tuple[IntArray, IntArray]:
    corner, right, below = sheet.kinds[:-1, :-1], sheet.kinds[:-1, 1:], sheet.kinds[1:, :-1]
    # Labels that are numbers stand at the left edge of the numbers, or after a blank column.
    after_text = np.roll(~(sheet.kinds == NUMBER).any(axis=0), 1)
    at_left_edge = ((np.diff(sheet.columns, prepend=-2) > 1) | after_text)[:-1]
    rows, columns = np.nonzero((right > 0) & ((below == WORD) | (at_left_edge & (below > 0) & (corner != NUMBER))))
    return rows, columns


def _table_at(sheet: Sheet, top: int, left: int) -> Table | None:
    columns = _header_at(sheet, top, left)
    keys = {_key(sheet, top, column) for column in columns.tolist()}
    rows, seen = _rows_below(sheet, top, left, slice(columns[0], columns[-1] + 1), keys)
    if not seen or 2 * len(seen) < min(len(keys), len(rows)) or (len(seen) == 1 and len(keys) + len(rows) > 4):
        return None
    table = Table(sheet, top, [left], np.array(rows), columns)
    kinds = table.body.kinds
    if (kinds == WORD).sum() > (kinds != WORD).sum():
        return None
    if (sheet.kinds[top, columns] <= MARKER).all() and not (sheet.kinds[rows, left] == WORD).any():
        return table if _has_numeric_labels(table, top) else None
    return table


def _has_numeric_labels(table: Table, top: int) -> bool:
    """Tell numbers that are labels from the first row of an unlabelled matrix, which also equals its first column."""
    sheet = table.sheet
    names = sheet.numbers[top, table.columns]
    distinct = len(set(table.column_names() or [])) == len(names)
    has_diagonal = (np.diagonal(table.body.kinds) == NUMBER).all() and NUMBER not in sheet.kinds[:top]
    only_names_in_percent = "%" in "".join(table.column_names() or []) and "%" not in table.body.text(0, 0)
    if (np.abs(names) > 1).any() or (only_names_in_percent and has_diagonal):
        return distinct or bool(has_diagonal)
    # Small numbers could be the first row of a matrix whose first cell was left blank.
    steps = np.diff(names)
    ordered = (steps > 0).all() or (steps < 0).all()
    like_tenors = ordered and (len(names) > 2 or (len(names) == 2 and 0 < names[0] < names[1]))
    named = sheet.kinds[top, table.side] == WORD
    return bool(distinct and has_diagonal and (named or like_tenors or not (np.abs(names - names.round()) > 0).any()))


def _key(sheet: Sheet, row: int, column: int) -> str:
    return label_key(sheet.text(row, column)).strip("().")


def _header_at(sheet: Sheet, top: int, left: int) -> IntArray:
    """Return the columns of the header. It crosses a blank column only to reach a label that a row awaits."""
    blank = sheet.kinds[top, left + 1 :] == BLANK
    columns = np.arange(left + 1, left + 1 + (blank.argmax() if blank.any() else len(blank)))
    gaps = np.flatnonzero(np.diff(sheet.columns[columns]) > 1) + 1
    if len(gaps):
        keys = [_key(sheet, top, column) for column in columns.tolist()]
        down = {_key(sheet, row, left) for row in range(top + 1, min(len(sheet.rows), top + 2 * len(columns)))}
        for gap in gaps:
            if keys[gap] not in down or keys[gap] in keys[:gap]:
                return columns[:gap]
    return columns


def _rows_below(sheet: Sheet, top: int, left: int, across: slice, keys: set[str]) -> tuple[list[int], set[str]]:
    """Return the rows that belong under a header, and the header's labels that they bear."""
    rows: list[int] = []
    seen: set[str] = set()
    apart = False
    for row in range(top + 1, min(len(sheet.rows), top + 2 * len(keys) + 10)):
        key = _key(sheet, row, left)
        if key not in keys and (numbered := NUMBERED.fullmatch(key)):
            key = numbered[1]
        apart |= sheet.rows[row] > sheet.rows[row - 1] + 1
        kinds = sheet.kinds[row, across]
        if key in keys and key not in seen:
            seen.add(key)
        elif NUMBER not in kinds:
            if WORD in kinds and rows:
                break
            continue
        elif (apart and rows) or (not seen and len(rows) > 5):
            break
        rows.append(row)
        apart = False
    return rows, seen
