"""Correlation matrices as C-vine partial correlations, and as the polar angles of their Cholesky rows.

The partial correlation of variables j and i given those before i is the cosine of the angle at [j, i].
"""

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import split_matrix, with_labels
from elliptope.core.linalg.factors import semidefinite_root, triangular_root
from elliptope.core.linalg.products import multiply_factors
from elliptope.core.linalg.stacked_cholesky import correlation_factors
from elliptope.core.matrices import as_unit_diagonal, first_entry
from elliptope.core.stacks import map_stack
from elliptope.core.types import FloatArray, Kind, Numbers
from elliptope.runtime.jit import kernel

_STRAIGHT_ANGLE = float(np.float32(math.pi))  # Single precision rounds π up.


def to_partials(matrix: Kind | Numbers) -> Kind:
    """Return the C-vine partial correlations of a matrix or a stack.

    Entry [j, i] below the diagonal is the correlation of variables j and i given variables 0 to
    i - 1, so column i is tree i. All other entries are 0. A singular matrix has many sets of
    partial correlations, and one of them is returned.

    Examples
    --------
    >>> to_partials([[1, 0.5, 0.5], [0.5, 1, 0.5], [0.5, 0.5, 1]]).round(3)
    array([[0.   , 0.   , 0.   ],
           [0.5  , 0.   , 0.   ],
           [0.5  , 0.333, 0.   ]])
    """
    return _to_parameters(matrix, lambda cosines, sines: cosines)


def to_angles(matrix: Kind | Numbers) -> Kind:
    """Return the polar angles, in [0, π], of the Cholesky factor of a matrix or a stack.

    They stand below the diagonal, with L[j, i] = cos θ[j, i] Π_{k<i} sin θ[j, k]. All other entries are 0.

    Examples
    --------
    >>> np.degrees(to_angles([[1, 0.5], [0.5, 1]])).round(6)
    array([[ 0.,  0.],
           [60.,  0.]])
    """
    return _to_parameters(matrix, lambda cosines, sines: np.arctan2(sines, cosines))


def from_partials(partials: Kind | Numbers) -> Kind:
    """Return the correlation matrix, or the stack, with these C-vine partial correlations.

    It reads only the entries below the diagonal, as `to_partials` gives them. Any values in [-1, 1]
    give a valid matrix.

    Examples
    --------
    >>> from_partials([[0, 0, 0], [0.5, 0, 0], [0.5, 0, 0]])
    array([[1.  , 0.5 , 0.5 ],
           [0.5 , 1.  , 0.25],
           [0.5 , 0.25, 1.  ]])
    """
    return _from_parameters(partials, "partials", angles=False)


def from_angles(angles: Kind | Numbers) -> Kind:
    """Return the correlation matrix, or the stack, whose Cholesky rows have these polar angles.

    It reads only the entries below the diagonal, which are radians in [0, π], as `to_angles` gives them.

    Examples
    --------
    >>> from_angles([[0, 0], [np.pi / 3, 0]]).round(12)
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    return _from_parameters(angles, "angles", angles=True)


def _to_parameters(matrix: Kind | Numbers, combine: Callable[[FloatArray, FloatArray], FloatArray]) -> Kind:
    values, labels = split_matrix(matrix, "matrix", stack=True)

    def convert(stack: FloatArray) -> FloatArray:
        factors, definite = correlation_factors(stack)
        if not definite.all():
            doubtful = stack[~definite]
            try:
                factors[~definite] = triangular_root(
                    semidefinite_root(as_unit_diagonal(doubtful, "matrix", stack=True)[0], "matrix")
                )
            except InputError:
                # Once more on the whole input, so that the message gives the user's index and labels.
                semidefinite_root(as_unit_diagonal(matrix, "matrix", stack=True)[0], "matrix")
                raise
        return combine(*cosines_and_sines(factors))

    return cast(Kind, with_labels(map_stack(convert, values, values.shape[-2:]), labels))


def _from_parameters(parameters: Kind | Numbers, name: str, *, angles: bool) -> Kind:
    values, labels = split_matrix(parameters, name, stack=True)
    low, high = (0.0, _STRAIGHT_ANGLE) if angles else (-1.0, 1.0)
    below = np.tri(values.shape[-1], k=-1, dtype=bool)

    def convert(stack: FloatArray) -> FloatArray:
        factors = np.array(stack, order="C")
        if not _compose_factors(factors, angles, low, high):
            index, entry = first_entry(below & ~((values >= low) & (values <= high)), labels)
            raise InputError(f"{name} must lie in [{low:g}, {high:g}], but {entry} is {values[index]}.")
        multiply_factors(factors)
        return factors

    require_below_diagonal(values, name)
    return cast(Kind, with_labels(map_stack(convert, values, below.shape), labels))


def require_below_diagonal(values: FloatArray, name: str) -> None:
    """Refuse parameters that were put on the wrong side."""
    if (
        values.shape[-1] > 1
        and not values[..., 1, 0].any()
        and not np.tril(values, -1).any()
        and np.triu(values, 1).any()
    ):
        raise InputError(f"{name} has values only above its diagonal, and they belong below it. Transpose it.")


def cosines_and_sines(factors: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the partial correlations r and sqrt(1 - r²), with zeros elsewhere. The factors are overwritten."""
    sines = np.zeros_like(factors)
    _decompose_factors(factors, sines)
    return factors, sines


@kernel
def _decompose_factors(stack: FloatArray, sines: FloatArray) -> None:
    for n in range(len(stack)):
        for j in range(stack.shape[1]):
            # Summing from the end of the row avoids the cancellation in 1 - r².
            rest = abs(stack[n, j, j])  # A negative zero would turn an angle of π into -π.
            squares = rest * rest
            stack[n, j, j] = 0.0
            for i in range(j - 1, -1, -1):
                squares += stack[n, j, i] * stack[n, j, i]
                length = math.sqrt(squares)
                stack[n, j, i] = min(max(stack[n, j, i] / length, -1.0), 1.0) if length > 0 else 0.0
                sines[n, j, i] = rest / length if length > 0 else 1.0
                rest = length


@kernel
def _compose_factors(stack: FloatArray, angles: bool, low: float, high: float) -> bool:
    """Replace parameters by factors. Return whether all of them were in range."""
    in_range = True
    for n in range(len(stack)):
        for j in range(stack.shape[1]):
            rest = 1.0
            for i in range(j):
                value = stack[n, j, i]
                in_range &= low <= value <= high
                stack[n, j, i] = rest * (math.cos(value) if angles else value)
                rest *= math.sin(value) if angles else math.sqrt((1 - value) * (1 + value))
            stack[n, j, j] = rest
            for i in range(j + 1, stack.shape[1]):
                stack[n, j, i] = 0.0
    return in_range
