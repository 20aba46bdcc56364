"""Read a user's graph or matrix as a decision about each pair."""

from typing import Any

import networkx as nx
import numpy as np

from elliptope.core.labels import Matrix, positions_of, split_matrix
from elliptope.core.matrices import require_finite
from elliptope.core.types import BoolArray, FloatArray, Labels
from elliptope.graphs.adjacency import aligned_adjacency
from elliptope.recovery.pairs import to_pairs


class InferredGraph(nx.Graph):  # type: ignore[type-arg]
    """A NetworkX graph that also remembers how its method ranked every pair, edge or not.

    Attributes
    ----------
    ranking : ndarray, DataFrame or None
        A symmetric matrix that is larger for a likelier edge. `score` takes the area under the ROC curve from it.
    """

    ranking: "Matrix | None" = None


def read_estimate(
    estimate: Any, dim: int, labels: Labels | None
) -> tuple[BoolArray, FloatArray | None, FloatArray | None]:
    """Return the edges, and their signed weights and ranking where it has any, in the order of `labels`."""
    found = to_pairs(aligned_adjacency(estimate, dim, labels))
    if isinstance(estimate, nx.Graph):
        ranking = estimate.ranking if isinstance(estimate, InferredGraph) else None
        if ranking is None or len(ranking) != dim:
            return found, None, None
        values, own = split_matrix(ranking, "The ranking")
        return found, None, _aligned_pairs(values, own, labels)
    values, own = split_matrix(estimate.toarray() if hasattr(estimate, "toarray") else estimate, "The estimate")
    values = np.where(np.eye(dim, dtype=bool), 0, values)
    require_finite(values, "The estimate", own)
    weights = _aligned_pairs(np.where(np.abs(values) >= np.abs(values.T), values, values.T), own, labels)
    return (found, None, None) if np.array_equal(weights, found) else (found, weights, np.abs(weights))


def _aligned_pairs(matrix: FloatArray, own: Labels | None, labels: Labels | None) -> FloatArray:
    positions = tuple(range(len(matrix)))
    own, labels = own or positions, labels or positions
    if own != labels and set(own) == set(labels):
        order = positions_of(labels, own, "the estimate")
        matrix = matrix[np.ix_(order, order)]
    return to_pairs(matrix)
