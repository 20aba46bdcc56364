"""Sparse graphs: nearest and max_edge_mean through small cliques."""

import baselines
import clarabel
import numpy as np
from hard_problems import returns, sparse_graphs, symmetric
from harness import Comparison
from scipy import sparse

import elliptope as el


def direct_clarabel(graph, target=None):
    """The edges as unknowns and one cone, which Clarabel decomposes itself. Without a target, the largest mean."""
    dim, (first, second) = len(graph), np.nonzero(np.triu(graph))
    count, size, diagonal = len(first), dim * (dim + 1) // 2, np.arange(dim)
    places = second * (second + 1) // 2 + first
    rows = sparse.csc_array((np.full(count, -np.sqrt(2)), (places, np.arange(count))), (size, count))
    identity = np.zeros(size)
    identity[diagonal * (diagonal + 3) // 2] = 1
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.chordal_decomposition_complete_dual = False, False
    settings.chordal_decomposition_merge_method = "none"
    curvature = sparse.eye_array(count, format="csc") * float(target is not None)
    slope = -np.ones(count) if target is None else -target[first, second]
    return clarabel.DefaultSolver(curvature, slope, rows, identity, [clarabel.PSDTriangleConeT(dim)], settings).solve()


def comparisons():
    dim, rng = 1500, np.random.default_rng(31)
    target, graphs = symmetric(np.corrcoef(returns(dim, 2 * dim, rng).T)), sparse_graphs(dim, rng)
    for name in ("band", "cycle", "tree"):
        graph = graphs[name]
        for job, ours, peer in [
            ("nearest", lambda g=graph: el.nearest(target, graph=g), lambda g=graph: direct_clarabel(g, target)),
            ("max_edge_mean", lambda g=graph: el.max_edge_mean(g), lambda g=graph: direct_clarabel(g)),
        ]:
            yield Comparison(f"{job}, {name}, p = {dim}", ours, "one eigh", lambda: baselines.eigh(target), within=6)
            yield Comparison(f"{job}, {name}, p = {dim}", ours, "Clarabel itself", peer, within=1.2)
