"""Check matrices of second moments, and say what is wrong with those that no fit exists for."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from elliptope.core.checks import as_count, as_flag
from elliptope.core.errors import ConvergenceError, InputError
from elliptope.core.labels import name_variables, split_matrix
from elliptope.core.linalg.arrays import cholesky
from elliptope.core.matrices import ROUNDING, eigenvalue_noise, require_finite, symmetrised, unit_diagonal
from elliptope.core.types import BoolArray, FloatArray, Labels

COLLINEAR = 1e-12
"""A variable is a combination of others when they explain all but this share of its second moment."""
_SCALE_FACTOR = 4.0
_SCALE_TAIL = 1e-12
_EXTREME_SCALE = 1e50
_EVERY_ENTRY = "Every moment is needed."


@dataclass(frozen=True)
class Moments:
    """A stack of matrices S = Σxx'/n that the caller cannot change, with what is needed to report on them."""

    stack: FloatArray
    """Shape (k, p, p)."""
    n: int
    labels: Labels | None = None
    shape: tuple[int, ...] = ()
    """The leading axes that the caller's stack had."""
    name: str = "moments"

    def where(self, index: int) -> str:
        """Name one input of the stack in a message."""
        position = ", ".join(map(str, np.unravel_index(index, self.shape))) if self.shape else ""
        return f"{self.name}[{position}]" if position else self.name


def as_moments(moments: Any, n: Any, *, stack: bool = True, lenient: bool = False) -> Moments:
    """Return symmetric, finite moments. With `lenient`, matrices that are neither are left as NaN."""
    count = as_count(n, "n", minimum=1)
    if count > 1e18:
        raise InputError("n must be at most 1e18.")
    values, labels = split_matrix(moments, "moments", stack=stack)
    if lenient:
        with np.errstate(invalid="ignore", over="ignore"):
            sound = np.abs(values - values.mT) <= ROUNDING * np.maximum(1, np.abs(values))
        values = np.where(sound.all(axis=(-2, -1), keepdims=True), values, np.nan)
    else:
        require_finite(values, "moments", labels, _EVERY_ENTRY)
    values = symmetrised(values, "moments", labels)
    return Moments(values.reshape(-1, *values.shape[-2:]), count, labels, values.shape[:-2])


def require_rows(n: int, dim: int) -> None:
    """Refuse fewer than `dim` observations."""
    if n < dim:
        raise InputError(
            f"{dim} variables need at least {dim} rows (observations), but there are {n}. "
            "Put one observation in each row and one variable in each column, add rows, or drop columns."
        )


def off_scale(moments: Moments, check_scale: bool) -> BoolArray:
    """Mark, with shape (k, p), the diagonal entries that variables of variance 1 would not give."""
    diagonal = moments.stack.diagonal(axis1=1, axis2=2)
    factor = _SCALE_FACTOR if as_flag(check_scale, "check_scale") else _EXTREME_SCALE
    off = ~((diagonal >= 1 / factor) & (diagonal <= factor))
    if check_scale and off.any():
        from scipy.special import chdtr, chdtrc

        squares = moments.n * np.clip(diagonal[off], 0, _EXTREME_SCALE)
        off[off] = ~(np.minimum(chdtr(moments.n, squares), chdtrc(moments.n, squares)) >= _SCALE_TAIL)
    return off


def wrong_scale(moments: Moments, index: int, check_scale: bool) -> InputError | None:
    """Return the error for one matrix of the stack, if variables of variance 1 would not give it."""
    matrix, name = moments.stack[index], moments.where(index)
    diagonal = matrix.diagonal()
    if not np.isfinite(matrix).all():
        return InputError(f"The second moments of {name} are too large to represent. Rescale the variables.")
    if (diagonal <= 0).any():
        first = int(np.argmax(diagonal <= 0))
        return InputError(
            f"In {name}, the mean square of {name_variables(moments.labels, [first])} is {diagonal[first]:.6g}, "
            "and must be positive. Drop that variable if it is constant."
        )
    off = off_scale(Moments(matrix[None], moments.n), check_scale)[0]
    if not off.any():
        return None
    remedy = "Give the true mean and sd, or leave them out to have them estimated."
    if moments.name == "moments":
        remedy = "Standardise the variables, and divide the sums of products by n."
    if check_scale:
        remedy += " If the scale is right, pass check_scale=False (--no-check-scale)."
    return InputError(
        f"The scale of {name} is wrong: standardised variables have a mean square near 1, but that of "
        f"{name_variables(moments.labels, np.flatnonzero(off))} is {diagonal[off][0]:.4g}"
        f"{' for the first' * bool(off.sum() > 1)}. {remedy}"
    )


def refusal(moments: Moments, index: int, check_scale: bool) -> InputError | None:
    """Return the error for one matrix of the stack, or None if it has a maximum likelihood estimate."""
    if error := wrong_scale(moments, index, check_scale):
        return error
    matrix, name = moments.stack[index], moments.where(index)
    with np.errstate(over="ignore"):
        correlation = np.clip(unit_diagonal(matrix), -1e100, 1e100)
    if is_independent(correlation):
        return None
    eigenvalues = np.linalg.eigvalsh(correlation)
    if eigenvalues[0] < -COLLINEAR - eigenvalue_noise(len(matrix), eigenvalues[-1]):
        return indefinite(matrix, name)
    cause = dependence(correlation, moments.labels)
    return InputError(f"In {name}, {cause}, so the moments are singular. Drop one of them.")


def unreached(name: str, last_iterate: FloatArray | None = None) -> ConvergenceError:
    return ConvergenceError(
        f"No maximum was reached for {name}, which is close to singular or far off scale. "
        "Drop a variable that others nearly determine, or check the scale.",
        last_iterate,
    )


def indefinite(matrix: FloatArray, name: str) -> InputError:
    return InputError(
        f"{name} is indefinite (its smallest eigenvalue is {np.linalg.eigvalsh(matrix)[0]:.6g}), so no data have "
        "these moments and the likelihood is unbounded. Check the entries, and compute all from the same rows."
    )


def is_independent(correlation: FloatArray) -> bool:
    """Whether no variable is a linear combination of others."""
    factor = cholesky(np, correlation)
    return factor is not None and bool(factor.diagonal().min() > math.sqrt(COLLINEAR))


def dependence(correlation: FloatArray, labels: Labels | None) -> str:
    """Name the first variable that earlier ones determine, and those."""
    good, bad = 1, len(correlation)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if is_independent(correlation[:middle, :middle]) else (good, middle)
    weights = np.abs(np.linalg.solve(correlation[:good, :good], correlation[:good, good]))
    others = np.flatnonzero(weights > 1e-5 * weights.max())
    relation = "duplicates" if len(others) == 1 else "is a linear combination of"
    names = name_variables(labels, [good]), name_variables(labels, others)
    return f"variable {names[0]} {relation} {names[1]}{', up to scale' * (len(others) == 1)}"


def single_moments(moments: Any, n: Any, check_scale: bool) -> Moments:
    """Return one matrix of moments that has a maximum likelihood estimate, or raise."""
    checked = as_moments(moments, n, stack=False)
    require_rows(checked.n, checked.stack.shape[-1])
    if error := refusal(checked, 0, check_scale):
        raise error
    return checked
