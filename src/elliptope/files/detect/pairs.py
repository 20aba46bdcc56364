"""Find a matrix that is written as one pair of variables per row."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from elliptope.core.labels import listing
from elliptope.core.types import BoolArray, IntArray
from elliptope.files.choices import Choices, find_names
from elliptope.files.detect.names import CORRELATION, NO_CORRELATION, SQUARE, TOTAL, names_correlation, spaced
from elliptope.files.sheet import NUMBER, WORD, Sheet
from elliptope.files.table import Table

_MAX_COLUMNS, _SAMPLE_ROWS = 30, 2000
_HEADER = re.compile(
    r"source,target|target,source|to,from|from,to|src,dst|first,second|start,end|i,j|u,v|row,col(umn)?|level_0,level_1|"
    r"seed,target|parent,child|pre,post|node,neighbou?r|"
    r"(node|vertex|var|variable|region|roi)[ _]?[1aiu],\2[ _]?[2bjv]",
    re.IGNORECASE,
)
_STARS = re.compile("([*†]|ns)+")
_ENTRY = re.compile(r"[-+−(\[]*[01]?[.,][0-9]+\b")
"""The start of a cell of a matrix, such as ".5 (.01)", which is no name."""
_UNIT = re.compile(r"[-–—]+|\(.*\)|\[.*\]")
_STATISTIC = re.compile(f"{CORRELATION.pattern}|{NO_CORRELATION.pattern}", re.IGNORECASE)
_LIMIT = re.compile(r"low|upp|high|\b(ci|se)\b|_(ci|se)", re.IGNORECASE)
_VALUE = re.compile("coef(ficient)?|value|estimate|weight", re.IGNORECASE)


def heads_pairs(sheet: Sheet, row: int, column: int) -> bool:
    """Whether two cells have the usual names of columns of pairs, and are not in fact a pair."""
    names = [sheet.text(row, column), sheet.text(row, column + 1)]
    if not _HEADER.fullmatch(",".join(names)):
        return False
    return names == ["source", "target"] or set(names).isdisjoint(sheet.texts[row + 1 :, column : column + 2].ravel())


def find_pairs(sheet: Sheet) -> Table | None:
    """Return a list of pairs, with its two columns of labels and every column of numbers that could be its values."""
    kinds = sheet.kinds
    if not 3 <= kinds.shape[1] <= _MAX_COLUMNS:
        return None
    is_number = kinds == NUMBER
    sample = np.flatnonzero(is_number.any(axis=1) & (np.count_nonzero(kinds, axis=1) > 2))[:_SAMPLE_ROWS]
    worded = (kinds[sample] == WORD).any(axis=0) & (2 * is_number[sample].sum(axis=0) <= len(sample))
    texts = {k: [sheet.text(row, k) for row in sample.tolist()] for k in np.flatnonzero(worded).tolist()}
    texts = {k: names for k, names in texts.items() if not _STARS.fullmatch("".join(names[1:]))}

    def likeness(columns: tuple[int, int]) -> tuple[bool, int, int]:
        """The columns of a pair share their names, and together tell the rows apart."""
        one, other = (texts[k] for k in columns)
        pairs = set(zip(one, other, strict=True))
        return one != other and bool(set(one) & set(other) - {""}), len(pairs), columns[0] - columns[1]

    if len(texts) < 2 and (texts or kinds.shape[1] > 3):
        return None
    labels = list(max(itertools.combinations(texts, 2), key=likeness, default=(0, 1)))
    named = (kinds[:, labels[0]] > 0) & (kinds[:, labels[1]] > 0)
    numeric = [k for k in np.flatnonzero(is_number[named].any(axis=0) & ~worded).tolist() if k not in labels]
    if not numeric:
        return None
    header = _find_header(sheet, labels, numeric, named)
    below = np.arange(int(named.argmax()) if header is None else header + 1, len(kinds))
    rows, others = below[named[below]], below[~named[below] & is_number[below, numeric[-1]]]
    if header is None:  # What stands apart above the first value is a title.
        first = (named & is_number[:, numeric[-1]]).argmax()
        rows = rows[rows >= np.flatnonzero([True, *sheet.row_gaps[1 : first + 1]])[-1]]
    elif len(rows) and holds_units(sheet, rows[0], labels):
        rows = rows[1:]
    too_few = 3 * is_number[rows, numeric[-1]].sum() < len(kinds) - 2 and header is None
    if not len(rows) or too_few or not all(TOTAL.fullmatch(sheet.text(row, 0)) for row in others[others > rows[0]]):
        return None
    counted = numeric[0] == 0 and len(numeric) > 1 and counts_rows(sheet, rows, 0)
    table = Table(sheet, header, labels, rows, np.array(numeric[counted:]))
    if not texts:  # Three columns of numbers are pairs of numbered variables, or else a small matrix or data.
        names, values = sheet.numbers[rows, :2], sheet.numbers[rows, 2]
        is_list = len(np.unique(names, axis=0)) == len(rows) and (
            header is not None or len(np.unique(names)) < names.size
        )
        fits = (names >= 0).all() and not (np.abs(values) > 1).any() and not is_number[: rows[0], 2].any()
        return (
            table if is_list and fits and names.max() > 1 and not is_small_matrix(sheet.take(rows, range(3))) else None
        )
    is_named = any(map(names_correlation, table.column_names() or []))
    is_plain = len(table.columns) == 1 and not any(_ENTRY.match(text) for k in labels for text in texts[k])
    return table if likeness((labels[0], labels[1]))[0] or is_named or is_plain else None


def _find_header(sheet: Sheet, labels: list[int], numeric: list[int], named: BoolArray) -> int | None:
    """Return the nearest row above the values that has the usual names, or else the first that has words for them."""
    first = int((named & (sheet.kinds[:, numeric[-1]] == NUMBER)).argmax())
    rows = np.flatnonzero(
        (sheet.kinds[:first, numeric[-1]] == WORD) & (named | (sheet.kinds[:, 0] == 0))[:first]
    ).tolist()
    usual = [row for row in rows if any(_STATISTIC.search(sheet.text(row, k)) for k in numeric)]
    usual += [row for row in range(min(first + 1, 20)) if heads_pairs(sheet, row, labels[0])]
    rows = [row for row in rows if named[row] and not sheet.row_gaps[row + 1 : rows[-1] + 1].any()]
    return usual[-1] if usual else rows[0] if rows else None


def holds_units(sheet: Sheet, row: int, labels: Sequence[int]) -> bool:
    """Whether a row has a dash or brackets for both of its names, and the next has not."""
    rows = range(row, min(row + 2, len(sheet.rows)))
    return [bool(_UNIT.fullmatch(sheet.text(k, column))) for k in rows for column in labels] == [
        True,
        True,
        False,
        False,
    ]


def counts_rows(sheet: Sheet, rows: slice | IntArray, column: int) -> bool:
    numbers = sheet.numbers[rows, column]
    return any(np.array_equal(numbers, start + np.arange(len(numbers))) for start in (0, 1))


def is_small_matrix(sheet: Sheet, left: int = 0) -> bool:
    """Tell a matrix of two or three variables from a list of pairs, whose names start in column `left`."""
    (height, width), ends = sheet.kinds.shape, sheet.numbers[:, left : left + 2]
    square = sheet.numbers[-width:]
    is_pattern = height in (width, width + 1) and np.isin(square, (0, 1)).all()
    is_symmetric = square.shape == (3, 3) and WORD not in sheet.kinds[-3:] and not (np.abs(square - square.T) > 0).any()
    is_labelled = height == width == 3 and all(sheet.text(0, k) == sheet.text(k, 0) for k in (1, 2))
    return bool(is_pattern or is_symmetric or is_labelled or (ends % 1 > 0).any())


def with_values(table: Table, choices: Choices) -> Table:
    """Keep the one column of a list of pairs that holds the correlations. `choices` names columns of the list."""
    sheet, names = table.sheet, table.column_names(range(len(table.sheet.columns))) or []
    wanted, unwanted = (find_names(chosen, names, sheet.place) for chosen in (choices.columns, choices.drop))
    if len(wanted) == 3:
        return Table(sheet, table.header, wanted[:2], table.rows, np.array(wanted[2:]))
    columns = [k for k in wanted or table.columns.tolist() if k not in (*unwanted, *table.label_columns)]
    if names and not wanted:
        possible = [k for k in columns if not NO_CORRELATION.search(spaced(names[k]))]
        named = [k for k in possible if names_correlation(names[k])]
        named = named or [k for k in possible if _VALUE.fullmatch(names[k])]
        if not possible or (not named and any(map(SQUARE.search, names))):
            raise sheet.error(
                f"none of the columns {listing(names[k] for k in columns)} holds correlations: squares, absolute "
                "values and p-values are not. Export the signed r. Or choose with --columns (columns= in Python)."
            )
        columns = [k for k in named if not _LIMIT.search(names[k])] or named or possible
    if len(columns) != 1:
        remedy = "Name the one to read with --columns (columns= in Python)." if names else "Head one of them r."
        shown = listing(names[k] if names else sheet.address(table.rows[0], k) for k in columns or table.columns)
        raise sheet.error(f"it lists pairs, but any of the columns {shown} could hold their values. {remedy}")
    return Table(sheet, table.header, table.label_columns, table.rows, np.array(columns))
