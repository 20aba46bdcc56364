"""Read and write graphs: edge lists, adjacency tables and GraphML."""

from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from elliptope.core.errors import InputError
from elliptope.files.atomic import replacing
from elliptope.files.cells import label_key, label_text, typed_labels
from elliptope.files.loading import FilePath, as_path, is_array_file, read_sheets, reading, require_variables
from elliptope.files.pairs import heads_pairs, require_one_spelling
from elliptope.files.sheet import BLANK, NUMBER, WORD, Sheet
from elliptope.files.tables import TABLE_SUFFIXES, require_suffix, row_writer
from elliptope.graphs.adjacency import as_adjacency

GRAPH_SUFFIXES = (*TABLE_SUFFIXES, ".graphml", ".npy", ".npz")


def read_graph(path: FilePath, *, sheet: str | None = None, cell_range: str | None = None) -> "nx.Graph[Any]":
    """Read GraphML, an adjacency table, or a list of edges in which a row with one name is a node.

    Weights are ignored, except that 0 is no edge. Nodes keep the order in which they first appear.
    """
    file = as_path(path)
    if file.suffix.lower() == ".graphml":
        return _read_graphml(file)
    from elliptope.files.matrices import matrix_in, read_matrix  # This loads pandas.

    if is_array_file(file):
        matrix = read_matrix(file, sheet=sheet, cell_range=cell_range)
    else:
        sheets = read_sheets(file, sheet, cell_range)
        first = _first_edge_row(cells := sheets[0].compact()) if len(sheets) == 1 else None
        if first is not None:
            return _from_edges(cells, first)
        matrix = matrix_in(sheets)
    adjacency, labels = as_adjacency(matrix)
    nodes = list(labels or range(len(adjacency)))
    return _graph(nodes, [(nodes[i], nodes[j]) for i, j in np.argwhere(np.triu(adjacency)).tolist()])


def write_graph(graph: Any, path: FilePath) -> None:
    """Write GraphML, an adjacency array (.npy, .npz), or else a list of edges.

    The list starts with a row for each node if the edges alone would lose a node or their order.
    """
    file = as_path(path)
    suffix = require_suffix(file, GRAPH_SUFFIXES)
    adjacency, labels = as_adjacency(graph)
    nodes = list(labels or range(len(adjacency)))
    edges = [(nodes[i], nodes[j]) for i, j in np.argwhere(np.triu(adjacency)).tolist()]
    if suffix in (".npy", ".npz"):
        from elliptope.files.matrices import write_matrix

        write_matrix(adjacency, file)
    elif suffix == ".graphml":
        with replacing(file) as temporary:
            nx.write_graphml_xml(nx.relabel_nodes(_graph(nodes, edges), label_text), temporary)
    else:
        implied = list(dict.fromkeys(node for edge in edges for node in edge))
        complete = implied == nodes or (labels is None and len(implied) == len(nodes))
        complete &= len({label_key(label_text(node)).rstrip(".") for node in nodes}) == len(nodes)
        rows = [("source", "target"), *([] if complete else [(node, None) for node in nodes]), *edges]
        with row_writer(file, (len(rows), 2), nodes) as writer:
            for row in rows:
                writer.write_row(row)


def _graph(nodes: list[Any], edges: list[tuple[Any, Any]]) -> "nx.Graph[Any]":
    graph: nx.Graph[Any] = nx.Graph()
    graph.add_nodes_from(sorted(nodes) if all(isinstance(node, int) for node in nodes) else nodes)
    graph.add_edges_from(edge for edge in edges if edge[0] != edge[1])
    return graph


def _from_names(names: list[str], edges: list[tuple[str, str]], path: object) -> "nx.Graph[Any]":
    if not names:
        raise InputError(f"{path} lists no nodes. Give the graph one for each variable.")
    require_variables(len(names), path)
    node = dict(zip(names, typed_labels(names), strict=True))
    return _graph(list(node.values()), [(node[one], node[other]) for one, other in edges])


def _read_graphml(path: Path) -> "nx.Graph[Any]":
    with reading(path, ValueError, SyntaxError, LookupError, nx.NetworkXError), path.open("rb") as file:
        graph = nx.read_graphml(file)
    if graph.is_directed():
        raise InputError(f'{path} is a directed graph, but correlation has no direction. Set edgedefault="undirected".')
    return _from_names(list(graph), list(graph.edges()), path)


def _first_edge_row(sheet: Sheet) -> int | None:
    """Return the row where a list of edges starts, or None if the sheet looks like an adjacency table."""
    height, width = sheet.kinds.shape
    if width == 1:
        return None
    for row in range(min(height, 20)):
        if heads_pairs(sheet, row, 0):
            return row + 1
    if width > 3 and not sheet.text(height - 1, 2).startswith("{"):  # NetworkX appends a dictionary to each edge.
        return None
    square = sheet.numbers[-width:]
    is_pattern = height in (width, width + 1) and np.isin(square, (0, 1)).all()
    is_labelled = height == width == 3 and all(sheet.text(0, k) == sheet.text(k, 0) for k in (1, 2))
    ends = sheet.numbers[:, :2]
    if is_pattern or is_labelled or (ends != ends.round())[np.isfinite(ends)].any():
        return None
    first = 0
    while first < height - 1 and (sheet.text(first, 0).startswith("#") or _is_title(sheet, first)):
        first += 1
    heads_numbers = (sheet.kinds[first] == WORD) & (sheet.kinds[first + 1 :] != WORD).all(axis=0)
    heads_numbers &= (sheet.kinds[first + 1 :] == NUMBER).any(axis=0)
    return first + int(heads_numbers[:2].all() or heads_numbers[2:].any())


def _is_title(sheet: Sheet, row: int) -> bool:
    return bool(sheet.kinds[row, 1] == BLANK and sheet.rows[row + 1] > sheet.rows[row] + 1)


def _from_edges(sheet: Sheet, first: int) -> "nx.Graph[Any]":
    names: dict[str, None] = {}
    edges, declared = [], set()
    for row in range(first, len(sheet.rows)):
        ends = [text for column in (0, 1) if (text := sheet.text(row, column))]
        if len(ends) == 1 and ends[0].startswith("```"):
            continue
        names.update(dict.fromkeys(ends))
        if len(ends) < 2:
            declared.update(ends)
        elif not (sheet.numbers[row, 2:3] == 0).any():
            edges.append((ends[0], ends[1]))
    require_one_spelling(sheet, names, [declared, *edges])
    return _from_names(list(names), edges, sheet.place)
