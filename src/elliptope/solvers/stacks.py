"""Read a stack of matrices, such as rolling windows, and give results back in the same form."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from elliptope.core.checks import as_floats
from elliptope.core.errors import InputError
from elliptope.core.labels import as_labels, is_frame, split_matrix, with_labels
from elliptope.core.types import FloatArray, Labels
from elliptope.runtime.devices import is_device_array, like, to_numpy


def split_stack(given: Any, name: str) -> tuple[FloatArray, Labels | None, Callable[[FloatArray], Any]]:
    """Return one matrix or an array of them, the labels, and a function that gives an array the form of `given`.

    The table of ``DataFrame.rolling(n).corr()``, with one matrix below another, counts as a stack.
    """
    restore: Callable[[FloatArray], Any]
    if is_frame(given) and given.index.nlevels > given.columns.nlevels == 1:
        values, labels = _windows(given, name), cast(Labels | None, as_labels(given.columns, name))
        restore = partial(_as_windows, given.index, given.columns)
    else:
        values, labels = split_matrix(to_numpy(given), name, stack=True)
        restore = partial(like, model=given) if is_device_array(given) else partial(with_labels, labels=labels)
    if values.ndim > 2 and (empty := np.isnan(values).all(axis=(-2, -1))).any():
        raise InputError(
            f"Matrix {place_in_stack(int(empty.argmax()), empty.shape)} of {name} has no values at all, as in a window "
            'that is not yet full. Leave such matrices out, in pandas with dropna(how="all").'
        )
    return values, labels, restore


def has_gaps(values: Any) -> bool:
    """Whether any entry is NaN. This makes no copy, which matters for a matrix that nearly fills the memory."""
    return bool(np.isnan(np.asarray(values).min(initial=0)))


def place_in_stack(position: int, shape: tuple[int, ...]) -> str:
    return ", ".join(map(str, np.unravel_index(position, shape)))


def _windows(table: Any, name: str) -> FloatArray:
    dim = table.shape[1]
    if not dim or table.index.get_level_values(-1).tolist() != table.columns.tolist() * (len(table) // dim):
        raise InputError(
            f"{name} has several levels of row labels, so it must hold whole matrices, one below another, "
            "each with its rows in the order of the columns."
        )
    return as_floats(table, name).reshape(-1, dim, dim)


def _as_windows(rows: Any, columns: Any, stack: FloatArray) -> Any:
    import pandas as pd

    return pd.DataFrame(stack.reshape(len(rows), len(columns)), index=rows, columns=columns, copy=False)


def stacked(items: list[Any], shape: tuple[int, ...]) -> Any:
    """Return an array of objects, such as tuples of different lengths."""
    return np.fromiter(items, object, len(items)).reshape(shape)
