"""Every critical point of the likelihood, for up to six variables."""

from dataclasses import dataclass
from typing import Generic, cast

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import with_labels
from elliptope.core.types import FloatArray, Kind, Numbers
from elliptope.estimation.critical.homotopy import SOLUTION_COUNTS, SolutionSets, correlations, solve
from elliptope.estimation.critical.tracker import ComplexArray, pack
from elliptope.estimation.likelihood import PointKind, kinds, log_likelihoods
from elliptope.estimation.moments import single_moments
from elliptope.runtime.threads import worker_count

_SAME_CLUSTER = 1e-2


@dataclass(frozen=True, eq=False, kw_only=True)
class CriticalPoint(Generic[Kind]):
    """A correlation matrix at which the likelihood is stationary."""

    matrix: Kind
    loglik: float
    kind: PointKind
    """"maximum", "minimum" or "saddle", or "degenerate" where a singular Hessian leaves that open."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CriticalPoints(Generic[Kind]):
    """The solutions of the likelihood equations."""

    solutions: ComplexArray
    """The distinct complex solutions R, with shape (k, p, p). The real ones come first, and are exactly real."""
    complete: bool
    """Whether as many distinct regular solutions were found as any moments have, so that none is missing."""
    points: tuple[CriticalPoint[Kind], ...]
    """The real, positive definite solutions, the most likely first."""


def critical_points(
    moments: Kind | Numbers, n: int, *, check_scale: bool = True, workers: int | None = None
) -> CriticalPoints[Kind]:
    """Solve the likelihood equations R + RΛR = S, where Λ is diagonal, by homotopy continuation.

    For p = 2 to 6 there are 3, 15, 109, 1077 and 13695 complex solutions, and one path is followed
    to each from stored solutions. Special moments, such as diagonal ones, have multiple roots, fewer
    solutions or a continuum of them. Then `complete` is False.

    Parameters
    ----------
    moments, n, check_scale
        As in `fit_moments`, for one matrix.
    workers : int, optional
        Threads to use. By default, one per core. The result does not depend on it.

    References
    ----------
    Améndola and Zwiernik (2021), Likelihood geometry of correlation models, Le Matematiche 76, 559-583.

    Examples
    --------
    >>> import numpy as np, elliptope as el
    >>> found = el.critical_points(np.array([[1, 2], [2, 6]]) / 17, 17)
    >>> for point in found.points:
    ...     print(f"{point.matrix[0, 1]:6.3f} {point.loglik:.3f} {point.kind}")
     0.908 -26.048 maximum
    -0.558 -34.776 maximum
    -0.232 -34.963 minimum
    """
    checked = single_moments(moments, n, check_scale)
    [values] = checked.stack
    if len(values) not in SOLUTION_COUNTS:
        raise InputError(f"critical_points takes 2 to 6 variables, got {len(values)}. For a maximum, use fit_moments.")
    sets = solve(checked.stack, worker_count(workers))
    [ends], [counted], [real], [complete] = sets.ends, sets.counted, sets.real, sets.complete
    reals, others = correlations(ends[real].real), correlations(ends[counted & ~real])
    if not complete:
        singular = _singular_solutions(sets, values)
        nearly_real = np.abs(singular.imag).max(axis=(1, 2)) < _SAME_CLUSTER
        reals, others = (
            np.concatenate([reals, singular[nearly_real].real]),
            np.concatenate([others, singular[~nearly_real]]),
        )
    logliks = log_likelihoods(reals, values, checked.n)
    order = np.argsort(-logliks, kind="stable")
    reals, logliks = reals[order], logliks[order]
    admissible = reals[np.isfinite(logliks)]
    points = tuple(
        CriticalPoint(matrix=cast(Kind, with_labels(matrix, checked.labels)), loglik=value, kind=kind)
        for matrix, value, kind in zip(
            admissible, logliks.tolist(), kinds(admissible, values, regular=complete), strict=False
        )
    )
    return CriticalPoints(solutions=np.concatenate([reals, others]), complete=bool(complete), points=points)


def _singular_solutions(sets: SolutionSets, moments: FloatArray) -> ComplexArray:
    """Return one matrix for each cluster of ends that solve the equations without being regular."""
    [ends], [counted] = sets.ends, sets.counted
    dim = len(moments)
    kept = list(ends[counted])
    ends = ends[~counted & (np.abs(ends).max(axis=1) < 1e4)]
    matrices = correlations(ends)
    residuals = np.abs(pack(matrices + matrices * ends[:, None, :dim] @ matrices - moments)).max(axis=1)
    for end in ends[np.argsort(residuals)[: np.count_nonzero(residuals < 1e-9)]]:
        if not kept or np.abs(np.array(kept) - end).max(axis=1).min() > _SAME_CLUSTER:
            kept.append(end)
    return correlations(np.array(kept[counted.sum() :], np.complex128).reshape(-1, ends.shape[1]))
