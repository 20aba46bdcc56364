"""Strip labels at the boundary, align arguments by them, and put them back.

pandas is imported only for a caller who has passed labels.
"""

import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from elliptope.core.checks import as_count, as_floats, is_list_of_frames
from elliptope.core.errors import InputError
from elliptope.core.types import FloatArray, Frame, Labels, Series

Matrix: TypeAlias = FloatArray | Frame


def is_frame(value: object) -> TypeGuard[Frame]:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def is_series(value: object) -> TypeGuard[Series]:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Series)


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Quote a few labels for a message."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit} more" if len(shown) > limit else "")


def name_variables(labels: Labels | None, positions: Iterable[int]) -> str:
    """Name variables in a message: by label, or else by position from 0."""
    return listing(position if labels is None else labels[position] for position in positions)


def as_labels(values: Iterable[Hashable], name: str) -> Labels:
    """Return distinct labels."""
    labels = tuple(values.tolist() if hasattr(values, "tolist") else values)
    try:
        repeated = [label for label, count in Counter(labels).items() if count > 1]
    except TypeError as error:
        raise InputError(f"The labels of {name} must be names or numbers: {error}.") from error
    if repeated:
        raise InputError(f"{name} repeats the label {listing(repeated)}. Give each variable its own name.")
    return labels


def split_dim(dim: Any) -> tuple[int, Labels | None]:
    """Split a dimension, given as a number or as a list of labels."""
    if is_frame(dim) or isinstance(dim, Set):
        raise InputError(f"dim must be a number or a list of labels, got a {type(dim).__name__}.")
    if isinstance(dim, str | bytes) or not np.iterable(dim):
        return as_count(dim, "dim", minimum=1), None
    labels = as_labels(dim, "dim")
    return as_count(len(labels), "The number of labels", minimum=1), labels


def positions_of(wanted: Sequence[Hashable], given: Sequence[Hashable], name: str) -> list[int]:
    """Return where each wanted label stands among the given ones, which must be the same set."""
    position = {label: index for index, label in enumerate(given)}
    known = set(wanted)
    missing = [label for label in wanted if label not in position]
    unknown = [label for label in given if label not in known]
    if missing or unknown:
        causes = [f"{listing(missing)} missing"] * bool(missing)
        causes += [f"{listing(unknown)} not among the variables"] * bool(unknown)
        raise InputError(f"The labels of {name} do not match: {'; '.join(causes)}. Use the same labels.")
    return [position[label] for label in wanted]


def split_matrix(matrix: Any, name: str, *, stack: bool = False) -> tuple[FloatArray, Labels | None]:
    """Return a square array and its labels, if any. A DataFrame's rows are put in its columns' order.

    The array may share memory with `matrix`, so never write to it.
    """
    values = as_floats(matrix, name)
    if values.ndim < 2 or (values.ndim > 2 and not stack) or not values.shape[-1] == values.shape[-2] > 0:
        raise InputError(f"{name} must be a square matrix with at least one row, got shape {values.shape}.")
    if is_list_of_frames(matrix):
        parts = [split_matrix(frame, name) for frame in matrix]
        labels = parts[0][1]
        return np.stack([in_order(part, own, labels, name) for part, own in parts]), labels
    if not is_frame(matrix):
        return values, None
    labels, rows = as_labels(matrix.columns, name), as_labels(matrix.index, name)
    if rows == labels:
        return values, labels
    if set(rows) != set(labels):
        # pandas reads a header of numbers as text, and the same numbers down the side as numbers.
        by_text = {str(row).removesuffix(".0"): row for row in rows} | {str(row): row for row in rows}
        numbered = tuple(range(len(rows)))
        if {by_text.get(str(label)) for label in labels} == set(rows):
            return values[positions_of([by_text[str(label)] for label in labels], rows, name)], labels
        if numbered in (rows, labels):
            return values, rows if labels == numbered else labels
    return values[positions_of(labels, rows, f"the rows of {name}")], labels


def in_order(values: FloatArray, own: Labels | None, labels: Labels | None, name: str) -> FloatArray:
    """Return a matrix or a stack, labelled by `own`, in the order of `labels`. Without both it stays as it is."""
    if own is None or labels is None or own == labels:
        return values
    order = np.array(positions_of(labels, own, name))
    return values[..., order[:, None], order]


def align_matrix(matrix: Any, name: str, dim: int, labels: Labels | None) -> FloatArray:
    """Return a p x p argument in the order of `labels`.

    A DataFrame may cover only some of the labelled variables; the other entries are then NaN.
    """
    values, own = split_matrix(matrix, name)
    if own is None or own == labels or (labels is None and own == tuple(range(dim))):
        if len(values) != dim:
            raise InputError(f"{name} is {len(values)} x {len(values)}, but there are {dim} variables.")
        return values
    position = {label: index for index, label in enumerate(_labels_to_match(own, name, dim, labels))}
    if unknown := [label for label in own if label not in position]:
        raise InputError(f"{name} has {listing(unknown)}, not among the variables {listing(position)}.")
    places = [position[label] for label in own]
    aligned = np.full((dim, dim), np.nan)
    aligned[np.ix_(places, places)] = values
    return aligned


def split_vector(vector: Any, name: str) -> tuple[FloatArray, Labels | None]:
    """Return the values of a sequence, Series or mapping, and its labels if it has any."""
    if isinstance(vector, Mapping):
        return as_floats(list(vector.values()), name), tuple(vector)
    return as_floats(vector, name), as_labels(vector.index, name) if is_series(vector) else None


def align_vector(vector: Any, name: str, dim: int, labels: Labels | None) -> FloatArray:
    """Return one number per variable, in the order of `labels`."""
    values, own = split_vector(vector, name)
    if own is not None:
        values = values[positions_of(_labels_to_match(own, name, dim, labels), own, name)]
    if values.shape != (dim,):
        raise InputError(f"{name} must hold one number for each of {dim} variables, got shape {values.shape}.")
    return values


def _labels_to_match(own: Labels, name: str, dim: int, labels: Labels | None) -> Labels:
    if labels is not None:
        return labels
    if not set(own) <= set(range(dim)):
        raise InputError(
            f"{name} has labels ({listing(own, 3)}) but the variables have none to match them with. "
            f"Label both, or pass {name} as a plain array."
        )
    return tuple(range(dim))


def with_labels(matrix: FloatArray, labels: Labels | None) -> Matrix:
    """Return a DataFrame for one matrix with labels, and otherwise the array itself."""
    table = with_columns(matrix, labels)
    if is_frame(table):
        table.index = table.columns
    return table


def with_columns(rows: FloatArray, labels: Labels | None) -> Matrix:
    """Return a DataFrame for one table of observations with labels, and otherwise the array itself."""
    if labels is None or rows.ndim > 2:
        return rows
    import pandas as pd

    return pd.DataFrame(rows, columns=pd.Index(labels), copy=False)
