"""Checks on the entries of a matrix argument. Messages name the first entry at fault."""

from typing import Any

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import name_variables, split_matrix
from elliptope.core.types import BoolArray, FloatArray, Labels
from elliptope.runtime.memory import require_memory

ROUNDING = 1e-6
"""Asymmetry, or a diagonal off 1, up to this size is rounding error. It covers single precision."""


def first_entry(faults: BoolArray, labels: Labels | None) -> tuple[tuple[int, ...], str]:
    """Return the index of the first fault in a matrix or a stack, and its name for a message."""
    index = tuple(int(k) for k in np.unravel_index(np.argmax(faults), faults.shape))
    which = f" of matrix {', '.join(map(str, index[:-2]))}" if len(index) > 2 else ""
    return index, f"({name_variables(labels, index[-2:])}){which}"


def require_finite(values: FloatArray, name: str, labels: Labels | None, remedy: str = "") -> None:
    """Refuse NaN and infinite entries."""
    finite = np.isfinite(values)
    if not finite.all():
        index, entry = first_entry(~finite, labels)
        if np.isnan(values[index]):
            raise InputError(f"{name} has no value at {entry}. {remedy or 'Every entry is needed.'}")
        raise InputError(f"{name} is infinite at {entry}. Give a finite number there.")


def symmetrised(values: FloatArray, name: str, labels: Labels | None) -> FloatArray:
    """Return an exactly symmetric copy. A value given on one side only stands for both."""
    mirrored = np.swapaxes(values, -1, -2).copy()
    if np.array_equal(values, mirrored):
        return mirrored
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.abs(values - mirrored)
        faults = (gaps > ROUNDING * np.maximum(1, np.abs(values))) | np.isinf(gaps)
    if faults.any():
        index, entry = first_entry(faults, labels)
        raise InputError(
            f"{name} is not symmetric: {entry} is {values[index]:.10g}, but its mirror image is "
            f"{mirrored[index]:.10g}. Make the two equal."
        )
    return np.fmin(values, mirrored) / 2 + np.fmax(values, mirrored) / 2


def as_unit_diagonal(
    matrix: Any, name: str, *, stack: bool = False, gaps: bool = False, labels: Labels | None = None
) -> tuple[FloatArray, Labels | None]:
    """Return a symmetric copy with a diagonal of exactly 1, and its labels. It may be indefinite.

    With `gaps`, NaN entries are let through as unknown. `labels` are those of an array, for messages.
    """
    values, own = split_matrix(matrix, name, stack=stack)
    labels = own or labels
    require_memory(2 * values.nbytes, f"Checking {name}", "Pass less at a time.")
    require_finite(
        np.where(np.isnan(values), 0.0, values) if gaps else values,
        name,
        labels,
        "To fill the gaps of a matrix, use complete.",
    )
    values = symmetrised(values, name, labels)
    diagonal = np.einsum("...ii->...i", values)
    faults = np.abs(diagonal - 1) > ROUNDING
    if faults.any():
        index, entry = first_entry(faults[..., None] & np.eye(values.shape[-1], dtype=bool), labels)
        remedy = "If this is a covariance matrix, convert it with from_covariance."
        if not diagonal.any():
            remedy = "The whole diagonal is 0, as some programs save it. Set it to 1."
        raise InputError(f"The diagonal of {name} must be 1, but {entry} is {values[index]:.10g}. {remedy}")
    diagonal[...] = 1
    return values, labels


def unit_diagonal(matrices: FloatArray) -> FloatArray:
    """Scale positive definite matrices to an exact unit diagonal."""
    roots = np.sqrt(matrices.diagonal(axis1=-2, axis2=-1))
    scaled = matrices / (roots[..., :, None] * roots[..., None, :])
    np.einsum("...ii->...i", scaled)[...] = 1
    return np.asarray(scaled)


def eigenvalue_noise(dim: int, largest: float) -> float:
    """How far from zero rounding can put a zero eigenvalue, given the largest eigenvalue."""
    return 8 * max(dim, 8) * float(np.finfo(np.float64).eps) * largest
