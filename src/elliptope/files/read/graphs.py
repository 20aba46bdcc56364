"""Read graphs: edge lists, adjacency tables and GraphML."""

from pathlib import Path

import numpy as np

from elliptope.core.errors import InputError
from elliptope.files.cells import typed_labels
from elliptope.files.detect.edges import find_edges
from elliptope.files.paths import FilePath, as_path
from elliptope.files.read.loading import is_array_file, read_sheets, reading
from elliptope.files.read.matrices import load_matrix, matrix_in
from elliptope.files.sheet import require_variables
from elliptope.graphs.adjacency import PlainGraph, nonzeros, require_room


def read_graph(path: FilePath, *, sheet: str | None = None, cell_range: str | None = None) -> PlainGraph:
    """Read GraphML, an adjacency table, or a list of edges in which a row with one name is a node.

    Weights are ignored, except that 0 is no edge. Nodes keep the order in which they first appear.
    """
    file = as_path(path)
    if file.suffix.lower() == ".graphml":
        return _read_graphml(file)
    if is_array_file(file):
        values, labels = load_matrix(file, sheet, cell_range)
    else:
        sheets = read_sheets(file, sheet, cell_range)
        if len(sheets) == 1 and (edges := find_edges(sheets[0].compact())):
            return _from_names(*edges.read(), sheets[0].place)
        values, labels = matrix_in(sheets)
    return PlainGraph(labels, nonzeros(values, labels))


def _from_names(names: list[str], edges: list[tuple[str, str]], path: object) -> PlainGraph:
    if not names:
        raise InputError(f"{path} lists no nodes. Give the graph one for each variable.")
    require_variables(len(names), path)
    require_room(len(names))
    position = {name: index for index, name in enumerate(names)}
    starts, ends = ([position[edge[side]] for edge in edges] for side in (0, 1))
    adjacency = np.zeros((len(names), len(names)), dtype=bool)
    adjacency[starts, ends] = adjacency[ends, starts] = True
    return PlainGraph(typed_labels(names), adjacency)


def _read_graphml(path: Path) -> PlainGraph:
    import networkx as nx

    with reading(path, ValueError, SyntaxError, LookupError, nx.NetworkXError), path.open("rb") as file:
        graph = nx.read_graphml(file)
    if graph.is_directed():
        raise InputError(f'{path} is a directed graph, but correlation has no direction. Set edgedefault="undirected".')
    return _from_names(list(graph), list(graph.edges()), path)
