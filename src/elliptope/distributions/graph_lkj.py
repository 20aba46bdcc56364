"""The LKJ law conditioned on a graph's zeros."""

from typing import TYPE_CHECKING

import numpy as np

from elliptope.core.checks import as_count
from elliptope.core.labels import Matrix, with_labels
from elliptope.core.types import FloatArray, MatrixLike
from elliptope.distributions.conditioning.chordal_zeros import ChordalZeros
from elliptope.distributions.engine.on_graph import OnGraph
from elliptope.distributions.engine.variates import as_shape
from elliptope.graphs.adjacency import GraphLike
from elliptope.graphs.elimination import perfect_order

if TYPE_CHECKING:
    from elliptope.distributions.conditioning.gibbs import Gibbs

SWEEPS = 6
"""Set from benchmarks/mixing.py. See docs/methods/conditioning.md."""


class GraphLKJ(OnGraph):
    """Correlation matrices that are zero off a graph, with density proportional to ``det(C) ** (eta - 1)``.

    On a chordal graph the draws are exact, at the cost of `LKJ`'s or less. On any other, each draw
    ends its own chain of Gibbs sweeps from the identity, and a sweep costs O(p³ + Σ degree³).

    Parameters
    ----------
    graph : networkx.Graph or symmetric 0/1 matrix
        The pairs that may be correlated.
    eta : float
        1 is uniform over the matrices with these zeros; larger values gather around the identity.
        It must be at least 0.5 unless the graph is chordal.
    sweeps : int, optional
        The length of each chain after a short warm-up. The default is three times the length at which
        no bias can be measured.

    Attributes
    ----------
    sweeps : int or None
        That length, or None where the draws are exact.

    References
    ----------
    Córdoba, Varando, Bielza and Larrañaga (2020), International Journal of Approximate Reasoning 125,
    240-250, reach the same law on chordal graphs by Metropolis-Hastings.

    Examples
    --------
    >>> import networkx as nx
    >>> draws = GraphLKJ(nx.cycle_graph(5)).sample(100, rng=1)
    >>> bool(np.all(draws[:, 0, 2] == 0))
    True
    """

    eta: float
    sweeps: int | None
    _sampler: "ChordalZeros | Gibbs"
    _parameter_names = ("graph", "eta", "sweeps")

    def __init__(self, graph: GraphLike, eta: float = 1.0, *, sweeps: int | None = None) -> None:
        super().__init__(graph)
        sweeps = SWEEPS if sweeps is None else as_count(sweeps, "sweeps", minimum=1)
        order = perfect_order(self.graph)
        if order is not None:
            eta = as_shape(eta, "eta")
            self._set(eta=eta, sweeps=None, _sampler=ChordalZeros(self.graph, order, eta))
            return
        from elliptope.distributions.conditioning.gibbs import Gibbs
        from elliptope.distributions.conditioning.row_sampler import as_row_eta

        eta, edges = as_row_eta(eta, "GraphLKJ on a graph that is not chordal"), self.graph.copy()
        chain = Gibbs(start=np.eye(self.dim), free=edges, joint=edges, eta=eta, sweeps=sweeps)
        self._set(eta=eta, sweeps=sweeps, _sampler=chain)

    @property
    def _block_size(self) -> int:
        size = super()._block_size
        return size if isinstance(self._sampler, ChordalZeros) else min(size, self._sampler.block_size)

    def _draw_matrices(self, rng: np.random.Generator, out: FloatArray) -> None:
        if isinstance(self._sampler, ChordalZeros):
            self._sampler._draw_matrices(rng, out)
        else:
            self._sampler.draw(rng, out)

    def _draw_cholesky(self, rng: np.random.Generator, out: FloatArray) -> None:
        if isinstance(self._sampler, ChordalZeros):
            self._sampler._draw_cholesky(rng, out)
        else:
            super()._draw_cholesky(rng, out)

    def logpdf(self, matrix: MatrixLike) -> float | FloatArray:
        """Return the normalised log density of a matrix or a stack, for a chordal graph; -inf outside the support.

        The reference measure is Lebesgue's on the edges' entries.
        """
        from elliptope.distributions.engine.density import determinant_density

        if not isinstance(self._sampler, ChordalZeros):
            raise self._no_closed_form("normalised density")
        zeros = ~(self.graph | np.eye(self.dim, dtype=bool))
        return determinant_density(self, matrix, self.eta, self._sampler.log_volume(), zeros)

    def var(self) -> Matrix:
        """Return the exact variance of each entry, for a chordal graph."""
        if not isinstance(self._sampler, ChordalZeros):
            raise self._no_closed_form("variance")
        return with_labels(np.asarray(self._sampler.var()), self.labels)
