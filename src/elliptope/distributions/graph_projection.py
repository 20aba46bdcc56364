"""Random correlation matrices with a graph's zeros, by projecting a random target."""

import numpy as np

from elliptope.core.checks import as_real
from elliptope.core.errors import InputError
from elliptope.core.labels import Matrix, positions_of
from elliptope.core.types import FloatArray, IntArray
from elliptope.distributions.engine.base import Distribution
from elliptope.distributions.engine.on_graph import OnGraph
from elliptope.graphs.adjacency import GraphLike
from elliptope.runtime.threads import serial_blas
from elliptope.solvers.projection.cliques.graph import SparseGraph
from elliptope.solvers.projection.constraints import Constraints, read_constraints, read_floor
from elliptope.solvers.projection.infeasibility import solved
from elliptope.solvers.projection.outcome import Effort
from elliptope.solvers.projection.plan import DEFAULT_FLOOR
from elliptope.solvers.projection.problem import Problem
from elliptope.solvers.projection.solve import solve, solve_stack


class GraphProjection(OnGraph):
    """The nearest correlation matrix with a graph's zeros to a random target.

    Each draw is ``nearest(target, graph=graph, min_edge_mean=..., min_eigenvalue=...)``. Its entries are
    much larger than those of the other graph laws, and their mean can be held up. It has no density:
    most draws have several eigenvalues at the floor. A draw costs 10 to 30 eigendecompositions.

    Parameters
    ----------
    graph : networkx.Graph or symmetric 0/1 matrix
        Entries off the graph are exactly zero.
    min_edge_mean : float, optional
        The least mean over the edges, in every draw. `max_edge_mean` gives its limit.
    min_eigenvalue : float
        The floor on the eigenvalues.
    target : Distribution, optional
        The law of the targets, such as `Around`. By default their entries are uniform on (-1, 1).

    Raises
    ------
    InfeasibleError
        If the graph does not allow this mean. The message gives the largest that it allows.

    References
    ----------
    Fakhar, Polisano, Gannaz and Achard (2025), Generating correlation matrices with graph structures
    using convex optimization, IEEE Statistical Signal Processing Workshop.

    Examples
    --------
    >>> import elliptope as el, networkx as nx
    >>> draw = el.GraphProjection(nx.cycle_graph(4), min_edge_mean=0.3).sample(rng=1)
    >>> float(draw[0, 2]), bool(draw.sum() - 4 > 8 * 0.2999)
    (0.0, True)
    """

    min_edge_mean: float | None
    min_eigenvalue: float
    target: Distribution | None
    _target_order: IntArray
    _sparse: SparseGraph | None
    _parameter_names = ("graph", "min_edge_mean", "min_eigenvalue", "target")

    def __init__(
        self,
        graph: GraphLike,
        *,
        min_edge_mean: float | None = None,
        min_eigenvalue: float = 0.01,
        target: Distribution | None = None,
    ) -> None:
        super().__init__(graph)
        floor = read_floor(min_eigenvalue)
        self._set(
            min_edge_mean=None if min_edge_mean is None else as_real(min_edge_mean, "min_edge_mean"),
            min_eigenvalue=DEFAULT_FLOOR if floor is None else floor,
            target=target,
        )
        if target is not None:
            self._align_with(target)
        self._set(_sparse=SparseGraph.of(self.graph))
        if self.min_edge_mean is not None and self.min_edge_mean > 0:
            # BLAS threads would go on spinning afterwards, on the cores that the draws need.
            with serial_blas:
                self._project(np.eye(self.dim), Effort(tol=1e-3))

    def _align_with(self, target: object) -> None:
        if not isinstance(target, Distribution):
            raise InputError(
                f"target must be a distribution, got a {type(target).__name__}. For draws near one matrix, "
                "pass Around(matrix, df). To project one matrix, use nearest."
            )
        order = list(range(self.dim))
        if self.labels is not None and target.labels is not None:
            order = positions_of(self.labels, target.labels, "the target")
        elif target.dim != self.dim:
            raise InputError(f"The graph has {self.dim} nodes, but the target has {target.dim} variables.")
        elif target.labels is not None and set(target.labels) == set(order):
            order = positions_of(order, target.labels, "the target")
        else:
            self._set(labels=self.labels or target.labels)
        self._set(_target_order=np.array(order))

    def _constraints(self) -> Constraints:
        return read_constraints(self.dim, self.labels, adjacency=self.graph, min_edge_mean=self.min_edge_mean)

    @property
    def _block_size(self) -> int:
        return max(1, min(256, 2**15 // self.dim**2))

    def _draw_matrices(self, rng: np.random.Generator, out: FloatArray) -> None:
        if self.target is None:
            upper = np.triu(rng.uniform(-1, 1, out.shape), 1)
            targets = upper + upper.mT + np.eye(self.dim)
        else:
            targets = self.target.sample(len(out), rng=rng, workers=1)
            targets = np.ascontiguousarray(targets[:, self._target_order[:, None], self._target_order])
        if self._sparse:
            out[...] = [self._project(target, Effort()) for target in targets]
            return
        constraints = self._constraints()
        outcomes = solve_stack(constraints, targets, self.min_eigenvalue)
        out[...] = [solved(outcome, constraints, self.min_eigenvalue).matrix for outcome in outcomes]

    def _project(self, target: FloatArray, effort: Effort) -> FloatArray:
        floor = self.min_eigenvalue
        if not (outcome := self._sparse and self._sparse.nearest(target, self.min_edge_mean, None, floor, effort)):
            constraints = self._constraints()
            outcome = solved(solve(Problem.distance(constraints, target), floor, effort), constraints, floor)
        return np.asarray(outcome.matrix)

    def mean(self) -> Matrix:
        """Return the exact mean of each entry: the identity, for the default target and no bound on the mean."""
        if self.target is not None or self.min_edge_mean is not None:
            raise self._no_closed_form("mean")
        return super().mean()
