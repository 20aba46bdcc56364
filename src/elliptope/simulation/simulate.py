"""Observations with given correlations: Gaussian ones, or any margins under a Gaussian or t copula."""

import math
import sys
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from elliptope.core.checks import as_count, as_flag, as_real
from elliptope.core.errors import InputError
from elliptope.core.labels import with_columns
from elliptope.core.linalg.arrays import cholesky
from elliptope.core.linalg.factors import semidefinite_root
from elliptope.core.matrices import as_unit_diagonal
from elliptope.core.types import FloatArray, Kind, Labels, Numbers, Seed
from elliptope.runtime.jit import kernel
from elliptope.runtime.memory import require_memory
from elliptope.runtime.streams import entropy_from, fill_from_stream
from elliptope.runtime.threads import run_tasks, serial_blas
from elliptope.simulation.copula import Latent
from elliptope.simulation.margins import Margin, MarginsLike, as_margins
from elliptope.simulation.tables import apply_margins
from elliptope.simulation.targets.convert import Measure, as_measure, copula_matrix

if TYPE_CHECKING:
    from elliptope.estimation.result import FitResult

_BLOCK_ENTRIES = 2**17
_FEWEST_BLOCK_ROWS = 256  # With fewer, the product would wait on reading the factor.


def simulate(
    C: "Kind | Numbers | FitResult[Kind]",
    n: int,
    *,
    margins: MarginsLike | None = None,
    measure: Measure | None = None,
    df: float | None = None,
    repair: bool = False,
    rng: Seed = None,
    exact: bool = False,
    precision: bool = False,
    autocorrelation: float = 0.0,
    workers: int | None = None,
) -> Kind:
    """Draw observations with the correlations C. Without `margins` and `df`, they are standard normal.

    Parameters
    ----------
    C : array_like, DataFrame or FitResult
        A valid correlation matrix, which may be singular, or a stack of them. A result of `fit_copula`
        or `fit` brings its own `measure` and `df`.
    n : int
        The number of observations for each matrix.
    margins : list, mapping, DataFrame or distribution, optional
        For each variable, a SciPy distribution or observed values, which are then resampled without
        their gaps. A table has a column for each variable. One distribution serves for all.
    measure : {"copula", "pearson", "spearman", "kendall"}
        What C holds: the copula's own matrix, or the correlations that the observations should have.
        It is needed with `margins`. Ties count as in `scipy.stats.spearmanr` and Kendall's tau-b.
    df : float, optional
        Use a t copula with these degrees of freedom, under which extremes come together. Without
        `margins`, each variable is then Student's t.
    repair : bool
        If the copula matrix that the targets need is invalid, use the nearest valid one instead of raising.
    rng : int or numpy.random.Generator, optional
        The seed.
    exact : bool
        Make the sample mean exactly 0 and the sample covariance (over n - 1) exactly the target.
        This needs n > p, and Gaussian observations.
    precision : bool
        Take C as the inverse covariance, so that the partial correlations are -C.
    autocorrelation : float
        Make the rows a stationary AR(1) series with this lag-one autocorrelation, in (-1, 1).
        With `margins` or `df`, that holds for the normal series behind the observations.
    workers : int, optional
        Threads to use. By default, one per core. They do not change the result.

    Returns
    -------
    ndarray of shape ``(..., n, p)``, or a DataFrame with C's labels as its columns

    Raises
    ------
    InfeasibleError
        If two margins cannot have their target, with the range that they can have; or if the copula
        cannot give all the targets at once.

    Examples
    --------
    >>> data = simulate([[1, 0.6], [0.6, 1]], 50, rng=1, exact=True)
    >>> round(float(np.corrcoef(data.T)[0, 1]), 12)
    0.6
    >>> from scipy import stats
    >>> losses = simulate([[1, 0.6], [0.6, 1]], 10**6, margins=stats.gamma(2), measure="pearson", df=4, rng=1)
    >>> round(float(np.corrcoef(losses.T)[0, 1]), 2)
    0.6
    """
    matrix, measure, df = _unpack_fit(C, measure, df)
    values, labels = as_unit_diagonal(matrix, "matrix", stack=True)
    n, dim, lag = as_count(n, "n"), values.shape[-1], as_autocorrelation(autocorrelation)
    exact, precision, latent = as_flag(exact, "exact"), as_flag(precision, "precision"), Latent.of(df)
    laws = None if margins is None else as_margins(margins, dim, labels)
    measure, repair = as_measure("copula" if measure is None and laws is None else measure), as_flag(repair, "repair")
    if exact and (laws is not None or not latent.is_normal):
        raise InputError("exact is for Gaussian observations. To set the ranks of other ones closely, use reorder.")
    if exact and n <= dim:
        raise InputError(f"exact needs more observations than variables: n must be at least {dim + 1}, got {n}.")
    if precision and measure != "copula":
        raise InputError(f"A precision matrix holds no {measure.title()} correlations. Use the measure 'copula'.")
    size = 8 * n * max(values.size // dim, dim)
    require_memory(size * (1 + exact) + size // 4 * (laws is not None), f"{n} observations", "Simulate them in parts.")

    with serial_blas:
        mixing = mixing_matrices(_latent_matrices(values, labels, laws, latent, measure, repair), precision)
    if precision and laws is not None:  # A margin needs a latent variable of variance 1.
        mixing = mixing / np.linalg.norm(mixing, axis=-2, keepdims=True)
    data = _draw(mixing.reshape(-1, dim, dim), n, rng, exact, lag, latent, workers)
    if laws is not None:
        apply_margins(laws, latent, data.reshape(-1, dim), workers)
    return cast(Kind, with_columns(data.reshape(*values.shape[:-2], n, dim), labels))


def _unpack_fit(given: Any, measure: Measure | None, df: float | None) -> tuple[Any, Measure | None, Any]:
    results = sys.modules.get("elliptope.estimation.result")
    if results is None or not isinstance(given, results.FitResult):
        return given, measure, df
    if df is None and np.ndim(given.df):
        raise InputError("Each fit in this stack has its own df. Simulate from one at a time, or give one df.")
    own: Measure = "pearson" if given._fits.model.estimator == "gaussian" else "copula"
    return given.matrix, measure or own, given.df if df is None else df


def _latent_matrices(
    stack: FloatArray,
    labels: Labels | None,
    margins: list[Margin] | None,
    latent: Latent,
    measure: Measure,
    repair: bool,
) -> FloatArray:
    """Return the correlations of the latent normal variables."""
    dim = stack.shape[-1]
    if margins is None and measure == "pearson":
        measure = "copula"
    if measure != "copula" or repair:
        if margins is None:
            from scipy.stats import norm

            margins = as_margins(norm(), dim, labels)  # Any continuous margin has the same ranks.
        matrices = [
            copula_matrix(each, labels, margins, latent, measure, repair) for each in stack.reshape(-1, dim, dim)
        ]
        stack = np.reshape(matrices, stack.shape)
    return stack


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
    raise InputError(
        "A singular matrix cannot be a precision matrix. Give it a smallest eigenvalue above 0, with "
        "nearest(matrix, min_eigenvalue=0.01) or `elliptope repair --min-eigenvalue 0.01`."
    )


def _draw(
    mixing: FloatArray, n: int, rng: Seed, exact: bool, lag: float, latent: Latent, workers: int | None
) -> FloatArray:
    """Work in blocks: several short data sets, or some rows of a long one."""
    count, dim = mixing.shape[:2]
    data, entropy = np.empty((count, n, dim)), entropy_from(rng)
    rows = max(_BLOCK_ENTRIES // dim, _FEWEST_BLOCK_ROWS)
    sets = max(1, rows // max(n, 1))
    groups = [slice(start, start + sets) for start in range(0, count, sets)]
    blocks = [(group, slice(start, start + rows)) for group in groups for start in range(0, n, rows)]

    def draw_block(index: int) -> None:
        block = data[blocks[index]]
        fill_from_stream(fill_normals, entropy, index, block.reshape(-1))
        if not exact:
            mix_block(index)
        if not (lag or latent.is_normal):
            widen_block(index)

    def widen_block(index: int) -> None:
        fill_from_stream(latent.widen, entropy, len(blocks) + index, data[blocks[index]].reshape(-1, dim))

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
    if lag and not latent.is_normal:
        run_tasks(widen_block, len(blocks), workers)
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
def fill_normals(rng: np.random.Generator, out: FloatArray) -> None:
    for i in range(len(out)):
        out[i] = rng.standard_normal()


@kernel
def _autoregress(lag: float, data: FloatArray) -> None:
    innovation = math.sqrt((1 - lag) * (1 + lag))
    for k in range(len(data)):
        for t in range(1, data.shape[1]):
            for j in range(data.shape[2]):
                data[k, t, j] = lag * data[k, t - 1, j] + innovation * data[k, t, j]
