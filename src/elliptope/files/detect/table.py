"""Find the one table of a sheet, among titles and notes, by which cells hold numbers."""

import re
from itertools import pairwise

import numpy as np

from elliptope.core.types import BoolArray, FloatArray
from elliptope.files.cells import DASHES
from elliptope.files.detect.names import COUNTER, DATE, IDENTIFIER, STARTS_WITH_TOTAL, SUMMARY, TIME, TOTAL
from elliptope.files.sheet import MARKER, NUMBER, RANGE_REMEDY, WORD, Sheet
from elliptope.files.table import Table

_MARGIN_ROWS = 100
"""Titles and notes are looked for in this many rows at either end."""
_QUANTITY = re.compile(r"[<>~]? ?[-+−]?[0-9.,]+ ?[^-0-9/: ]+")


def find_table(sheet: Sheet, header: int | None = None, *, is_matrix: bool = False) -> Table:
    """Return the table. `header` is the number in the file of its row of names, or 0 for none, or None to look.

    In a matrix, a last row named Total or Mean may be a variable, and its shape settles a doubtful header.
    """
    is_number, is_word = sheet.kinds == NUMBER, sheet.kinds == WORD
    if header:
        is_number[sheet.rows < header] = False
    with_numbers = is_number.any(axis=1)
    if not with_numbers.any():
        raise sheet.error(f"it holds no numbers{' below its header' * bool(header)}. Check that it is the right one.")
    numeric = is_number.sum(axis=0) >= np.maximum(1, is_word[with_numbers].sum(axis=0))
    naming, worded = np.zeros(len(sheet.rows), bool), np.flatnonzero(is_word[:, numeric].any(axis=1))
    kinds = sheet.kinds[worded]
    texts, lone = (kinds[:, numeric] >= MARKER).sum(axis=1), np.count_nonzero(kinds, axis=1) == 1
    lone &= len(numeric) > 2 or numeric.sum() > 1
    naming[worded] = (2 * texts >= numeric.sum()) & (texts > (kinds[:, numeric] == NUMBER).sum(axis=1)) & ~lone

    if not header:
        heads, first = _find_header(sheet, numeric, naming, with_numbers, wanted=header is None)
        if header is None and not heads and _names_by_number(sheet, first, numeric, ask=not is_matrix):
            heads, first = [first], first + 1
    elif header - 1 in sheet.rows:
        heads = [int(np.searchsorted(sheet.rows, header - 1))]
        first = heads[0] + 1 + int(naming[heads[0] + 1 :].argmin())
    else:
        raise sheet.error(f"row {header} is blank or outside the range, so it is no header. Rows count from 1.")
    last = _last_row(sheet, first, numeric, with_numbers, totals=not is_matrix)
    _refuse_second_table(sheet, heads, first, last, naming, with_numbers)

    below = slice(first, last + 1)
    texts = np.flatnonzero(is_word[below].sum(axis=0) > is_number[below].sum(axis=0))
    # Past the first column, cells such as "5 kg" are a variable to complain about, not names.
    labels = [
        k for k in texts.tolist() if not (k and _QUANTITY.fullmatch(sheet.text(first + is_word[below, k].argmax(), k)))
    ]
    used = np.count_nonzero(sheet.kinds[below], axis=0) > 0
    if heads:  # What stands to one side is a note if it has no name or stops well short of the table's end.
        named, islands = sheet.kinds[heads].any(axis=0), np.cumsum(sheet.column_gaps)
        long = sheet.kinds[(first + last + 1) // 2 : last + 1].any(axis=0)
        used = (named | used) & (islands <= islands[named & long].max(initial=islands[named].min()))
    labels = [k for k in labels if used[k]]
    used[labels] = False
    if not len(columns := np.flatnonzero(used)):
        raise sheet.error(f"no column holds mostly numbers. Check the file, or {RANGE_REMEDY}.")
    edge = min([*labels, columns[0]])
    for k in columns[: 5 if heads else 0].tolist():
        if len(columns) > 1 and _is_index(
            sheet.text(heads[-1], k), sheet.numbers[below, k], k == columns[0], k == edge
        ):
            labels, columns = sorted([*labels, k]), columns[columns != k]
    return Table(sheet, heads[-1] if heads else None, labels, np.arange(first, last + 1), columns, tuple(heads[:-1]))


def _is_detail(sheet: Sheet, row: int) -> bool:
    """Whether a row could be a note or an export detail, such as "Rows, 250"."""
    filled = sheet.kinds[row][sheet.kinds[row] > 0]
    return len(filled) <= 2 and bool(filled[0] == WORD)


def _find_header(
    sheet: Sheet, numeric: BoolArray, naming: BoolArray, with_numbers: BoolArray, *, wanted: bool
) -> tuple[list[int], int]:
    """Return the rows that make up the names of the columns, and the first row of the body."""
    # Details hold numbers too, but stand apart from the table or above its header.
    first, filled = int(with_numbers.argmax()), np.count_nonzero(sheet.kinds[:_MARGIN_ROWS], axis=1)
    for row in range(first, len(filled) - 1):
        if with_numbers[row] and not naming[row] and not _is_detail(sheet, row):
            break
        apart = sheet.row_gaps[row + 1] and (filled[row + 1] > 2 or naming[row + 1])
        above = (filled[row] > 2 and naming[row]) or (naming[row + 1] and filled[row + 1] > 2)
        if (apart or above) and with_numbers[row + 1 :].any():
            first = row + 1 + int(with_numbers[row + 1 :].argmax())
    second, wide = min(1, len(numeric) - 1), numeric.sum() > 2
    candidates = [
        row
        for row in np.flatnonzero(naming[:first]).tolist()
        if not (
            _is_detail(sheet, row) and (DATE.fullmatch(sheet.text(row, second)) or (wide and sheet.row_gaps[row + 1]))
        )
    ]
    if not wanted or not candidates:
        return [], first

    # Group names above and units below repeat themselves or leave gaps. The names of the variables do neither.
    nearest, columns = candidates[-1], np.flatnonzero(numeric).tolist()
    together = [row for row in candidates if not sheet.row_gaps[row + 1 : nearest + 1].any()]
    names = [[sheet.text(row, column) for column in columns] for row in together]
    counts = [sum(name[:1] not in "([" for name in set(row)) for row in names]
    heads = [together[counts.index(max(counts))]]
    # It may take two rows to tell the columns apart. Merged cells leave blanks in the first.
    grouping = (
        all(names[0]) or 2 * counts[0] <= len(columns) or sheet.kinds[together[0], 0] <= sheet.kinds[together[-1], 0]
    )
    if len(together) > 1 and max(counts) < len(columns) and grouping and all(x[:1] not in "([" for x in names[1]):
        heads = together[:2]
    for row in range(heads[-1] + 1, first):
        cells = [sheet.text(row, k) for k in columns if sheet.kinds[row, k]]
        is_text = WORD in sheet.kinds[row, numeric] or not DASHES.isdisjoint(cells)
        is_units = is_text and (len(columns) > 1 or not re.search("[0-9]", cells[0]))
        # pandas gives the name of the index a row of its own.
        if _is_dated(sheet, row) or not (is_units or (not cells and (len(together) > 1 or _is_dated(sheet, row + 1)))):
            return heads, row
    return heads, first


def _names_by_number(sheet: Sheet, row: int, numeric: BoolArray, *, ask: bool) -> bool:
    """Whether a row of numbers, such as the tenors 1, 2, 5 and 10, is the header of the rows below it."""
    kinds, corner = sheet.kinds[row], sheet.text(row, 0)
    if NUMBER not in sheet.kinds[row + 1 : row + _MARGIN_ROWS]:
        return False
    if kinds[0] != NUMBER and sheet.kinds[row + 1, 0] and kinds[1:][numeric[1:]].all():
        dated = DATE.fullmatch(sheet.text(row + 1, 0)) and not numeric[0] and not re.search("[0-9]", corner)
        if dated or TIME.fullmatch(corner) or (not numeric[0] and IDENTIFIER.fullmatch(corner)):
            return True
    given = numeric & (kinds == NUMBER)
    names, rest = sheet.numbers[row, given], sheet.numbers[row + 1 : row + 201, given]
    if len(names) < 2 or not (np.abs(names) < 1e12).all() or len(set(names)) < len(names):
        return False
    steps, values = np.diff(names), rest[np.abs(rest) < 1e12]
    if (steps == 1).all() and ((names[0] == 0 and len(names) > 3) or (names[0] == 1 and WORD in kinds[numeric])):
        return True
    rising = len(names) > 2 and (steps > 0).all() and names[0] >= 0
    if not len(values) or not any(
        np.array_equal(names, names.round(decimals)) and np.mean(values == values.round(decimals)) < 0.05
        for decimals in ([0, 1, 2] if rising else [0])
    ):
        return False
    # Prices and other levels often start from round numbers.
    if any(re.search(r"[.,][0-9]*00$", sheet.text(row, column)) for column in np.flatnonzero(given)):
        return False
    if (is_close := (np.abs(rest[0] - names) < np.abs(names) / 5).all()) and ask:
        raise sheet.error(
            f"row {sheet.rows[row] + 1} could hold the names of the columns or their first values. "
            f"Say which with --header {sheet.rows[row] + 1} or --header none (header= in Python)."
        )
    return not is_close


def _last_row(sheet: Sheet, first: int, numeric: BoolArray, with_numbers: BoolArray, *, totals: bool) -> int:
    """Return the last row of the body. Closing rows have a name in their first cell, and differ from those above."""
    last = start = int(np.flatnonzero(with_numbers)[-1])
    while start > max(first, last - _MARGIN_ROWS) and sheet.kinds[start, 0] != NUMBER and not _is_dated(sheet, start):
        start -= 1
    named = not numeric[0] or (sheet.kinds[start + 1 : last + 1, 0] == WORD).all()
    if named and last - start < _MARGIN_ROWS / 4 and _is_dated(sheet, start) and _is_dated(sheet, first):
        last = start
    for row in range(last, start, -1):
        if sheet.row_gaps[row] and sheet.kinds[row, 0] == WORD:
            tail = range(row, last + 1)
            narrow = np.count_nonzero(sheet.kinds[row - 1]) > 2 and all(_is_detail(sheet, k) for k in tail)
            if narrow or sheet.kinds[start, 0] == NUMBER or STARTS_WITH_TOTAL.match(sheet.text(row, 0)):
                last = row - 1
    for row in range(last, first, -1):  # Statistics such as SD or Max close a table if they follow one such as Mean.
        name = sheet.text(row, 0).removesuffix(":")
        if (totals and TOTAL.fullmatch(name)) or (row == last and not with_numbers[row]):
            last = row - 1
        elif not (totals and SUMMARY.fullmatch(name)):
            break
    while last + 1 < len(sheet.rows) and not with_numbers[last + 1] and WORD not in sheet.kinds[last + 1, numeric]:
        if MARKER not in sheet.kinds[last + 1, numeric] and not _is_dated(sheet, last + 1):
            break
        last += 1  # An observation without values has a date or says NA.
    return last


def _is_dated(sheet: Sheet, row: int) -> bool:
    return bool(DATE.fullmatch(sheet.text(row, 0)))


def _refuse_second_table(
    sheet: Sheet, heads: list[int], first: int, last: int, naming: BoolArray, with_numbers: BoolArray
) -> None:
    """A row of distinct names with numbers under it starts another table, as does the header again."""
    starts = [
        row
        for row in (first + np.flatnonzero((naming | sheet.row_gaps)[first:])[:_MARGIN_ROWS]).tolist()
        for names in [[sheet.text(row, k) for k in np.flatnonzero(sheet.kinds[row])]]
        if row > first and with_numbers[row + 1 : row + 2].any() and (row < last or not _is_detail(sheet, row + 1))
        if (naming[row] and len(set(names)) == len(names) > 1 and (sheet.row_gaps[row] or len(sheet.columns) > 2))
        or (heads and names == [sheet.text(heads[-1], k) for k in np.flatnonzero(sheet.kinds[heads[-1]])])
    ]
    if starts:
        edges, columns = [0, *starts[:19], len(sheet.rows)], np.arange(len(sheet.columns))
        parts = [find_table(sheet.take(range(*ends), columns).compact()) for ends in pairwise(edges)]
        ranges = "; ".join(part.describe() for part in parts)
        raise sheet.error(f"it holds {len(parts)} tables: {ranges}. Keep one, or {RANGE_REMEDY}.")


def _is_index(name: str, values: FloatArray, is_first: bool, at_edge: bool) -> bool:
    """Whether a column of numbers identifies, counts or dates the rows, by its name and its values."""
    if not (IDENTIFIER.fullmatch(name) or (is_first and (TIME.fullmatch(name) or COUNTER.fullmatch(name)))):
        return False
    if not name:
        return at_edge
    whole, rising, falling = (values == values.round()).all(), values[1:] > values[:-1], values[1:] < values[:-1]
    if IDENTIFIER.fullmatch(name):
        return bool(whole)
    return bool((rising.all() or falling.all()) and (whole or TIME.fullmatch(name)))
