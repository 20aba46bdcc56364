"""A matrix written as one pair of variables per row."""

import re
from collections.abc import Iterable

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.files.cells import label_key
from elliptope.files.detect.layout import TOTAL, Table
from elliptope.files.sheet import NUMBER, WORD, Sheet, require_variables
from elliptope.runtime.memory import require_memory

_HEADER = re.compile(
    r"source,target|target,source|to,from|from,to|src,dst|first,second|start,end|i,j|u,v|row,col(umn)?|level_0,level_1|"
    r"seed,target|parent,child|pre,post|node,neighbou?r|"
    r"(node|vertex|var|variable|region|roi)[ _]?[1aiu],\2[ _]?[2bjv]",
    re.IGNORECASE,
)
_VALUES = re.compile(r"r|rho|corr?|correlation|coefficient|value|pearson|spearman|kendall|tau", re.IGNORECASE)


def heads_pairs(sheet: Sheet, row: int, column: int) -> bool:
    """Whether two cells have the usual names of columns of pairs, and are not in fact a pair."""
    names = [sheet.text(row, column), sheet.text(row, column + 1)]
    if not _HEADER.fullmatch(",".join(names)):
        return False
    return names == ["source", "target"] or set(names).isdisjoint(sheet.texts[row + 1 :, column : column + 2].ravel())


def find_pairs(sheet: Sheet) -> Table | None:
    """Return a list of pairs: two adjacent columns of labels, and one of numbers."""
    kinds = sheet.kinds
    if not 3 <= kinds.shape[1] <= 10:
        return None
    is_number = kinds == NUMBER
    body = kinds[is_number.any(axis=1) & (np.count_nonzero(kinds, axis=1) > 2)]
    worded = (body == WORD).any(axis=0) & (2 * (body == NUMBER).sum(axis=0) <= len(body))
    adjacent = np.flatnonzero(worded[:-1] & worded[1:])
    if not len(adjacent) and (kinds.shape[1] > 3 or worded.any()):
        return None
    first = int(adjacent[0]) if len(adjacent) else 0
    named = (kinds[:, first] > 0) & (kinds[:, first + 1] > 0)
    numeric = [
        k for k in np.flatnonzero(is_number[named].any(axis=0) & ~worded).tolist() if k not in (first, first + 1)
    ]
    if not numeric:
        return None

    start = top = int((named & is_number[:, numeric[-1]]).argmax())
    while top and named[top - 1] and (top == start or sheet.rows[top - 1] + 1 == sheet.rows[top]):
        top -= 1
    has_header = heads_pairs(sheet, top, first) or kinds[top, numeric[-1]] == WORD
    values = [k for k in numeric if has_header and _VALUES.fullmatch(sheet.text(top, k))]
    if len(values) != 1:
        values = numeric[-1:] if numeric[:-1] in ([], [0]) else []  # The first column may count the rows.
    below = np.arange(top + has_header, len(kinds))
    rows, others = below[named[below]], below[~named[below] & is_number[below, numeric[-1]]]
    if not values or not len(rows) or not all(TOTAL.fullmatch(sheet.text(row, 0)) for row in others):
        return None
    if len(adjacent) or (not is_number[:top, 2].any() and _numbered_pairs(sheet.numbers[rows], bool(has_header))):
        return Table(sheet, None, [first, first + 1], rows, np.array(values))
    return None


def require_one_spelling(sheet: Sheet, names: Iterable[str], distinct: Iterable[Iterable[str]]) -> None:
    """Refuse names that differ only in case or spacing, unless the file has them together in a `distinct` group."""
    spellings: dict[str, str] = {}
    for name in names:
        other = spellings.setdefault(label_key(name).rstrip("."), name)
        if other != name and not any({name, other} <= set(group) for group in distinct):
            raise sheet.error(f"{other!r} and {name!r} could be one variable or two. Spell them alike, or rename one.")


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
    pairs = list(zip(*(table.row_names(column) or [] for column in table.label_columns), strict=True))
    faults = (body.kinds[:, 0] == WORD) | np.isinf(body.numbers[:, 0])
    if faults.any():
        raise body.not_a_number(int(faults.argmax()), 0)
    labels = list(dict.fromkeys(name for pair in pairs for name in pair))
    require_one_spelling(sheet, labels, pairs)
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
