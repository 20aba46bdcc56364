"""Find the table in a sheet: its header, its label columns and its numbers, among titles and notes."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from elliptope.core.types import BoolArray, IntArray
from elliptope.files.sheet import MARKER, NUMBER, RANGE_REMEDY, WORD, Sheet

_PREAMBLE_ROWS = 100
_DATE = re.compile(r"[0-9]+[-/.][0-9][-/.:+0-9TZ ]*")
_QUANTITY = re.compile(r"[-+−]?[0-9.,]+ ?[^-0-9/: ]+")
TOTAL = re.compile(r"((grand )?totals?|sum|mean|average|median|std\.? ?dev\w*|count):?", re.I)
_INDEX_NAME = re.compile(
    r"|dates?|datum|datetime|time(stamp)?|year|month|day|period|id|index|obs(ervation)?|row|name|unnamed: 0", re.I
)
_IDENTIFIER = re.compile(r"(\w+[ _])?id|(subject|participant|patient)(id)?", re.I)


@dataclass(frozen=True, eq=False)
class Table:
    """Positions in a sheet."""

    sheet: Sheet
    header: int | None
    label_columns: list[int]
    rows: IntArray
    columns: IntArray

    @property
    def body(self) -> Sheet:
        return self.sheet.take(self.rows, self.columns)

    def column_names(self) -> list[str] | None:
        return None if self.header is None else [self.sheet.text(self.header, column) for column in self.columns]

    @property
    def side(self) -> int:
        """The column of labels that stands nearest before the numbers."""
        return max((k for k in self.label_columns if k < self.columns[0]), default=self.label_columns[0])

    def row_names(self, column: int | None = None) -> list[str] | None:
        if not self.label_columns:
            return None
        column = self.side if column is None else column
        texts = self.sheet.texts[self.rows, column].tolist()
        if all(texts):
            return list(texts)
        return [text or self.sheet.text(row, column) for row, text in zip(self.rows.tolist(), texts, strict=True)]

    def describe(self) -> str:
        """Say where the table stands, in the terms of the options that choose it."""
        top, left = self.rows[0] if self.header is None else self.header, min([*self.label_columns, self.columns[0]])
        cells = f"{self.sheet.address(top, left)}:{self.sheet.address(self.rows[-1], self.columns[-1])}"
        return f"range {cells}" if self.sheet.name is None else f"sheet {self.sheet.name!r}, range {cells}"


def find_table(sheet: Sheet) -> Table:
    """Return the one table of a sheet that has no blank rows or columns. No number below its header is left out."""
    is_number, is_word = sheet.kinds == NUMBER, sheet.kinds == WORD
    with_numbers = is_number.any(axis=1)
    if not with_numbers.any():
        raise sheet.error("it holds no numbers. Check that it is the file you meant.")
    numeric = _mostly(is_number[with_numbers], is_word[with_numbers])
    header, first = _find_header(sheet, numeric, with_numbers)
    last = _last_row(sheet, first, with_numbers)
    while last + 1 < len(sheet.rows) and _is_empty_observation(sheet, last + 1, numeric):
        last += 1
    below = slice(first, last + 1)
    worded = np.flatnonzero(is_word[below].sum(axis=0) > is_number[below].sum(axis=0)).tolist()
    # Past the first column, cells such as "5 kg" are a variable to complain about, not names.
    labels = [k for k in worded if k == 0 or not _QUANTITY.fullmatch(sheet.text(first + is_word[below, k].argmax(), k))]
    used = sheet.kinds[first if header is None else header : last + 1].any(axis=0)
    columns = np.setdiff1d(np.flatnonzero(used), labels)
    if not len(columns):
        raise sheet.error(f"no column holds mostly numbers. Check the file, or {RANGE_REMEDY}.")
    if not labels and header is not None and len(columns) > 1 and _is_index(sheet, header, below, columns[0]):
        labels, columns = [int(columns[0])], columns[1:]
    return Table(sheet, header, labels, np.arange(first, last + 1), columns)


def without_totals(table: Table) -> Table:
    rows, first = table.rows, min([*table.label_columns, table.columns[0]])
    while len(rows) > 1 and TOTAL.fullmatch(table.sheet.text(rows[-1], first)):
        rows = rows[:-1]
    return replace(table, rows=rows)


def _mostly(these: BoolArray, those: BoolArray) -> BoolArray:
    counts = these.sum(axis=0)
    return np.asarray((counts > 0) & (counts >= those.sum(axis=0)))


def _is_detail(kinds: NDArray[np.uint8]) -> bool:
    """Whether a row could be a note or an export detail, such as "Rows, 250"."""
    filled = kinds[kinds > 0]
    return len(filled) <= 2 and bool(filled[0] == WORD)


def _last_row(sheet: Sheet, first: int, with_numbers: BoolArray) -> int:
    """Return the last row with numbers, leaving out details that stand apart under a wider table."""
    last = int(np.flatnonzero(with_numbers)[-1])
    for row in range(last, max(first, last - _PREAMBLE_ROWS), -1):
        if not _is_detail(sheet.kinds[row]):
            break
        if sheet.rows[row] > sheet.rows[row - 1] + 1 and np.count_nonzero(sheet.kinds[row - 1]) > 2:
            return int(np.flatnonzero(with_numbers[:row])[-1])
    return last


def _is_empty_observation(sheet: Sheet, row: int, numeric: BoolArray) -> bool:
    """Whether a row without numbers has a date or says NA, and so is no note."""
    kinds = sheet.kinds[row, numeric]
    return WORD not in kinds and (MARKER in kinds or bool(_DATE.fullmatch(sheet.text(row, 0))))


def _find_header(sheet: Sheet, numeric: BoolArray, with_numbers: BoolArray) -> tuple[int | None, int]:
    """Return the row of column names, if there is one, and the first row of the body."""
    top = sheet.kinds[:_PREAMBLE_ROWS]
    texts, filled = (top[:, numeric] >= MARKER).sum(axis=1), (top > 0).sum(axis=1)
    has_words = (top[:, numeric] == WORD).any(axis=1)
    lone_cell = (filled == 1) & (top.shape[1] > 2 or numeric.sum() > 1)
    naming = has_words & (2 * texts >= numeric.sum()) & (texts > (top[:, numeric] == NUMBER).sum(axis=1)) & ~lone_cell

    # Details such as "Rows:, 250" hold numbers too, but stand apart from the table or above its header.
    first = int(with_numbers.argmax())
    for row in range(first, len(top) - 1):
        if with_numbers[row] and not naming[row] and not _is_detail(top[row]):
            break
        apart = sheet.rows[row + 1] > sheet.rows[row] + 1 and (filled[row + 1] > 2 or naming[row + 1])
        if (apart or (naming[row] and filled[row] > 2)) and with_numbers[row + 1 :].any():
            first = row + 1 + int(with_numbers[row + 1 :].argmax())

    candidates = [int(row) for row in np.flatnonzero(naming[:first])]
    if not candidates:
        return (first, first + 1) if _names_by_number(sheet, first, numeric) else (None, first)
    nearest = candidates[-1]
    together = [row for row in candidates if sheet.rows[nearest] - sheet.rows[row] == nearest - row]
    # Group names above and units below repeat themselves or leave gaps. The names of the variables do neither.
    counts = [_count_names(sheet, row, numeric) for row in together]
    header = together[counts.index(max(counts))]
    skipped = {row for row, count in zip(together, counts, strict=True) if count < max(counts)}
    start = header + 1
    while start < first and (start in skipped or _heads_index(sheet, start, numeric)):
        start += 1
    return header, start


def _heads_index(sheet: Sheet, row: int, numeric: BoolArray) -> bool:
    """pandas writes the name of the index on a row of its own under a header of several rows."""
    return not sheet.kinds[row, numeric].any() and bool(_INDEX_NAME.fullmatch(sheet.text(row, 0)))


def _count_names(sheet: Sheet, row: int, numeric: BoolArray) -> int:
    names = {sheet.text(row, column) for column in np.flatnonzero(numeric)}
    return sum(bool(name) and name[0] not in "([" for name in names)


def _names_by_number(sheet: Sheet, row: int, numeric: BoolArray) -> bool:
    """Whether a row of numbers, such as the tenors 1, 2, 5 and 10, is the header of the rows below it."""
    if NUMBER not in sheet.kinds[row + 1 :]:
        return False
    corner = sheet.text(row, 0)
    if not numeric[0] or sheet.kinds[row, 0] != NUMBER:
        dated = re.match("[0-9]", sheet.text(row + 1, 0)) and not re.search("[0-9]", corner)
        titled = not numeric[0] and (dated or _INDEX_NAME.fullmatch(corner))
        if titled and sheet.kinds[row + 1, 0] and sheet.kinds[row, numeric].all():
            return True
        numeric = numeric & (np.arange(len(numeric)) > 0)
    numeric = numeric & (sheet.kinds[row] != WORD)
    names, rest = sheet.numbers[row, numeric], sheet.numbers[row + 1 : row + 201, numeric]
    rest = rest[np.abs(rest) < 1e12]
    if len(names) < 2 or not len(rest) or not (np.abs(names) < 1e12).all() or len(set(names)) < len(names):
        return False
    rising = len(names) > 2 and (names[1:] > names[:-1]).all() and names[0] >= 0
    return any(
        np.array_equal(names, names.round(decimals)) and np.mean(rest == rest.round(decimals)) < 0.05
        for decimals in ([0, 1, 2] if rising else [0])
    )


def _is_index(sheet: Sheet, header: int, below: slice, column: int) -> bool:
    """Whether a first column of numbers counts, dates or identifies the rows, by its name and its order."""
    name, values = sheet.text(header, column), sheet.numbers[below, column]
    if _IDENTIFIER.fullmatch(name) and (values == values.round()).all():
        return True
    ordered = (values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all()
    return bool(_INDEX_NAME.fullmatch(name)) and (not name or bool(ordered))
