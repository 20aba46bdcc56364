"""Gaussian observations with given correlations."""

import math
from typing import cast

import numpy as np

from elliptope.core.checks import as_count, as_flag, as_real
from elliptope.core.errors import InputError
from elliptope.core.labels import with_columns
from elliptope.core.linalg.arrays import cholesky
from elliptope.core.linalg.factors import semidefinite_root
from elliptope.core.matrices import as_unit_diagonal
from elliptope.core.types import FloatArray, Kind, Numbers, Seed
from elliptope.runtime.jit import kernel
from elliptope.runtime.memory import require_memory
from elliptope.runtime.streams import entropy_from, fill_from_stream
from elliptope.runtime.threads import run_tasks, serial_blas

_BLOCK_ENTRIES = 2**17
_FEWEST_BLOCK_ROWS = 256  # With fewer, the product would wait on reading the factor.


def simulate(
    C: Kind | Numbers,
    n: int,
    *,
    rng: Seed = None,
    exact: bool = False,
    precision: bool = False,
    autocorrelation: float = 0.0,
    workers: int | None = None,
) -> Kind:
    """Draw Gaussian observations with mean 0 and covariance C.

    Parameters
    ----------
    C : array_like or DataFrame
        A valid correlation matrix, which may be singular, or a stack of them.
    n : int
        The number of observations for each matrix.
    rng : int or numpy.random.Generator, optional
        The seed.
    exact : bool
        Make the sample mean exactly 0 and the sample covariance (over n - 1) exactly the target.
        This needs n > p.
    precision : bool
        Take C as the inverse covariance, so that the partial correlations are -C.
    autocorrelation : float
        Make the rows a stationary AR(1) series with this lag-one autocorrelation, in (-1, 1).
    workers : int, optional
        Threads to use. By default, one per core. They do not change the result.

    Returns
    -------
    ndarray of shape ``(..., n, p)``, or a DataFrame with C's labels as its columns

    Examples
    --------
    >>> data = simulate([[1, 0.6], [0.6, 1]], 50, rng=1, exact=True)
    >>> round(float(np.corrcoef(data.T)[0, 1]), 12)
    0.6
    """
    values, labels = as_unit_diagonal(C, "matrix", stack=True)
    n, dim, lag = as_count(n, "n"), values.shape[-1], as_autocorrelation(autocorrelation)
    exact, precision = as_flag(exact, "exact"), as_flag(precision, "precision")
    if exact and n <= dim:
        raise InputError(f"exact needs more observations than variables: n must be at least {dim + 1}, got {n}.")
    require_memory(8 * n * max(values.size // dim, dim) * (1 + exact), f"{n} observations", "Simulate them in parts.")

    with serial_blas:
        mixing = mixing_matrices(values, precision).reshape(-1, dim, dim)
    data = _draw(mixing, n, rng, exact, lag, workers).reshape(*values.shape[:-2], n, dim)
    return cast(Kind, with_columns(data, labels))


def as_autocorrelation(value: float) -> float:
    if not -1 < (lag := as_real(value, "autocorrelation")) < 1:
        raise InputError(f"autocorrelation must be above -1 and below 1, got {lag:g}.")
    return lag


def mixing_matrices(matrices: FloatArray, precision: bool) -> FloatArray:
    """Return M such that M'M is the covariance."""
    if (roots := cholesky(np, matrices)) is None:
        roots = semidefinite_root(matrices, "matrix")
    if not precision:
        return np.ascontiguousarray(np.swapaxes(roots, -1, -2))
    try:
        inverse = np.asarray(np.linalg.inv(roots))
        if np.abs(inverse).max(initial=0) < 1e7:  # Beyond this, the variances are rounding error.
            return inverse
    except np.linalg.LinAlgError:
        pass
    raise InputError("A singular matrix cannot be a precision matrix. Repair it with a min_eigenvalue above 0.")


def _draw(mixing: FloatArray, n: int, rng: Seed, exact: bool, lag: float, workers: int | None) -> FloatArray:
    """Work in blocks: several short data sets, or some rows of a long one."""
    count, dim = mixing.shape[:2]
    data, entropy = np.empty((count, n, dim)), entropy_from(rng)
    rows = max(_BLOCK_ENTRIES // dim, _FEWEST_BLOCK_ROWS)
    sets = max(1, rows // max(n, 1))
    groups = [slice(start, start + sets) for start in range(0, count, sets)]
    blocks = [(group, slice(start, start + rows)) for group in groups for start in range(0, n, rows)]

    def draw_block(index: int) -> None:
        block = data[blocks[index]]
        fill_from_stream(_fill_normals, entropy, index, block.reshape(-1))
        if not exact:
            mix_block(index)

    def mix_block(index: int) -> None:
        group, _ = blocks[index]
        data[blocks[index]] = data[blocks[index]] @ mixing[group]

    def couple_rows(index: int) -> None:
        if lag:
            _autoregress(lag, data[groups[index]])
        if exact:
            _whiten(data[groups[index]])

    run_tasks(draw_block, len(blocks), workers)
    if lag or exact:
        run_tasks(couple_rows, len(groups), workers)
    if exact:
        run_tasks(mix_block, len(blocks), workers)
    return data


def _whiten(data: FloatArray) -> None:
    """Give each data set a sample mean of 0 and the identity as its sample covariance."""
    count = data.shape[1]
    for _ in range(2):  # The second pass removes what an ill-conditioned first one leaves.
        data -= (np.full(count, 1 / count) @ data)[:, None]
        variances, axes = np.linalg.eigh(data.mT @ data / (count - 1))
        variances = np.maximum(variances, 1e-16 * variances[:, -1:])
        data[...] = data @ ((axes / np.sqrt(variances)[:, None]) @ axes.mT)
        if np.all(variances[:, 0] > 0.05 * variances[:, -1]):
            break


@kernel
def _fill_normals(rng: np.random.Generator, out: FloatArray) -> None:
    for i in range(len(out)):
        out[i] = rng.standard_normal()


@kernel
def _autoregress(lag: float, data: FloatArray) -> None:
    innovation = math.sqrt((1 - lag) * (1 + lag))
    for k in range(len(data)):
        for t in range(1, data.shape[1]):
            for j in range(data.shape[2]):
                data[k, t, j] = lag * data[k, t - 1, j] + innovation * data[k, t, j]
