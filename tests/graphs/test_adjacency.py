import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import elliptope as el
from elliptope.graphs.adjacency import aligned_adjacency, as_adjacency
from elliptope.graphs.elimination import perfect_order

PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], dtype=bool)


@pytest.mark.parametrize(
    ("graph", "labels"),
    [
        (nx.Graph([(2, 1), (1, 0)]), None),
        (nx.Graph([(10, np.int64(5)), (5, 2)]), (2, 5, 10)),
        (nx.Graph([("z", "a"), ("a", "m")]), ("z", "a", "m")),
        (nx.MultiGraph([(0, 1, {"weight": 0}), (1, 2), (1, 2), (2, 2)]), None),
        (PATH.tolist(), None),
        (PATH * -0.3 + np.diag([1, np.nan, 0]), None),
        (sparse.csr_array(PATH), None),
        (pd.DataFrame(PATH, index=list("cab"), columns=list("cab")).loc[list("abc")], ("c", "a", "b")),
    ],
)
def test_every_form_of_a_path_reads_alike(graph, labels):
    adjacency, found = as_adjacency(graph)
    assert adjacency.dtype == bool
    assert np.array_equal(adjacency, PATH)
    assert found == labels


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (nx.DiGraph([(0, 1)]), "directed"),
        (nx.Graph(), "no nodes"),
        (np.triu(PATH), r"not symmetric.*\(0, 1\)"),
        (np.where(PATH, 1, np.nan), r"no value at \(0, 2\)"),
        ([(0, 1), (1, 2), (2, 3)], "square.*networkx.Graph"),
        ("graph.csv", "networkx.Graph"),
        (None, "networkx.Graph"),
    ],
)
def test_bad_graphs_are_refused_with_the_cause(graph, cause):
    with pytest.raises(el.InputError, match=cause):
        as_adjacency(graph)


def test_alignment_is_by_label_where_both_sides_have_labels():
    hub_first = PATH[np.ix_([1, 0, 2], [1, 0, 2])]
    assert np.array_equal(aligned_adjacency(nx.path_graph("abc"), 3, ("b", "a", "c")), hub_first)
    assert np.array_equal(aligned_adjacency(nx.path_graph(3), 3, (1, 0, 2)), hub_first)
    assert np.array_equal(aligned_adjacency(pd.DataFrame(hub_first, [1, 0, 2], [1, 0, 2]), 3, None), PATH)
    assert np.array_equal(aligned_adjacency(PATH, 3, (1, 0, 2)), PATH)
    assert np.array_equal(aligned_adjacency(nx.path_graph(3), 3, ("b", "a", "c")), PATH)
    assert np.array_equal(aligned_adjacency(nx.path_graph("bac"), 3, None), PATH)


def test_mismatched_labels_and_sizes_are_refused():
    with pytest.raises(el.InputError, match="'d' missing; 'c' not among"):
        aligned_adjacency(nx.path_graph("abc"), 3, ("a", "b", "d"))
    with pytest.raises(el.InputError, match="3 nodes, but there are 4 variables"):
        aligned_adjacency(PATH, 4, None)


def test_perfect_order_agrees_with_networkx_on_every_graph_of_up_to_seven_nodes():
    for graph in nx.graph_atlas_g()[1:]:
        adjacency, _ = as_adjacency(graph)
        order = perfect_order(adjacency)
        assert (order is not None) == nx.is_chordal(graph)
        if order is not None:
            assert sorted(order) == list(range(len(graph)))
            for step, node in enumerate(order):
                clique = order[:step][adjacency[node, order[:step]]]
                assert adjacency[np.ix_(clique, clique)].sum() == len(clique) * (len(clique) - 1)


def test_a_matrix_needs_neither_networkx_nor_numba():
    script = (
        "import sys; from elliptope.graphs import adjacency, elimination;"
        "elimination.perfect_order(adjacency.as_adjacency([[0, 1], [1, 0]])[0]);"
        "sys.exit(bool({'networkx', 'numba', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
