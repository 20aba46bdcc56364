"""Correlation matrices with given eigenvalues."""

import math

import numpy as np

from elliptope.core.checks import as_flag, as_floats
from elliptope.core.errors import InfeasibleError, InputError
from elliptope.core.labels import Matrix
from elliptope.core.linalg.blas import TRANSPOSED, UPPER, routine
from elliptope.core.linalg.products import reorder
from elliptope.core.linalg.stacked_cholesky import Status
from elliptope.core.matrices import ROUNDING
from elliptope.core.types import FloatArray, Numbers, Series
from elliptope.distributions.engine.base import Distribution
from elliptope.distributions.engine.variates import permutations
from elliptope.runtime.jit import kernel, lean_helper

_dorgqr, _dsyrk = routine("lapack", "dorgqr"), routine("blas", "dsyrk")


class Spectrum(Distribution):
    """Random correlation matrices that all have the given eigenvalues.

    A draw starts as QΛQ' for a uniform orthogonal Q. At most p - 1 plane rotations then make its
    diagonal 1, and the variables are shuffled, so that all pairs have the same law. It costs about 7p³/3 flops.

    Parameters
    ----------
    eigenvalues : sequence of float
        One per variable, none negative. Their sum must be p, to the precision with which they are
        written (two decimals or more); they are scaled to make it exact.
    perron : bool
        Flip the signs of variables so that the leading eigenvector is positive, as it is for most asset returns.

    Attributes
    ----------
    eigenvalues : ndarray
        Those of every draw, largest first.

    References
    ----------
    Davies and Higham (2000), BIT 40, 640-651.

    Examples
    --------
    >>> np.linalg.eigvalsh(Spectrum([2, 0.7, 0.3]).sample(rng=1)).round(12)
    array([0.3, 0.7, 2. ])
    """

    eigenvalues: FloatArray
    perron: bool
    _parameter_names = ("eigenvalues", "perron")

    def __init__(self, eigenvalues: Numbers | Series, *, perron: bool = False) -> None:
        values = _as_spectrum(eigenvalues)
        super().__init__(len(values))
        self._set(eigenvalues=values, perron=as_flag(perron, "perron"))

    def _draw_matrices(self, rng: np.random.Generator, out: FloatArray) -> None:
        roots = np.sqrt(self.eigenvalues[self.eigenvalues > 0])
        workspace = np.empty((self.dim, len(roots))), np.empty(self.dim), np.empty(64 * self.dim), np.zeros(1, np.int32)
        _rotated_matrices(rng, roots, self.perron, out, *workspace)
        reorder(out, permutations(rng, len(out), self.dim))

    def mean(self) -> Matrix:
        """Return the exact mean of each entry, which without `perron` is the identity."""
        if self.perron:
            raise self._no_closed_form("mean")
        return np.eye(self.dim)

    def var(self) -> Matrix:
        """Return the exact variance of each entry without `perron`: Σ(λ - 1)² / (p(p - 1)) off the diagonal."""
        if self.perron:
            raise self._no_closed_form("variance")
        return (1 - np.eye(self.dim)) * float(np.var(self.eigenvalues)) / max(self.dim - 1, 1)


def _as_spectrum(eigenvalues: Numbers | Series) -> FloatArray:
    """Return the eigenvalues in descending order, with a sum of exactly their number."""
    values = as_floats(eigenvalues, "eigenvalues")
    if values.ndim != 1 or not len(values):
        raise InputError(f"eigenvalues must be a list with one number per variable, got shape {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError(f"Every eigenvalue must be a finite number, got {values[~np.isfinite(values)][0]}.")
    if values.min() < -ROUNDING:
        raise InfeasibleError(f"A correlation matrix has no negative eigenvalue, got {values.min():.6g}.")
    dim, values = len(values), np.sort(np.maximum(values, 0))[::-1]
    with np.errstate(over="ignore"):
        total = values.sum()
        written_to = (0.5 / 10**decimals for decimals in range(2, 6) if np.array_equal(values.round(decimals), values))
        rounding = next(written_to, ROUNDING)
    if abs(total - dim) > dim * rounding * (1 + 1e-9):
        raise InfeasibleError(
            f"The eigenvalues of a correlation matrix sum to their number, {dim}, but these sum to {total:.10g}. "
            "Give all of them, and divide them by their mean."
        )
    return np.asarray(values * (dim / total))


@kernel
def _rotated_matrices(
    rng: np.random.Generator,
    roots: FloatArray,
    perron: bool,
    out: FloatArray,
    rows: FloatArray,
    per_row: FloatArray,
    work: FloatArray,
    status: Status,
) -> None:
    """Work on the `rows` of QΛ^½, whose inner products are the matrix and whose first column is its leading vector."""
    dim, rank = rows.shape
    for n in range(len(out)):
        matrix = out[n]
        _orthonormal_rows(rng, rank, matrix, per_row, work, status)
        for i in range(dim):
            squares = 0.0
            for k in range(rank):
                rows[i, k] = matrix[k, i] * roots[k]
                squares += rows[i, k] * rows[i, k]
            per_row[i] = squares - 1
        _rotate_to_unit_length(rows, per_row)

        _dsyrk((UPPER, TRANSPOSED, dim, rank, 1.0, rows, rank, 0.0, matrix, dim))
        for i in range(dim):
            per_row[i] = (-1 if perron and rows[i, 0] < 0 else 1) / math.sqrt(matrix[i, i])
            for j in range(i):
                matrix[i, j] = matrix[j, i] = min(max(matrix[i, j] * per_row[i] * per_row[j], -1.0), 1.0)
            matrix[i, i] = 1.0


@lean_helper
def _orthonormal_rows(
    rng: np.random.Generator, count: int, out: FloatArray, scales: FloatArray, work: FloatArray, status: Status
) -> None:
    """Fill `count` rows with orthonormal vectors, uniform up to their signs.

    The reflections that QR would find in a Gaussian matrix are independent, so they are drawn
    directly (Stewart 1980). That halves both the variates and the flops.
    """
    dim = len(out)
    for k in range(count):
        squares = 0.0
        for j in range(k, dim):
            out[k, j] = rng.standard_normal()
            squares += out[k, j] * out[k, j]
        length = math.copysign(math.sqrt(squares), out[k, k])
        scales[k], shrink = 1 + out[k, k] / length, 1 / (out[k, k] + length)
        for j in range(k + 1, dim):
            out[k, j] *= shrink
    _dorgqr((dim, count, count, out, dim, scales, work, len(work), status))


@lean_helper
def _rotate_to_unit_length(rows: FloatArray, excess: FloatArray) -> None:
    """Rotate each row with a later one that errs the other way. `excess` holds their squared lengths, less 1."""
    dim, rank = rows.shape
    for i in range(dim - 1):
        j = i + 1
        while j < dim and excess[i] * excess[j] >= 0:
            j += 1
        if j == dim:  # The excesses sum to zero, so this one is rounding error.
            continue
        product = 0.0
        for k in range(rank):
            product += rows[i, k] * rows[j, k]
        sin = product + math.copysign(math.sqrt(product * product - excess[i] * excess[j]), product)
        scale = 1 / math.hypot(excess[j], sin)
        cos, sin = scale * excess[j], scale * sin
        for k in range(rank):
            rows[i, k], rows[j, k] = cos * rows[i, k] - sin * rows[j, k], sin * rows[i, k] + cos * rows[j, k]
        excess[j] += excess[i]
