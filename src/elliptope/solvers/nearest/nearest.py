"""The nearest correlation matrix under constraints."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Generic, cast

import numpy as np

from elliptope.core.checks import as_count, as_positive
from elliptope.core.errors import InputError
from elliptope.core.labels import with_labels
from elliptope.core.matrices import as_unit_diagonal, first_entry
from elliptope.core.types import FloatArray, HostNumbers, Kind, Labels, MatrixLike, VectorLike
from elliptope.graphs.adjacency import GraphLike, aligned_adjacency
from elliptope.runtime.devices import is_device_array, like, to_numpy
from elliptope.runtime.memory import require_memory
from elliptope.solvers.nearest.confidence import read_confidence, solve_weighted
from elliptope.solvers.nearest.rounding import on_grid, round_solution
from elliptope.solvers.projection.cliques.graph import SparseGraph
from elliptope.solvers.projection.constraints import read_constraints, read_floor
from elliptope.solvers.projection.infeasibility import solved
from elliptope.solvers.projection.outcome import Attempt, Effort, Family
from elliptope.solvers.projection.plan import DEFAULT_FLOOR
from elliptope.solvers.projection.problem import Problem

_LARGEST_ENTRY = 1e4
_ROWS = 64


@dataclass(frozen=True, eq=False, kw_only=True)
class NearestResult(Generic[Kind]):
    """A nearest correlation matrix and the evidence for its optimality.

    Attributes
    ----------
    matrix
        The result, of the same kind as the target.
    distance : float
        Its Frobenius distance to the target, weighted by the confidence.
    optimal_distance : float
        The distance before rounding. Without `decimals` it equals `distance`.
    iterations : int
        Newton steps, or alternating projections.
    residual : float
        How far the optimality conditions are from holding, at most `tol`.
    duality_gap : float
        A bound on how far ``optimal_distance**2 / 2`` is above its true minimum.
    method : str
        What found the optimum, such as "dual Newton" or "splitting". It is "none" if the target only had to be
        moved into its bounds.
    attempts : tuple
        Each method that ran, in order, with its `method`, `status`, `iterations`, `residual` and `min_eigenvalue`.
    """

    matrix: Kind
    distance: float
    optimal_distance: float
    iterations: int
    residual: float
    duality_gap: float
    method: str
    attempts: tuple[Attempt, ...]
    _dual: Callable[[], Kind | None] = field(repr=False)

    @cached_property
    def dual(self) -> Kind | None:
        """The multiplier of the eigenvalue floor, a positive semidefinite matrix.

        It is None where the constraints allow only singular matrices, since none need exist, and where
        entries with a confidence thousands of times that of the others had to move.
        """
        return self._dual()


def nearest(
    target: Kind | HostNumbers,
    *,
    graph: GraphLike | None = None,
    known: MatrixLike | None = None,
    lower: MatrixLike | float | None = None,
    upper: MatrixLike | float | None = None,
    confidence: MatrixLike | VectorLike | None = None,
    min_edge_mean: float | None = None,
    average: float | None = None,
    min_eigenvalue: float | None = None,
    decimals: int | None = None,
    tol: float = 1e-8,
    method: Family = "newton",
    max_iterations: int | None = None,
) -> NearestResult[Kind]:
    """Return the correlation matrix nearest to `target` that meets the constraints.

    It minimises the Frobenius norm of ``H * (C - target)``. A target that is valid and meets the
    constraints comes back unchanged. The cost is that of about 5 eigendecompositions with no
    constraint, and of 15 to 50 with constraints.

    Parameters
    ----------
    target : array_like, DataFrame, or a PyTorch or CuPy array
        A symmetric matrix with a unit diagonal and no gaps. A device array is solved on its device.
    graph : networkx.Graph or symmetric 0/1 matrix, optional
        Entries off the graph are exactly zero.
    known : array_like or DataFrame, optional
        Entries that must hold exactly, with NaN where an entry is free.
    lower, upper : float, array_like or DataFrame, optional
        Bounds on the entries off the diagonal, with NaN for none.
    confidence : array_like, Series or DataFrame, optional
        The weights H, or a vector h with H = hh'. A weight that is not given is 1.
    min_edge_mean : float, optional
        The least mean over the graph's edges, or over all pairs without a graph. See `max_edge_mean`.
    average : float, optional
        The mean over all pairs.
    min_eigenvalue : float, optional
        A floor that is met or refused. By default it is 1e-8, so that a Cholesky factorisation
        succeeds, or 0 where the constraints allow only singular matrices.
    decimals : int, optional
        Give a valid result with this many decimals. It is near the best such matrix, not proven the best.
    tol : float
        The largest residual, from 1e-12 up. The constraints hold whatever it is.
    method : {"newton", "projections"}
        Semismooth Newton steps, or the much slower alternating projections with Dykstra's correction.
    max_iterations : int, optional
        The most iterations that the search for the optimum may take, over all its attempts.

    Raises
    ------
    InfeasibleError
        If a certificate proves that no matrix meets the constraints. The message says what is attainable.
    ConvergenceError
        If the tolerance is not reached, which can happen when the constraints leave no room at all.

    References
    ----------
    Higham (2002), IMA J. Numer. Anal. 22, 329-343. Qi and Sun (2006), SIAM J. Matrix Anal. Appl. 28,
    360-385. Fakhar, Polisano, Gannaz and Achard (2025), IEEE Statistical Signal Processing Workshop.

    Examples
    --------
    >>> import elliptope as el
    >>> result = el.nearest([[1, 1, 0], [1, 1, 1], [0, 1, 1]])
    >>> result.matrix.round(4)
    array([[1.    , 0.7607, 0.1573],
           [0.7607, 1.    , 0.7607],
           [0.1573, 0.7607, 1.    ]])
    >>> round(result.distance, 6)
    0.52779
    """
    model = target if is_device_array(target) else None
    values, labels = _read_target(target)
    dim, floor, tol = len(values), read_floor(min_eigenvalue), _read_tol(tol)
    if not isinstance(method, str) or method not in ("newton", "projections"):
        raise InputError(f"method must be 'newton' or 'projections', got {method!r}.")
    if decimals is not None and (decimals := as_count(decimals, "decimals")) > 15:
        raise InputError(f"decimals must be at most 15, got {decimals}. Leave it out for full precision.")
    most = None if max_iterations is None else as_count(max_iterations, "max_iterations", minimum=1)
    effort = Effort(tol, method, most)
    adjacency = None if graph is None else aligned_adjacency(to_numpy(graph), dim, labels)
    only_a_graph = all(option is None for option in (known, lower, upper, confidence, decimals, model))
    solution, weights, unit = None, None, 1.0
    if adjacency is not None and only_a_graph and method == "newton" and (sparse := SparseGraph.of(adjacency)):
        require_memory(2 * values.nbytes, f"Solving for {dim} variables", "Split the matrix into blocks.")
        solution = sparse.nearest(values, min_edge_mean, average, DEFAULT_FLOOR if floor is None else floor, effort)
    if solution is None:
        bounds = {"known": known, "lower": lower, "upper": upper, "min_edge_mean": min_edge_mean, "average": average}
        constraints = read_constraints(dim, labels, adjacency=adjacency, **bounds)
        arrays = 12 if confidence is None and constraints.is_plain() else 40
        require_memory(arrays * values.nbytes, f"Solving for {dim} variables", "Split the matrix into blocks.")
        gridded = None if decimals is None else on_grid(constraints, decimals)
        if confidence is not None:
            weights, unit = read_confidence(confidence, constraints.low < constraints.high, labels, method)
        problem = Problem.distance(constraints, values, weights, model)
        solution = solved(solve_weighted(problem, floor, effort), constraints, floor)
    matrix = solution.matrix
    if decimals is not None and gridded is not None:
        start = solution if gridded is constraints else None
        rounded = round_solution(replace(problem, constraints=gridded), start, floor, effort, decimals)
        matrix = solved(rounded, replace(gridded, sources=(*gridded.sources, f"decimals={decimals}")), floor).matrix

    optimal_distance = unit * _distance(solution.matrix, values, weights)
    as_given = partial(with_labels, labels=labels) if model is None else partial(like, model=model)
    return NearestResult(
        matrix=cast(Kind, as_given(matrix)),
        distance=optimal_distance if decimals is None else unit * _distance(matrix, values, weights),
        optimal_distance=optimal_distance,
        iterations=solution.iterations,
        residual=solution.residual,
        duality_gap=unit**2 * solution.duality_gap,
        _dual=partial(_multiplier, solution.dual, unit**2, as_given),
        method=solution.attempts[-1].method if solution.attempts else "none",
        attempts=solution.attempts,
    )


def _distance(matrix: FloatArray, target: FloatArray, weights: FloatArray | None) -> float:
    """Sum over a few rows at a time, so that no further matrix is needed."""
    squares = 0.0
    for start in range(0, len(matrix), _ROWS):
        change = matrix[start : start + _ROWS] - target[start : start + _ROWS]
        squares += np.vdot(change, change if weights is None else weights[start : start + _ROWS] * change)
    return math.sqrt(squares)


def _multiplier(dual: Any, scale: float, as_given: Callable[[FloatArray], Any]) -> Any:
    """`dual` is an array, None or, for a sparse graph, a function that computes the array."""
    dual = dual() if callable(dual) else dual
    return None if dual is None else as_given(scale * dual)


def _read_target(target: Any) -> tuple[FloatArray, Labels | None]:
    values, labels = as_unit_diagonal(to_numpy(target), "target")
    if max(values.max(), -values.min()) > _LARGEST_ENTRY:
        index, entry = first_entry(np.abs(values) > _LARGEST_ENTRY, labels)
        raise InputError(f"target is {values[index]:g} at {entry}, which is too far from any correlation. Correct it.")
    return values, labels


def _read_tol(tol: Any) -> float:
    tolerance = as_positive(tol, "tol")
    if tolerance < 1e-12:
        raise InputError(f"tol must be at least 1e-12, since rounding error hides less. Got {tolerance:g}.")
    return min(tolerance, 1e-3)
