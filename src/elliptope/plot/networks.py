"""A graph, with its edges coloured by their correlations."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from numpy.typing import NDArray

from elliptope.core.errors import InputError
from elliptope.core.labels import split_matrix
from elliptope.core.matrices import require_finite
from elliptope.core.types import BoolArray, FloatArray, IntArray, Labels, MatrixLike
from elliptope.graphs.adjacency import GraphLike, as_adjacency
from elliptope.plot.canvas import CORRELATION_MAP, flat_axes, new_figure
from elliptope.plot.heatmaps import drawable, heatmap
from elliptope.plot.text import plain, variable_names

AxesPair: TypeAlias = Sequence[Axes] | NDArray[Any]

_MOST_NAMED, _MOST_EDGES, _LARGEST_SPRING = 30, 50_000, 200


def graph(network: GraphLike, *, layout: str = "spring", ax: Axes | None = None) -> Axes:
    """Draw a graph. A correlation matrix gives an edge for each non-zero entry, in the colours of `heatmap`.

    Parameters
    ----------
    network : networkx.Graph, symmetric 0/1 matrix or correlation matrix
        With up to 50,000 edges. Up to 30 nodes are named.
    layout : {"spring", "circle"}
        Pull neighbours together, or put the nodes on a circle in their order, as always above 200 nodes.
    ax : Axes, optional

    Examples
    --------
    >>> import elliptope as el
    >>> ax = el.plot.graph(el.graphs.chordal(10, 0.4, rng=1))
    >>> len(ax.collections[0].get_segments())
    18
    """
    checked = _read_network(network, layout)
    return _draw_network(flat_axes(ax, 5, 5), *checked, layout)


def graph_and_matrix(matrix: MatrixLike, *, layout: str = "spring", ax: AxesPair | None = None) -> AxesPair:
    """Draw the graph of a matrix's non-zero entries beside its heat map, on one colour scale.

    Parameters
    ----------
    matrix : array_like or DataFrame
    layout
        As in `graph`.
    ax : pair of Axes, optional
        The pair is returned.

    Examples
    --------
    >>> import elliptope as el
    >>> draw = el.GraphProjection(el.graphs.erdos_renyi(10, 0.3, rng=1)).sample(rng=1)
    >>> left, right = el.plot.graph_and_matrix(draw)
    """
    split_matrix(matrix, "matrix")
    checked = _read_network(matrix, layout)
    if ax is None:
        ax = new_figure(11, 5).subplots(1, 2)
    elif not isinstance(ax, list | tuple | np.ndarray) or len(ax) != 2:
        raise InputError("ax must be a pair of Axes, such as figure.subplots(1, 2).")
    left, right = map(flat_axes, ax)
    _draw_network(left, *checked, layout)
    heatmap(matrix, ax=right)
    return ax


def _read_network(network: Any, layout: str) -> tuple[BoolArray, FloatArray | None, Labels | None]:
    """Return the edges, their correlations if there are any, and the labels."""
    if not isinstance(layout, str) or layout not in ("spring", "circle"):
        raise InputError(f"layout must be 'spring' or 'circle', got {layout!r}.")
    (adjacency, labels), values = as_adjacency(network), None
    if not isinstance(network, nx.Graph) and not hasattr(network, "toarray"):
        values = drawable(network, "network")[0]
        require_finite(np.where(adjacency, values, 0), "network", labels)
        values = values if (values.diagonal() != 0).all() else None
    if (count := int(adjacency.sum()) // 2) > _MOST_EDGES:
        raise InputError(f"The graph has {count:,} edges, and at most {_MOST_EDGES:,} can be drawn. Use heatmap.")
    return adjacency, values, labels


def _draw_network(
    ax: Axes, adjacency: BoolArray, values: FloatArray | None, labels: Labels | None, layout: str
) -> Axes:
    dim, edges = len(adjacency), np.argwhere(np.triu(adjacency))
    places = _places(dim, edges, spring=layout == "spring" and dim <= _LARGEST_SPRING)
    width = float(np.clip(12 / np.sqrt(len(edges) + 1), 0.2, 2))
    if values is None:
        lines = LineCollection(list(places[edges]), colors="0.5", linewidths=0.7 * width, alpha=0.7)
    else:
        strengths = values[tuple(edges.T)]
        order, limit = np.argsort(np.abs(strengths)), np.abs(strengths).max(initial=1)  # The strongest go on top.
        segments, widths = list(places[edges[order]]), width * (0.6 + 2 * np.abs(strengths[order]) / limit)
        # A weak edge is nearly white, so each lies on a grey one that keeps it in sight.
        ax.add_collection(LineCollection(segments, colors="0.75", linewidths=widths + 0.4 * width, zorder=1))
        scale = Normalize(-limit, limit)
        lines = LineCollection(segments, array=strengths[order], cmap=CORRELATION_MAP, norm=scale, linewidths=widths)
    ax.add_collection(lines)
    node_size = np.clip(1200 / dim, 2, 50)
    ax.scatter(places[:, 0], places[:, 1], s=node_size, color="0.15", edgecolors="white", linewidths=0.5, zorder=3)
    if dim <= _MOST_NAMED and (labels is not None or values is not None):
        names = variable_names(labels, dim, 18)
        look = {"ha": "center", "fontsize": "small", "textcoords": "offset points", **plain(*names)}
        backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.8}
        for name, (x, y) in zip(names, places.tolist(), strict=True):
            ax.annotate(name, (x, y), (0, 6 if y >= 0 else -13), bbox=backing, **look)
    ax.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
    ax.set_axis_off()
    return ax


def _places(dim: int, edges: IntArray, *, spring: bool) -> FloatArray:
    """Return the nodes' positions in [-1, 1]², with no randomness."""
    turns = 2 * np.pi * np.arange(dim) / dim
    circle = np.column_stack([np.sin(turns), np.cos(turns)])
    if not spring or not len(edges):
        return circle
    network: nx.Graph[int] = nx.empty_graph(dim)
    network.add_edges_from(edges.tolist())
    hops = nx.floyd_warshall_numpy(network)
    hops[np.isinf(hops)] = 1 + 0.6 * hops[np.isfinite(hops)].max()  # Separate pieces stay near, not far apart.
    lengths = {node: dict(enumerate(row)) for node, row in enumerate(hops.tolist())}
    places = np.array(list(nx.kamada_kawai_layout(network, lengths, pos=dict(enumerate(circle))).values()))
    places -= (places.max(axis=0) + places.min(axis=0)) / 2
    return np.asarray(places / np.maximum(np.abs(places).max(axis=0), np.abs(places).max() / 2))
