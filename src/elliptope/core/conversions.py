"""Convert covariances and rank correlations to correlations, entry by entry."""

from collections.abc import Callable
from typing import cast

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import split_matrix, with_labels
from elliptope.core.matrices import as_unit_diagonal, first_entry, require_finite, symmetrised
from elliptope.core.types import FloatArray, Kind, Numbers
from elliptope.runtime.memory import require_memory

_LAST_BITS = 1e-14


def from_covariance(matrix: Kind | Numbers) -> Kind:
    """Return the correlations M[i, j] / √(M[i, i] M[j, j]) of a covariance matrix, or of a stack of them.

    Nothing is repaired: an indefinite covariance gives an invalid correlation matrix, and NaN stays NaN.

    Examples
    --------
    >>> from_covariance([[4, 3], [3, 9]])
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    values, labels = split_matrix(matrix, "matrix", stack=True)
    require_memory(3 * values.nbytes, "This conversion", "Pass less at a time.")
    variances = np.diagonal(values, axis1=-2, axis2=-1)
    faults = ~((variances > 0) & (variances < np.inf))
    if faults.any():
        index, entry = first_entry(faults[..., None] & np.eye(values.shape[-1], dtype=bool), labels)
        raise InputError(
            f"Each variance must be positive and finite, but {entry} is {values[index]:g}. "
            "A constant has no correlations, so leave that variable out."
        )
    spreads = np.sqrt(variances)
    with np.errstate(over="ignore"):
        scaled = values / (spreads[..., :, None] * spreads[..., None, :])
    sizes = np.abs(scaled)
    if np.isinf(sizes).any():
        require_finite(np.where(np.isnan(scaled), 0, scaled), "matrix", labels)
    np.einsum("...ii->...i", scaled)[...] = 1
    np.sign(scaled, out=scaled, where=(sizes > 1) & (sizes < 1 + _LAST_BITS))
    return cast(Kind, with_labels(symmetrised(scaled, "matrix, scaled to unit variances,", labels), labels))


def from_kendall(matrix: Kind | Numbers) -> Kind:
    """Return the correlations sin(πτ/2) that give these Kendall coefficients under any elliptical law.

    A stack works too. Nothing is repaired: the result can be invalid even if the input is valid, and NaN
    stays NaN. See Lindskog, McNeil and Schmock (2003).

    Examples
    --------
    >>> from_kendall([[1, 1 / 3], [1 / 3, 1]])
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    return _from_ranks(matrix, "Kendall's", lambda tau: np.sin(np.pi / 2 * tau))


def from_spearman(matrix: Kind | Numbers) -> Kind:
    """Return the correlations 2 sin(πρ/6) that give these Spearman coefficients under a Gaussian copula.

    A stack works too. Nothing is repaired: the result can be invalid even if the input is valid, and NaN
    stays NaN.

    Examples
    --------
    >>> from_spearman([[1, 0.5], [0.5, 1]]).round(4)
    array([[1.    , 0.5176],
           [0.5176, 1.    ]])
    """
    return _from_ranks(matrix, "Spearman's", lambda rho: 2 * np.sin(np.pi / 6 * rho))


def _from_ranks(matrix: Kind | Numbers, whose: str, convert: Callable[[FloatArray], FloatArray]) -> Kind:
    values, labels = as_unit_diagonal(matrix, "matrix", stack=True, gaps=True)
    sizes = np.abs(values)
    if (outside := sizes > 1 + _LAST_BITS).any():
        index, entry = first_entry(outside, labels)
        raise InputError(f"{whose} coefficients lie between -1 and 1, but {entry} is {values[index]:.10g}. Correct it.")
    converted = convert(values)
    np.sign(values, out=converted, where=sizes >= 1)
    return cast(Kind, with_labels(converted, labels))
