"""The five graph models of Fakhar, Polisano, Gannaz and Achard (2025), with an exact number of edges.

Of NetworkX's generators only G(n, m) takes an edge count. The others reach a few densities, or
reach one only on average, so those models are built here.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from types import MappingProxyType

import networkx as nx
import numpy as np

from elliptope.core.checks import as_count, as_generator, as_positive, as_real
from elliptope.core.errors import InputError
from elliptope.core.labels import split_dim
from elliptope.core.types import BoolArray, Dim, Graph, Seed
from elliptope.graphs.adjacency import require_room
from elliptope.runtime.memory import require_memory

_BYTES_PER_EDGE = 250  # Measured on NetworkX's dictionaries.


def erdos_renyi(dim: Dim, density: float, *, rng: Seed = None) -> Graph:
    """Draw a graph uniformly among those with the given number of edges (Erdős and Rényi 1959).

    Parameters
    ----------
    dim : int or list of labels
        The nodes: 0 to p - 1, or these labels.
    density : float
        From 0 to 1. The graph has exactly ``round(density * p * (p - 1) / 2)`` edges.
    rng : int or numpy.random.Generator, optional
        The seed.

    Examples
    --------
    >>> import elliptope as el
    >>> el.graphs.erdos_renyi(20, 0.3, rng=1).number_of_edges()
    57
    """
    nodes, edges = _nodes_and_edges(dim, density)
    graph: Graph = nx.gnm_random_graph(len(nodes), edges, seed=int(as_generator(rng).integers(2**63)))
    return graph if isinstance(nodes, range) else nx.relabel_nodes(graph, dict(enumerate(nodes)))


def barabasi_albert(dim: Dim, density: float, *, rng: Seed = None) -> Graph:
    """Draw a connected graph with hubs, by preferential attachment (Barabási and Albert 1999).

    The first k + 1 nodes form a clique. Each later node joins k or k + 1 earlier ones, chosen in
    proportion to their degrees. The density sets k, and must be at least 2/p, that of a tree.
    The arguments are those of `erdos_renyi`. The cost is O(p²).

    Examples
    --------
    >>> import elliptope as el
    >>> el.graphs.barabasi_albert(20, 0.3, rng=1).number_of_edges()
    57
    """
    nodes, edges = _nodes_and_edges(dim, density, "A Barabási-Albert graph", fewest=lambda p: p - 1)
    p, rng = len(nodes), as_generator(rng)
    totals = np.cumsum(np.arange(p)[:0:-1])  # The number of edges for k = 1, 2, ...
    k = int(np.searchsorted(totals, edges, side="right"))
    links = np.minimum(np.arange(p), k)
    links[k + 1 + rng.choice(p - k - 1, edges - links.sum(), replace=False)] += 1

    adjacency, degrees = np.zeros((p, p), dtype=bool), np.zeros(p)
    for node in range(1, p):
        # The first to ring of clocks with these rates are a weighted sample without replacement.
        clocks = rng.standard_exponential(node) / np.maximum(degrees[:node], 1)
        chosen = clocks.argpartition(links[node] - 1)[: links[node]]
        adjacency[node, chosen] = True
        degrees[chosen] += 1
        degrees[node] = links[node]
    return _graph(nodes, adjacency)


def watts_strogatz(dim: Dim, density: float, *, rng: Seed = None, rewire: float = 0.1) -> Graph:
    """Draw a small-world graph: a ring of near neighbours with a few shortcuts (Watts and Strogatz 1998).

    The edges join the nearest pairs on a ring, with ties broken at random. Each edge then keeps one
    end and, with probability `rewire`, moves the other to a random node. The density must be at
    least 2/(p - 1), that of the bare ring. The other arguments are those of `erdos_renyi`. The cost is O(p²).

    Examples
    --------
    >>> import elliptope as el
    >>> sorted(el.graphs.watts_strogatz(5, 0.5, rewire=0).edges)
    [(0, 1), (0, 4), (1, 2), (2, 3), (3, 4)]
    """
    nodes, edges = _nodes_and_edges(dim, density, "A Watts-Strogatz graph", fewest=lambda p: p)
    p, rng, rewire = len(nodes), as_generator(rng), as_share(rewire, "rewire")
    # Pair number n starts at node n mod p and spans 1 + n // p steps of the ring.
    whole_rings = edges - edges % p
    next_ring = min(p, p * (p - 1) // 2 - whole_rings)
    pairs = np.concatenate([np.arange(whole_rings), whole_rings + rng.choice(next_ring, edges % p, replace=False)])
    starts, ends = pairs % p, (pairs + 1 + pairs // p) % p
    adjacency, moving = np.eye(p, dtype=bool), np.zeros((p, p), dtype=bool)
    adjacency[starts, ends] = adjacency[ends, starts] = True
    moving[starts, ends] = rng.random(edges) < rewire

    for node in np.flatnonzero(moving.any(axis=1)):
        (old,), (new,) = moving[node].nonzero(), (~adjacency[node]).nonzero()
        old, new = rng.permutation(old)[: len(new)], rng.permutation(new)[: len(old)]
        adjacency[node, old] = adjacency[old, node] = False
        adjacency[node, new] = adjacency[new, node] = True
    return _graph(nodes, adjacency)


def stochastic_block(dim: Dim, density: float, *, rng: Seed = None, blocks: int = 3, odds: float = 10.0) -> Graph:
    """Draw a graph with communities (Holland, Laskey and Leinhardt 1983).

    Consecutive nodes form `blocks` groups of nearly equal size, kept in the node attribute
    ``"block"``. The odds of an edge are `odds` times higher within a group than between groups.
    Given the number of edges, a graph thus has probability proportional to ``odds ** (edges within groups)``.
    The other arguments are those of `erdos_renyi`. The cost is O(p²).

    Examples
    --------
    >>> import elliptope as el
    >>> graph = el.graphs.stochastic_block(6, 0.4, rng=1, blocks=2)
    >>> [block for _, block in graph.nodes(data="block")]
    [0, 0, 0, 1, 1, 1]
    """
    nodes, edges = _nodes_and_edges(dim, density)
    p, rng, odds = len(nodes), as_generator(rng), as_positive(odds, "odds")
    block = np.arange(p) * min(as_count(blocks, "blocks", minimum=1), p) // p
    within = np.flatnonzero(np.tril(block[:, None] == block, -1))
    between = np.flatnonzero(block[:, None] > block)

    # The count within groups is Fisher's noncentral hypergeometric, drawn here by Gumbel's trick.
    counts = np.arange(max(0, edges - len(between)), min(edges, len(within)) + 1)
    k = counts[:-1].astype(float)
    log_ratios = np.log((len(within) - k) * (edges - k) / ((k + 1) * (len(between) - edges + k + 1))) + np.log(odds)
    count = counts[np.argmax(np.cumsum(np.append(0, log_ratios)) + rng.gumbel(size=len(counts)))]

    adjacency = np.zeros((p, p), dtype=bool)
    adjacency.flat[rng.choice(within, count, replace=False)] = True
    adjacency.flat[rng.choice(between, edges - count, replace=False)] = True
    graph = _graph(nodes, adjacency)
    nx.set_node_attributes(graph, dict(zip(nodes, block.tolist(), strict=True)), "block")
    return graph


def chordal(dim: Dim, density: float, *, rng: Seed = None) -> Graph:
    """Draw a chordal graph: one in which every cycle of four or more nodes has a chord.

    The nodes arrive in random order and each joins a random clique of earlier ones. It brings as many
    edges as it would in `erdos_renyi`, as far as the cliques allow. Every chordal graph with that
    number of edges can come out, though not with equal probability. The arguments are those of
    `erdos_renyi`. The cost is O(p²).

    Examples
    --------
    >>> import networkx as nx, elliptope as el
    >>> nx.is_chordal(el.graphs.chordal(20, 0.3, rng=1))
    True
    """
    nodes, edges = _nodes_and_edges(dim, density)
    p, rng = len(nodes), as_generator(rng)
    arrivals = rng.permutation(p)
    # The edges that are still to come after each arrival, in a uniform graph.
    later = edges - np.cumsum(rng.multivariate_hypergeometric(np.arange(p), edges))
    cliques = np.zeros((p, p), dtype=bool)  # Row v holds v and the clique that it joined.
    sizes, largest = np.zeros(p, dtype=np.int64), 0
    for step, node in enumerate(arrivals):
        waiting = p - 1 - step
        room = waiting * largest + waiting * (waiting - 1) // 2  # The most that the waiting nodes could bring.
        size = min(max(edges - later[step], edges - room, 0), largest)
        if size:
            (hosts,) = (sizes >= size).nonzero()
            (members,) = cliques[hosts[rng.integers(len(hosts))]].nonzero()
            cliques[node, rng.permutation(members)[:size]] = True
        cliques[node, node] = True
        sizes[node], largest, edges = size + 1, max(largest, size + 1), edges - size
    return _graph(nodes, cliques)


MODELS: Mapping[str, Callable[..., Graph]] = MappingProxyType(
    {model.__name__: model for model in (erdos_renyi, barabasi_albert, watts_strogatz, stochastic_block, chordal)}
)
"""The models by their function's name."""


def as_share(value: float, name: str) -> float:
    share = as_real(value, name)
    if not 0 <= share <= 1:
        raise InputError(f"{name} must be from 0 to 1, got {share:g}.")
    return share


def _nodes_and_edges(
    dim: Dim, density: float, model: str = "", fewest: Callable[[int], int] = lambda p: 0
) -> tuple[Sequence[Hashable], int]:
    """Return the nodes and the number of edges, of which `model` needs at least ``fewest(p)``."""
    p, labels = split_dim(dim)
    if None in (labels or ()):
        raise InputError("None cannot be a node of a graph. Give that variable a name.")
    require_room(p)
    pairs, density = p * (p - 1) // 2, as_share(density, "density")
    edges, needed = round(density * pairs), min(fewest(p), pairs)
    if edges < needed:
        raise InputError(
            f"{model} of {p} nodes has at least {needed} edges, so its density must be from {needed / pairs:.6g} "
            f"to 1, got {density:g}. Raise the density, or use another model."
        )
    require_memory(_BYTES_PER_EDGE * edges, f"A graph of {edges} edges", "Lower the density, or use fewer nodes.")
    return labels or range(p), edges


def _graph(nodes: Sequence[Hashable], adjacency: BoolArray) -> Graph:
    """Build the graph whose edges are marked on either side of the diagonal."""
    graph: Graph = nx.Graph()
    graph.add_nodes_from(nodes)
    ends = np.triu(adjacency | adjacency.T, 1).nonzero()
    graph.add_edges_from(zip(*(map(list(nodes).__getitem__, side.tolist()) for side in ends), strict=True))
    return graph
