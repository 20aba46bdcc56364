"""The nearest correlation matrix under constraints."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from elliptope.core.checks import as_positive, as_real
from elliptope.core.errors import ConvergenceError, InfeasibleError
from elliptope.core.labels import align_matrix, align_vector, with_labels
from elliptope.core.matrices import as_unit_diagonal
from elliptope.graphs.adjacency import aligned_adjacency
from elliptope.solvers.cone import Cone, Projection
from elliptope.solvers.constraints import read_constraints
from elliptope.solvers.krylov import gmres
from elliptope.solvers.proximal import Step


@dataclass(frozen=True, eq=False, kw_only=True)
class NearestResult:
    """A nearest correlation matrix and the evidence for its optimality."""

    matrix: Any
    distance: float
    optimal_distance: float
    iterations: int
    residual: float
    duality_gap: float


def nearest(
    target: Any,
    *,
    graph: Any = None,
    known: Any = None,
    lower: Any = None,
    upper: Any = None,
    confidence: Any = None,
    min_edge_mean: float | None = None,
    average: float | None = None,
    min_eigenvalue: float | None = None,
    decimals: int | None = None,
    tol: float = 1e-8,
    method: str = "newton",
) -> NearestResult:
    """Return the correlation matrix nearest to `target` that meets the constraints."""
    values, labels = as_unit_diagonal(target, "target")
    dim, tol = len(values), as_positive(tol, "tol")
    adjacency = None if graph is None else aligned_adjacency(graph, dim, labels)
    constraints = read_constraints(
        dim,
        labels,
        adjacency=adjacency,
        known=known,
        lower=lower,
        upper=upper,
        min_edge_mean=min_edge_mean,
        average=average,
    )
    weights = np.ones((dim, dim))
    if confidence is not None and np.ndim(confidence) == 2:
        weights = align_matrix(confidence, "confidence", dim, labels) ** 2
    elif confidence is not None:
        weights = np.outer(*[align_vector(confidence, "confidence", dim, labels) ** 2] * 2)
    floor = 1e-8 if min_eigenvalue is None else as_real(min_eigenvalue, "min_eigenvalue")
    penalty = float(np.median(weights)) or 1.0
    step = Step(constraints, weights, weights * values, penalty)

    def solve(floor: float) -> tuple[Any, int, float, float]:
        def evaluate(point: Any) -> Any:
            projection = Projection(Cone(np, floor + tol), point)
            matrix, slope = step(projection.matrix + projection.push)
            return point, projection, matrix, slope, matrix - projection.matrix

        state, damping = evaluate(step(values)[0]), 0.1
        for iteration in range(500):
            point, projection, matrix, slope, gap = state
            residual = float(np.linalg.norm(gap))
            if residual <= tol:
                return (matrix + matrix.T) / 2, iteration, residual, penalty * float(np.vdot(projection.push, matrix))
            if iteration > 10:
                proof = -gap + max(np.linalg.eigvalsh(gap)[-1], 0) * np.eye(dim)
                best = np.maximum(proof * constraints.low, proof * constraints.high).sum()
                if best < (floor - 1e-12) * np.trace(proof):
                    raise InfeasibleError("No correlation matrix meets these constraints.")
            cone_slope, shift = projection.derivative(np.float64), damping * min(residual, 1)

            def jacobian(change: Any) -> Any:
                moved = cone_slope(change)
                return moved + slope(change - 2 * moved) + shift * change

            state = evaluate(point + gmres(np, jacobian, gap, 0.01, 40))
            if np.linalg.norm(state[-1]) > 1.001 * residual:
                state, damping = evaluate(point + gap), damping * 4
            else:
                damping /= 2
        raise ConvergenceError("The solver did not converge.", state[2])

    matrix, iterations, residual, duality_gap = solve(floor)
    optimal = float(np.sqrt(np.sum(weights * (matrix - values) ** 2)))
    if decimals is not None:
        raised = 10.0**-decimals / 4
        while np.linalg.eigvalsh(matrix.round(decimals))[0] < floor:
            matrix, raised = solve(raised)[0], raised * 1.15
        matrix = matrix.round(decimals) + 0.0
    return NearestResult(
        matrix=with_labels(matrix, labels),
        distance=float(np.sqrt(np.sum(weights * (matrix - values) ** 2))),
        optimal_distance=optimal,
        iterations=iterations,
        residual=residual,
        duality_gap=duality_gap,
    )
