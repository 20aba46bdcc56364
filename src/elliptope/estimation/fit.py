"""Maximum likelihood estimates of a correlation matrix when the variances are known."""

import math
from typing import Any, Literal, TypeAlias

import numpy as np

from elliptope.core.checks import as_flag
from elliptope.core.errors import ConvergenceError, ElliptopeError, InputError
from elliptope.core.labels import with_labels
from elliptope.core.types import HostNumbers, Kind, VectorLike
from elliptope.estimation.gaussian.search import Search
from elliptope.estimation.gaussian.stacked_newton import DIVERGENCE, LOG_DET, STEPS
from elliptope.estimation.moments import Moments, as_moments, off_scale, refusal, require_rows
from elliptope.estimation.observations import score_moments, standardised_moments
from elliptope.estimation.result import FitResult
from elliptope.runtime.devices import like, to_numpy
from elliptope.runtime.memory import require_memory

OnFailure: TypeAlias = Literal["raise", "nan"]


def fit(
    data: Kind | HostNumbers,
    *,
    mean: float | VectorLike,
    sd: float | VectorLike,
    on_failure: OnFailure = "raise",
    check_scale: bool = True,
) -> FitResult[Kind]:
    """Estimate the correlations of Gaussian data whose means and standard deviations are known.

    This is `fit_moments` on S = Σxx'/n, where x = (row - mean) / sd. It is more precise than the
    sample correlation: for two variables, the variance is smaller by the factor 1 + ρ².

    Parameters
    ----------
    data : array_like or DataFrame, shape (..., n, p)
        One observation in each row, with none missing.
    mean, sd : float, array_like, Series or mapping
        One number for all columns, or one for each. If they are not known, use `fit_copula`.
    on_failure, check_scale
        As in `fit_moments`.

    Examples
    --------
    >>> import numpy as np, elliptope as el
    >>> data = np.random.default_rng(1).multivariate_normal([5, 0], [[4, 1.2], [1.2, 1]], size=500)
    >>> result = el.fit(data, mean=[5, 0], sd=[2, 1])
    >>> bool(abs(result.matrix[0, 1] - 0.6) < 3 * result.stderr[0, 1]), result.proven_global
    (True, True)
    """
    lenient = _is_lenient(on_failure)
    return _fit(standardised_moments(to_numpy(data), mean, sd, lenient=lenient), data, lenient, check_scale)


def fit_copula(
    data: Kind | HostNumbers, *, on_failure: OnFailure = "raise", check_scale: bool = True
) -> FitResult[Kind]:
    """Fit a Gaussian copula exactly, by maximum pseudo-likelihood.

    This is `fit_moments` on the normal scores Φ⁻¹(rank / (n + 1)), which are not rescaled. Tied
    values get their average rank. The standard errors, (1 - r²)/√(n Sᵢᵢ Sⱼⱼ), allow for the ranking.

    Parameters
    ----------
    data : array_like or DataFrame, shape (..., n, p)
        One observation in each row, with none missing. The margins may have any continuous laws.
    on_failure
        As in `fit_moments`.
    check_scale : bool
        Refuse a column whose ties would inflate its correlations: they may take away a share 4/√n
        of the variance of its scores, always 5% and never more than half.

    References
    ----------
    Genest, Ghoudi and Rivest (1995), Biometrika 82, 543-552.
    Segers, van den Akker and Werker (2014), Annals of Statistics 42, 1911-1940.

    Examples
    --------
    >>> import numpy as np, elliptope as el
    >>> data = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], size=500)
    >>> np.array_equal(el.fit_copula(np.exp(data)).matrix, el.fit_copula(data).matrix)
    True
    """
    lenient = _is_lenient(on_failure)
    moments = score_moments(to_numpy(data), check_scale=as_flag(check_scale, "check_scale"), lenient=lenient)
    return _fit(moments, data, lenient, check_scale=False, from_ranks=True)


def fit_moments(
    moments: Kind | HostNumbers, n: int, *, on_failure: OnFailure = "raise", check_scale: bool = True
) -> FitResult[Kind]:
    """Return the correlation matrix R that maximises -(n/2)(p log 2π + log det R + tr(R⁻¹S)).

    The answer is a local maximum, never a saddle. It is proven to be the global one by an inequality
    that holds for most data with n above p, or else, for p ≤ 5, by comparing all critical points.
    Failing both, it is the best of several starts and `proven_global` is False. A usual fit costs
    about ten products of p x p matrices and as many linear solves.

    Parameters
    ----------
    moments : array_like or DataFrame, shape (..., p, p)
        S = Σxx'/n, for variables x with mean 0 and variance 1. One large PyTorch or CuPy matrix is
        fitted on its device, in double precision.
    n : int
        The number of observations.
    on_failure : {"raise", "nan"}
        Whether a faulty input in a stack raises, with its index, or gives NaN.
    check_scale : bool
        Refuse a diagonal entry of S that is off 1 by more than a factor of 4 and beyond a
        chi-square tail of 1e-12.

    Raises
    ------
    InputError
        If S is indefinite, singular or on the wrong scale, or n is below p.
    ConvergenceError
        If no climb reached a maximum.

    References
    ----------
    Święchowicz and Xiang, Numerical methods for estimating correlation coefficient of trivariate Gaussians.

    Examples
    --------
    Newton's method from the sample correlation stops at -0.558 here.

    >>> import numpy as np, elliptope as el
    >>> result = el.fit_moments(np.array([[1, 2], [2, 6]]) / 17, 17)
    >>> print(f"{result.matrix[0, 1]:.3f}", result.proven_global)
    0.908 True
    """
    lenient = _is_lenient(on_failure)
    checked = as_moments(to_numpy(moments), n, lenient=lenient)
    require_rows(checked.n, checked.stack.shape[-1])
    return _fit(checked, moments, lenient, check_scale)


def _is_lenient(on_failure: object) -> bool:
    if not isinstance(on_failure, str) or on_failure not in ("raise", "nan"):
        raise InputError(f"on_failure must be 'raise' or 'nan', got {on_failure!r}.")
    return on_failure == "nan"


def _fit(moments: Moments, model: object, lenient: bool, check_scale: bool, from_ranks: bool = False) -> FitResult[Any]:
    """Fit checked moments, and return arrays of the same library as `model`."""
    stack, shape, dim = moments.stack, moments.shape, moments.stack.shape[-1]
    if (off := off_scale(moments, check_scale)).any():
        if not lenient:
            raise _failure(moments, int(np.argmax(off)) // dim, check_scale, None)
        # The search passes over singular moments.
        stack = np.where(off[..., None].any(axis=1, keepdims=True), 0.0, stack)
    require_memory(3 * stack.nbytes + 20 * stack.itemsize * dim**2, "This fit", "Fit less at a time.")
    found = Search(stack, None if shape else model)

    matrices, outcomes = found.matrices, found.outcomes
    divergences = outcomes[:, DIVERGENCE]
    if (failed := np.isnan(divergences)).any():
        if not lenient:
            index = int(np.argmax(failed))
            raise _failure(moments, index, check_scale, matrices[index])
        matrices[failed], outcomes[failed, STEPS] = math.nan, 0
    matrices = matrices.reshape(*shape, dim, dim)
    logliks = -moments.n / 2 * (divergences + outcomes[:, LOG_DET] + dim * (1 + math.log(2 * math.pi)))
    fields: list[Any] = [logliks, found.proven, outcomes[:, STEPS].astype(np.int64)]
    loglik, proven, steps = (like(values.reshape(shape), model) if shape else values.item() for values in fields)
    return FitResult(
        matrix=like(with_labels(matrices, moments.labels), model),
        loglik=loglik,
        proven_global=proven,
        iterations=steps,
        n=moments.n,
        _estimates=matrices.copy(),
        _moments=moments,
        _from_ranks=from_ranks,
    )


def _failure(moments: Moments, index: int, check_scale: bool, last_iterate: Any) -> ElliptopeError:
    return refusal(moments, index, check_scale) or ConvergenceError(
        f"No maximum was reached for {moments.where(index)}, which is close to singular or far off scale. "
        "Drop a variable that others nearly determine, or check the scale.",
        last_iterate,
    )
