"""The plain Newton-Raphson iteration, kept to show how it can mislead."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, cast

import numpy as np

from elliptope.core.checks import as_count, as_positive
from elliptope.core.errors import InputError
from elliptope.core.labels import with_labels
from elliptope.core.matrices import unit_diagonal
from elliptope.core.types import FloatArray, Kind, MatrixLike, Numbers
from elliptope.estimation.likelihood import PointKind, aligned_correlations, derivatives, kinds, log_likelihoods
from elliptope.estimation.moments import single_moments

Outcome: TypeAlias = PointKind | Literal["not positive definite", "diverged", "no convergence"]

_LARGEST_DIM = 40
_DIVERGED = 1e6


@dataclass(frozen=True, eq=False, kw_only=True)
class NewtonPath(Generic[Kind]):
    """The course of a Newton-Raphson iteration. It is a record, not an estimate."""

    matrix: Kind
    """The last iterate, which need not be a correlation matrix."""
    loglik: float
    """At the last iterate, or -inf if that is not positive definite."""
    outcome: Outcome
    """The kind of critical point at which it stopped: "maximum" (perhaps only a local one), "minimum",
    "saddle", "degenerate" or "not positive definite". Otherwise "diverged" or "no convergence"."""
    left_region: bool
    """Whether any iterate was not positive definite."""
    iterations: int
    path: FloatArray
    """The start and every iterate, with shape (iterations + 1, p, p)."""

    @property
    def converged(self) -> bool:
        """Whether it stopped at a critical point, of any kind."""
        return self.outcome not in ("diverged", "no convergence")


def newton_raphson(
    moments: Kind | Numbers,
    n: int,
    start: MatrixLike | None = None,
    *,
    tol: float = 1e-10,
    max_iterations: int = 100,
    check_scale: bool = True,
) -> NewtonPath[Kind]:
    """Iterate r ← r - H⁻¹g on the log-likelihood, with no safeguard, as Święchowicz and Xiang did.

    It finds whichever critical point is near, and may leave the positive definite region. To
    estimate correlations, use `fit_moments`. A step costs p⁶/12 flops, so p is limited to 40.

    Parameters
    ----------
    moments, n, check_scale
        As in `fit_moments`, for one matrix.
    start : array_like or DataFrame, shape (p, p), optional
        A symmetric matrix with a unit diagonal. By default, the sample correlation.
    tol : float
        Stop when a step changes no entry by more than this.
    max_iterations : int
        Give up after this many steps.

    Examples
    --------
    >>> import numpy as np, elliptope as el
    >>> run = el.newton_raphson(np.array([[1, 1], [1, 2]]) / 8, 8)
    >>> print(f"{run.matrix[0, 1]:.3f}", run.outcome)
    -0.230 minimum
    """
    checked = single_moments(moments, n, check_scale)
    tol, max_iterations = as_positive(tol, "tol"), as_count(max_iterations, "max_iterations")
    [values] = checked.stack
    if not 2 <= len(values) <= _LARGEST_DIM:
        raise InputError(f"newton_raphson takes 2 to {_LARGEST_DIM} variables, got {len(values)}. Use fit_moments.")
    path = [unit_diagonal(values) if start is None else aligned_correlations(start, "start", checked, stack=False)]
    outcome: Outcome = "no convergence"
    for _ in range(max_iterations):
        step = _newton_step(path[-1], values)
        if not np.abs(step).max() < _DIVERGED:
            outcome = "diverged"
            break
        path.append(path[-1] + step)
        if np.abs(step).max() <= tol:
            outcome = "not positive definite"
            break
    iterates = np.array(path)
    logliks = log_likelihoods(iterates, values, checked.n)
    if outcome == "not positive definite" and np.isfinite(logliks[-1]):
        [outcome] = kinds(iterates[-1:], values)
    return NewtonPath(
        matrix=cast(Kind, with_labels(path[-1], checked.labels)),
        loglik=float(logliks[-1]),
        outcome=outcome,
        left_region=bool(np.isinf(logliks).any()),
        iterations=len(path) - 1,
        path=iterates,
    )


def _newton_step(matrix: FloatArray, moments: FloatArray) -> FloatArray:
    """Return the symmetric step, which is NaN where the matrix or the Hessian is singular."""
    step = np.zeros(matrix.shape)
    try:
        with np.errstate(all="ignore"):
            gradient, hessian = derivatives(matrix, moments)
            if gradient.any():
                step[np.triu_indices(len(matrix), 1)] = -np.linalg.solve(hessian, gradient)
    except np.linalg.LinAlgError:
        return step + np.nan
    return step + step.T
