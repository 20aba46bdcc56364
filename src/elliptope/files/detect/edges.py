"""A graph written as one edge per row."""

import re
from dataclasses import dataclass

import numpy as np

from elliptope.files.cells import number_text, parse_number
from elliptope.files.detect.layout import TOTAL
from elliptope.files.detect.pairs import heads_pairs, require_one_spelling
from elliptope.files.sheet import BLANK, MARKER, NUMBER, WORD, Sheet

_WEIGHT = re.compile(r"weights?|strength|value|r|rho|corr?|correlation|edge|connected", re.I)
_NO_WEIGHT = re.compile(r"(edge[ _]?)?(id|index|key|no\.?|number)|lag|p[-_ .]?(val(ue)?)?|", re.I)
_UNIT = re.compile(r"[-–—]+|\(.*\)|\[.*\]")


@dataclass(frozen=True)
class EdgeList:
    """Positions in a sheet that has no blank rows or columns."""

    sheet: Sheet
    first: int
    left: int
    """The first of the two adjacent columns of nodes."""
    weight: int | None

    def read(self) -> tuple[list[str], list[tuple[str, str]]]:
        """Return the nodes in order of appearance, and the edges. A row with one name is a node."""
        sheet, rows = self.sheet, self._rows()
        self._refuse_gaps(rows)
        ends = [[text for k in (self.left, self.left + 1) if (text := sheet.text(row, k))] for row in rows]
        spelling = _whole_numbers(list(dict.fromkeys(name for names in ends for name in names)))
        linked = self._linked(rows)
        edges = [
            (spelling[names[0]], spelling[names[1]])
            for names, is_edge in zip(ends, linked, strict=True)
            if len(names) == 2 and is_edge
        ]
        nodes = list(dict.fromkeys(spelling.values()))
        require_one_spelling(sheet, nodes, [{spelling[names[0]] for names in ends if len(names) == 1}, *edges])
        return nodes, edges

    def _rows(self) -> list[int]:
        """Leave out units under the header, comments, and totals at the end."""
        sheet, height = self.sheet, len(self.sheet.rows)
        first, last = self.first, height - 1
        if 0 < first < last and _holds_units(sheet, first, self.left):
            first += 1
        is_pair = (sheet.kinds[:, self.left : self.left + 2] != BLANK).all(axis=1)
        is_note = np.array([sheet.text(row, 0)[:1] in ("#", "`") for row in range(height)]) & ~is_pair
        while last > first and (is_note[last] or _is_total(sheet, last)):
            last -= 1
        return [row for row in range(first, last + 1) if not is_note[row]]

    def _refuse_gaps(self, rows: list[int]) -> None:
        """Among numbered nodes, NA or #REF! is no name."""
        ends = self.sheet.take(rows, [self.left, self.left + 1])
        faults = (ends.kinds == MARKER) | np.isinf(ends.numbers)
        if faults.any() and WORD not in ends.kinds and np.isfinite(ends.numbers).any():
            row, column = np.argwhere(faults)[0]
            raise ends.error(f"cell {ends.address(row, column)} holds {ends.text(row, column)!r}. Write a node there.")

    def _linked(self, rows: list[int]) -> list[bool]:
        """Whether each row's weight lets it be an edge. Text among the weights marks a row that is something else."""
        if self.weight is None:
            return [True] * len(rows)
        kinds, weights = self.sheet.kinds[rows, self.weight], self.sheet.numbers[rows, self.weight]
        if (faults := (kinds == WORD) | np.isinf(weights)).any():
            raise self.sheet.error(
                f"cell {self.sheet.address(row := rows[faults.argmax()], self.weight)} holds "
                f"{self.sheet.text(row, self.weight)[:60]!r} where a weight belongs. "
                "Write each edge as two names and perhaps a number, under the header source,target."
            )
        return list(weights != 0)


def find_edges(sheet: Sheet) -> EdgeList | None:
    """Return the list of edges, or None if the sheet looks like an adjacency table."""
    height, width = sheet.kinds.shape
    for row in range(min(height, 20)):
        for left in range(min(width - 1, 5)):
            if heads_pairs(sheet, row, left):
                return EdgeList(sheet, row + 1, left, _weight_column(sheet, row, left))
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
        return EdgeList(sheet, first + 1, left, _weight_column(sheet, first, left))
    has_weights = width == 3 and not has_attributes and not (left and _counts_rows(sheet, first, 0))
    return EdgeList(sheet, first, left, (0 if left else 2) if has_weights else None)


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
    return bool(sheet.kinds[row, 1] == BLANK and sheet.rows[row + 1] > sheet.rows[row] + 1)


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


def _whole_numbers(names: list[str]) -> dict[str, str]:
    """Spell nodes such as 1.0, which NumPy and pandas write beside decimal weights, as 1. Codes such as 007 stay."""
    numbers = {name: parse_number(name) for name in names}
    if all(number.is_integer() for number in numbers.values()):
        return {name: name if re.fullmatch("[0-9]+", name) else number_text(number) for name, number in numbers.items()}
    return dict(zip(names, names, strict=True))
