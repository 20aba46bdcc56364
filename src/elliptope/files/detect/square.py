"""Turn a block of cells into a symmetric matrix with one label per variable, or say which cell is at fault."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import listing
from elliptope.core.matrices import ROUNDING
from elliptope.core.types import BoolArray, FloatArray
from elliptope.files.cells import DASHES, label_key, parse_number
from elliptope.files.detect.corners import NUMBERED
from elliptope.files.detect.layout import Table
from elliptope.files.sheet import MARKER, NUMBER, RANGE_REMEDY, WORD, Sheet, require_variables

_SUMMARY = re.compile(r"(grand )?totals?|sum|mean|m|average|avg|n|sd|std\.? ?(dev\w*)?\.?|vol(atility)?", re.I)


def assemble_square(table: Table) -> tuple[FloatArray, list[str] | None]:
    require_variables(len(table.columns), table.sheet.place)
    if _rows_are_counted(table):
        table = replace(table, label_columns=[])
    if table.header is not None and table.label_columns:
        _refuse_overflow(table)
        table, labels, rows, columns = _match_labels(table)
        names: list[str] | None = labels
    else:
        table = with_numeric_labels(table)
        if len(table.rows) != len(table.columns):
            raise table.sheet.error(
                f"the numbers in {table.describe()} form {len(table.rows)} rows and {len(table.columns)} columns, "
                f"but a matrix is square. Add what is missing, or {RANGE_REMEDY}."
            )
        rows = columns = list(range(len(table.rows)))
        names = table.column_names() or table.row_names()
        _require_distinct(table, names or [], across=table.header is not None)

    body, dim = table.body, max(*rows, *columns) + 1

    def entry(row: int, column: int) -> str:
        return f" ({listing([names[rows[row]], names[columns[column]]])})" if names else ""

    def name_cell(i: int, j: int) -> str:
        row, column = rows.index(i), columns.index(j)
        return f"cell {body.address(row, column)}{entry(row, column)}"

    if rows == columns == list(range(dim)):
        values = body.numbers.copy()
    else:
        values = np.full((dim, dim), np.nan)
        values[np.ix_(rows, columns)] = body.numbers
    unused = _unused_half(values)
    faults = (body.kinds == WORD) | np.isinf(body.numbers)
    for row, column in np.argwhere(body.kinds == MARKER):
        i, j = rows[row], columns[column]
        faults[row, column] = body.texts[row, column] in DASHES and i != j and not (unused is not None and unused[i, j])
    if faults.any():
        row, column = np.argwhere(faults)[0]
        raise body.not_a_number(row, column, entry(row, column))
    return made_symmetric(values, body.place, name_cell), names


def made_symmetric(values: FloatArray, place: str, name_cell: Callable[[int, int], str]) -> FloatArray:
    """Mirror a triangle, and average away asymmetry at the level of rounding error."""
    if np.array_equal(values, values.T):
        return values
    if (unused := _unused_half(values)) is not None:
        return np.where(unused, values.T, values)
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.abs(values - values.T)
        spreads = np.sqrt(np.nan_to_num(np.abs(np.diagonal(values)), nan=1))
        faults = gaps > 1.001 * _tolerance(values) * np.maximum(np.outer(spreads, spreads), np.abs(values))
    if faults.any():
        i, j = map(int, np.argwhere(faults | faults.T)[0])
        raise InputError(
            f"{place}: the matrix is not symmetric: {name_cell(i, j)} is {values[i, j]:.10g}, but "
            f"{name_cell(j, i)} is {values[j, i]:.10g}. Make the two equal, or keep one triangle only."
        )
    return np.where(gaps > 0, values / 2 + values.T / 2, values)


def _tolerance(values: FloatArray) -> float:
    """Two halves that were rounded separately can differ in the last digit. From four decimals on, that is no typo."""
    finite = values[np.isfinite(values)]
    for decimals in (4, 5):
        if np.array_equal(finite, finite.round(decimals)):
            return 10.0**-decimals
    return ROUNDING


def _unused_half(values: FloatArray) -> BoolArray | None:
    """Return the half that a triangular matrix leaves empty."""
    empty = np.isnan(values)
    if empty.any():
        below = np.tri(len(values), k=-1, dtype=bool)
        for half in (below, below.T):
            if empty[half].all() and not empty[half.T].all():
                return half
    return None


def with_numeric_labels(table: Table) -> Table:
    """Take a surplus first row or column for labels, if the rest is square and symmetric."""
    if table.header is not None or table.label_columns:
        return table
    cells = table.body.numbers
    surplus = cells.shape[0] - cells.shape[1]
    if abs(surplus) != 1 or min(cells.shape) < 2:
        return table
    names, rest = (cells[0], cells[1:]) if surplus == 1 else (cells[:, 0], cells[:, 1:])
    symmetric = np.isclose(rest, rest.T, atol=1e-4) | np.isnan(rest) | np.isnan(rest.T)
    if np.isnan(names).any() or not symmetric.all() or len(set(names)) < len(names):
        return table
    if surplus == 1:
        return replace(table, header=int(table.rows[0]), rows=table.rows[1:])
    return replace(table, label_columns=[int(table.columns[0])], columns=table.columns[1:])


def _rows_are_counted(table: Table) -> bool:
    """R and pandas number the rows that have no names."""
    down, across = table.row_names() or [], table.column_names() or []
    counted = any(down == [str(start + row) for row in range(len(across))] for start in (0, 1))
    return counted and len(down) > 0 and not any(math.isfinite(parse_number(name)) for name in across)


def _refuse_overflow(table: Table) -> None:
    """A decimal comma in a file of commas pushes the rest of its row past the header."""
    sheet, beyond = table.sheet, int(table.columns[-1]) + 1
    adjoins = beyond < len(sheet.columns) and sheet.columns[beyond] == sheet.columns[beyond - 1] + 1
    if adjoins and table.header is not None and not sheet.kinds[table.header, beyond]:
        stray = sheet.kinds[table.rows, beyond] == NUMBER
        if stray.any() and not stray.all():
            raise sheet.error(
                f"cell {sheet.address(table.rows[stray.argmax()], beyond)} holds a number, but its column has no "
                f"label. Look for a stray comma in that row, or {RANGE_REMEDY}."
            )


def _match_labels(table: Table) -> tuple[Table, list[str], list[int], list[int]]:
    """Return the table without its margins, the labels, and the variable of each row and of each column."""
    across, down = table.column_names() or [], table.row_names() or []
    column_keys, row_keys = across, down
    if set(across) != set(down) and len(set(map(label_key, down))) == len(set(down)):
        column_keys, row_keys = list(map(label_key, across)), list(map(label_key, down))
        numbered = [NUMBERED.fullmatch(name) for name in down]
        if not set(column_keys) & set(row_keys) and any(numbered):
            column_keys = [key.strip("().") for key in column_keys]
            row_keys = [match[1] if match else key for match, key in zip(numbered, row_keys, strict=True)]
            down = [match[2] if match else name for match, name in zip(numbered, down, strict=True)]

    kinds = table.body.kinds
    is_number = kinds == NUMBER
    rows = _kept(row_keys, set(column_keys), is_number.any(axis=1))
    columns = _kept(column_keys, set(row_keys), is_number.any(axis=0) | ~(kinds == WORD).any(axis=0))
    table = replace(table, rows=table.rows[rows], columns=table.columns[columns])
    row_keys, column_keys = [row_keys[k] for k in rows], [column_keys[k] for k in columns]
    spelling = dict(zip(column_keys + row_keys, [across[k] for k in columns] + [down[k] for k in rows], strict=True))
    _require_distinct(table, [spelling[key] for key in column_keys], across=True)
    _require_distinct(table, [spelling[key] for key in row_keys], across=False)

    order = column_keys if set(row_keys) == set(column_keys) and row_keys else _trimmed(table, row_keys, column_keys)
    position = {key: index for index, key in enumerate(order)}
    row_variables, column_variables = [position[key] for key in row_keys], [position[key] for key in column_keys]
    return table, [spelling[key] for key in order], row_variables, column_variables


def _kept(keys: list[str], others: set[str], is_data: BoolArray) -> list[int]:
    """Leave out notes, and summaries such as a total, unless they are variables on the other side too."""
    if others.isdisjoint(keys):
        return list(range(len(keys)))
    return [
        index for index, key in enumerate(keys) if key in others or (is_data[index] and not _SUMMARY.fullmatch(key))
    ]


def _trimmed(table: Table, row_keys: list[str], column_keys: list[str]) -> list[str]:
    """Return the variables of a triangle whose empty first or last line was left out, or name the stray label."""
    numbers = table.body.kinds == NUMBER
    for long, short, cells in ((row_keys, column_keys, numbers), (column_keys, row_keys, numbers.T)):
        order = short[:1] * (short[:1] != long[:1]) + long
        fits = short in (order[:-1], order) and len(set(order)) == len(order) and len(order) > 2
        if fits and not np.triu(cells, 1).any():
            return order
    sheet, header, side = table.sheet, table.header or 0, table.side
    causes = [
        f"the {line} {sheet.text(*cell)!r} (cell {sheet.address(*cell)}) has no {other}"
        for line, other, keys, others, cells in (
            ("row", "column", row_keys, set(column_keys), [(row, side) for row in table.rows]),
            ("column", "row", column_keys, set(row_keys), [(header, column) for column in table.columns]),
        )
        for cell in [cell for cell, key in zip(cells, keys, strict=True) if key not in others][:1]
    ]
    raise sheet.error(
        f"the labels do not match: {', and '.join(causes)}. "
        f"Give each variable a row and a column with the same label, or {RANGE_REMEDY}."
    )


def _require_distinct(table: Table, names: list[str], *, across: bool) -> None:
    def address(index: int) -> str:
        if across:
            return table.sheet.address(table.header or 0, table.columns[index])
        return table.sheet.address(table.rows[index], table.side)

    require_names(table.sheet, names, address)


def require_names(sheet: Sheet, names: list[str], address: Callable[[int], str]) -> None:
    """Refuse a blank or repeated label."""
    if "" in names:
        raise sheet.error(f"cell {address(names.index(''))} has no label. Name that variable, or {RANGE_REMEDY}.")
    for name, count in Counter(names).items():
        if count > 1:
            first = names.index(name)
            cells = f"{address(first)} and {address(names.index(name, first + 1))}"
            raise sheet.error(f"the label {name!r} is repeated, in cells {cells}. Give each variable its own name.")
