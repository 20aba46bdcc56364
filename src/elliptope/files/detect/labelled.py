"""Find the matrices in a sheet by what marks them: the same labels across the top and down the side.

Whatever a program prints between and around those rows and columns is passed over here, with no rule for it.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from elliptope.core.types import BoolArray, FloatArray
from elliptope.files.cells import DASHES, STARS
from elliptope.files.detect.names import NUMBERED, loose_key, names_correlation
from elliptope.files.sheet import NUMBER, WORD, Sheet
from elliptope.files.table import Table

_MAX_CORNERS, _MAX_OTHER_ROWS = 3000, 2000
_REACH = 4
"""The first label may stand this many cells from the corner, past means, counts or the name of a statistic."""


def find_labelled(sheet: Sheet) -> list[Table]:
    """Return every block whose row labels mostly match its column labels."""
    blocks = list(_repeated_blocks(sheet))
    taken, corners = np.zeros(sheet.kinds.shape, bool), _possible_corners(sheet)
    for parts in blocks:
        corners[parts[0].header : parts[-1].rows[-1] + 1] = False

    @functools.cache
    def last_rows(column: int) -> dict[str, int]:
        rows = np.flatnonzero(sheet.kinds[:, column])[: len(sheet.columns) + _MAX_OTHER_ROWS].tolist()
        return {key: row for row in rows for key in _row_keys(sheet.text(row, column))}

    for top, side in itertools.islice(_in_order(corners, sheet), _MAX_CORNERS):
        if corners[top, side] and (table := _table_at(sheet, top, side, last_rows(side), taken[top])):
            area = slice(top, table.rows[-1] + 1), slice(side, table.columns[-1] + 1)
            taken[area], corners[area] = True, False
            if blocks and _continues(blocks[-1], table):
                blocks[-1].append(table)
            else:
                blocks.append([table])
    tables = [table for table in map(_unwrapped, blocks) if _mostly_matches(table)]
    tables.sort(key=lambda table: (table.sheet.rows[table.rows[0]], table.side))
    return [table for table in tables if len(table.rows) > 1] or tables


def _repeated_blocks(sheet: Sheet) -> Iterator[list[Table]]:
    """Yield the parts of each print that repeats the same rows under new columns.

    That shape is proof enough of a wrapped print, even where a part is too narrow or empty to be found by itself.
    A part that stands apart could be another table, so its columns must be among the rows.
    """
    end = 0
    for first, second in itertools.pairwise(np.flatnonzero(sheet.kinds[:, 0] == 0).tolist()):
        parts, labels = list[Table](), sheet.texts[first + 1 : second, 0].tolist()
        for top in range(first, len(sheet.rows), second - first) if first >= end and len(labels) > 1 else ():
            rows = slice(top + 1, top + second - first)
            columns = np.flatnonzero(sheet.kinds[top : rows.stop, 1:].any(axis=0)) + 1
            part = Table(sheet, top, [0], np.arange(rows.start, rows.stop), columns)
            if sheet.kinds[top, 0] or sheet.texts[rows, 0].tolist() != labels:
                break
            if parts and sheet.row_gaps[top] and not _continues(parts, part):
                break
            parts.append(part)
        names = [name for part in parts for name in part.column_names() or []]
        if len(parts) > 1 and len(set(names)) == len(names) <= len(labels) + 1:
            end = parts[-1].rows[-1]
            yield parts


def _in_order(corners: BoolArray, sheet: Sheet) -> Iterator[tuple[int, int]]:
    """Try the rows from the top. In each, try columns of words before numbers, and the nearest to the matrix first."""
    for top in np.flatnonzero(corners.any(axis=1)).tolist():
        sides = np.flatnonzero(corners[top])[::-1].tolist()
        yield from ((top, side) for side in sorted(sides, key=lambda side: sheet.kinds[top + 1, side] == NUMBER))


def _row_keys(text: str) -> list[str]:
    numbered = NUMBERED.fullmatch(text) if text[:1] in "(0123456789" else None
    return [loose_key(text), *(map(loose_key, numbered.groups()) if numbered else ())]


def _soon(cells: BoolArray) -> BoolArray:
    """Whether any of the next few rows is set."""
    found = np.zeros_like(cells)
    for step in range(1, _REACH + 1):
        found[:-step] |= cells[step:]
    return found


def _possible_corners(sheet: Sheet) -> BoolArray:
    """Numbers can be labels only along the top and the left edge of the numbers."""
    filled, is_word, is_number = sheet.kinds > 0, sheet.kinds == WORD, sheet.kinds == NUMBER
    at_top = np.concatenate([[True], ~is_number[:-1].any(axis=1)]) | sheet.row_gaps
    at_left = np.concatenate([[True], ~is_number[:, :-1].any(axis=0)]) | sheet.column_gaps
    heads = is_word | (filled & (at_top[:, None] | (~filled & at_left).any(axis=1, keepdims=True)))
    heads[:-2] &= ~(is_word[1:-1] & is_word[2:])
    corners = _soon(is_word) | (_soon(filled) & at_left & ~is_number)
    return np.asarray(corners & _soon(heads.T).T)


def _table_at(sheet: Sheet, top: int, side: int, last_rows: dict[str, int], taken: BoolArray) -> Table | None:
    columns, keys, apart = list[int](), set[str](), False
    for column in range(side + 1, len(sheet.columns)):
        name = loose_key(sheet.text(top, column))
        awaited, apart = last_rows.get(name, 0) > top, apart or sheet.column_gaps[column]
        if taken[column] or (not keys and len(columns) > 3 * _REACH):
            break
        if awaited or not (keys and apart):
            columns.append(column)
            apart = False
        if awaited:
            keys.add(name)
    if not keys:
        return None

    rows: list[int] = []
    seen, headers = dict[str, int](), 0
    start = next(k for k in columns if loose_key(sheet.text(top, k)) in keys)
    kinds = sheet.kinds[:, start : columns[-1] + 1]
    with_numbers, with_words = (kinds == NUMBER).any(axis=1).tolist(), (kinds == WORD).any(axis=1).tolist()
    for row in range(top + 1, min(len(sheet.rows), top + len(keys) + _MAX_OTHER_ROWS)):
        key = next((key for key in _row_keys(sheet.text(row, side)) if key in keys), None)
        apart = bool(rows and sheet.row_gaps[rows[-1] + 1 : row + 1].any())
        if key in seen and (apart or (len(rows) > len(seen) == len(keys) and sheet.row_gaps[rows[-1]])):
            rows = rows if apart else rows[:-1]  # That was a header of numbers.
            break
        if key is None and with_words[row] and not with_numbers[row]:  # Units, a note, or the next header.
            words = [sheet.text(row, start + k) for k in np.flatnonzero(kinds[row] == WORD)]
            headers += 0 if rows else 1 + int(sheet.row_gaps[top + 1 : row + 1].any())
            if headers > 1 or (rows and any(x[0].isalpha() and (apart or loose_key(x) in last_rows) for x in words)):
                break
        elif key is not None or kinds[row].any():
            rows.append(row)
            seen |= {} if key is None else {key: row}
    if not seen:
        return None
    table = Table(sheet, top, [side], np.array(rows), np.array(columns))
    by_words = any(sheet.kinds[row, side] != NUMBER and sheet.text(row, side) not in DASHES for row in seen.values())
    return table if by_words or _has_numeric_labels(table) else None


def _has_numeric_labels(table: Table) -> bool:
    """Tell numbers that are labels from the first row of an unlabelled matrix, which also equals its first column."""
    sheet, top, texts = table.sheet, table.header or 0, table.column_names() or []
    names, corner = sheet.numbers[top, table.columns], sheet.kinds[top, table.side]
    distinct = len(set(texts)) == len(texts)
    has_diagonal = bool((table.body.kinds.diagonal() == NUMBER).all()) and NUMBER not in sheet.kinds[:top]
    if (np.abs(names) > 1).any() or (has_diagonal and "%" in texts[0] and "%" not in table.body.text(0, 0)):
        return corner != NUMBER and (distinct or has_diagonal)
    return corner != NUMBER and has_diagonal and distinct and (corner == WORD or like_labels(names))


def like_labels(numbers: FloatArray) -> bool:
    """Whether numbers are whole or in order, like codes or tenors, and unlike correlations or means."""
    steps = np.sign(np.diff(numbers))
    ordered = abs(steps.sum()) == len(steps) > 1 or (len(steps) == 1 and 0 < numbers[0] < numbers[1])
    return len(set(numbers.tolist())) == len(numbers) and bool(ordered or not (numbers % 1 > 0).any())


def _keys(table: Table) -> tuple[set[str], set[str]]:
    across = set(map(loose_key, table.column_names() or []))
    return across - {""}, {key for name in table.row_names() or [] for key in _row_keys(name)} - {""}


def _mostly_matches(table: Table) -> bool:
    (across, down), height = _keys(table), sum(map(bool, table.row_names() or []))
    shared = len(across & down)
    matched = [loose_key(name) in down for name in table.column_names() or []]
    kinds = table.body.kinds[:, matched]
    if shared == 1:  # Any two lines of a list of pairs can share one name, so the table must be tiny and plain.
        plain = WORD not in table.body.kinds and NUMBER not in table.sheet.kinds[table.header, table.columns[1:]]
        return plain and NUMBER in kinds and table.side == 0 and len(table.sheet.columns) + height <= 5
    matches = 2 * shared >= min(len(across), height) and height <= 3 * len(across) + 10
    words = table.body.texts[(table.body.kinds == WORD) & matched]
    return matches and 3 * sum(not STARS.fullmatch(word) for word in words) < kinds.size


def _continues(parts: list[Table], table: Table) -> bool:
    """Whether a block holds further columns of a matrix that was too wide for the page."""
    across, down = _keys(table)[0], _keys(parts[0])[1]
    return across <= down and all(across.isdisjoint(_keys(part)[0]) for part in parts)


def _unwrapped(parts: list[Table]) -> Table:
    """Put the parts of a wrapped print side by side, matching their rows by label."""
    parts = list(map(coefficient_rows, parts))
    if len(parts) == 1:
        return parts[0]
    sheet, pieces = parts[0].sheet, []
    names = list(dict.fromkeys(name for part in parts for name in part.row_names() or [] if name))
    for part in [replace(parts[0], columns=np.array([parts[0].side])), *parts]:
        row_of = dict(zip(part.row_names() or [], part.rows.tolist(), strict=True))
        rows = np.array([part.header, *(row_of.get(name, part.header) for name in names)])
        cells = [grid[np.ix_(rows, part.columns)] for grid in (sheet.kinds, sheet.numbers, sheet.texts)]
        for grid, blank in zip(cells, (0, np.nan, None), strict=True):
            grid[1:][rows[1:] == part.header] = blank
        pieces.append((*cells, np.broadcast_to(sheet.rows[rows, None], cells[0].shape), sheet.columns[part.columns]))
    kinds, numbers, texts, moved, columns = map(np.hstack, zip(*pieces, strict=True))
    kinds[1:, 0], texts[1:, 0] = WORD, names
    joined = replace(sheet, kinds=kinds, numbers=numbers, texts=texts, moved=moved, rows=moved[:, 0], columns=columns)
    return Table(joined, 0, [0], np.arange(1, len(kinds)), np.arange(1, len(columns)))


def coefficient_rows(table: Table) -> Table:
    """Where a column names each row's statistic, keep the rows of correlations. A label holds until the next one."""
    sheet, rows = table.sheet, table.rows
    if len(rows) < 3 or len(table.columns) < 2 or not table.label_columns:
        return table
    side = table.side
    for column in range(max(side - 2, 0), min(side + 3, len(sheet.columns))):
        if 2 * (sheet.kinds[rows, column] == WORD).sum() > len(rows):
            texts = [sheet.text(row, column) for row in rows.tolist()]
            chosen = [text for text, count in Counter(texts).items() if count > 1 and names_correlation(text)]
            if len(chosen) == 1 and (column != side or texts.count(chosen[0]) >= len(table.columns)):
                table = replace(table, label_rows=table.holding_rows(side), label_columns=[side] * (column != side))
                return table.part(np.flatnonzero(np.array(texts) == chosen[0]), np.flatnonzero(table.columns != column))
    return table
