"""Read a table with an observation in each row, and say what keeps it from having correlations."""

from typing import Any

import numpy as np

from elliptope.core.checks import as_floats, is_list_of_frames
from elliptope.core.errors import InputError
from elliptope.core.labels import as_labels, is_frame, name_variables
from elliptope.core.types import FloatArray, Labels


def split_table(data: Any) -> tuple[FloatArray, Labels | None]:
    """Return the values of a table, or of a stack of them, and the labels of its columns. Never write to the values."""
    first = data[0] if is_list_of_frames(data) else data
    labels = as_labels(first.columns, "data") if is_frame(first) else None
    try:
        return as_floats(data, "data"), labels
    except InputError:
        for label in labels or ():
            as_floats(first[label], f"Column {label!r} of data")
        raise


def table_fault(table: FloatArray, labels: Labels | None, row_labels: Any) -> str | None:
    """Say what keeps a table of observations from having correlations, if anything does."""
    for faults, what in [(np.isnan(table), "missing"), (np.isinf(table), "infinite")]:
        if faults.any():
            rows = np.flatnonzero(faults.any(axis=1))
            names = name_variables(labels, np.flatnonzero(faults.any(axis=0)))
            first_row = rows[0] if row_labels is None else row_labels[rows[0]]
            return (
                f"column {names} has {what} values, in {len(rows)} of {len(table)} rows, "
                f"first in row {first_row}{' (counting observations from 0)' * (str(first_row) == str(rows[0]))}. "
                "No row is dropped for you: remove those rows, or fill them in."
            )
    if (constant := (table == table[0]).all(axis=0)).any():
        names = name_variables(labels, np.flatnonzero(constant))
        return f"column {names} is constant, so it has no correlations. Drop it."
    seen: dict[bytes, int] = {}
    for position, column in enumerate(table.T):
        if (first := seen.setdefault(column.tobytes(), position)) != position:
            copy, original = (name_variables(labels, [which]) for which in (position, first))
            return f"column {copy} duplicates column {original}. Drop one of them."
    return None
