"""Write a graph."""

from typing import Any

import numpy as np

from elliptope.files.cells import label_key, label_text
from elliptope.files.paths import FilePath, as_path
from elliptope.files.write.tables import row_writer
from elliptope.graphs.adjacency import as_adjacency


def write_graph(graph: Any, path: FilePath) -> None:
    """Write a list of edges. It starts with a row for each node if the edges alone would lose a node or their order."""
    adjacency, labels = as_adjacency(graph)
    nodes = list(labels or range(len(adjacency)))
    edges = [(nodes[i], nodes[j]) for i, j in np.argwhere(np.triu(adjacency)).tolist()]
    implied = list(dict.fromkeys(node for edge in edges for node in edge))
    complete = implied == nodes or (labels is None and len(implied) == len(nodes))
    complete &= len({label_key(label_text(node)).rstrip(".") for node in nodes}) == len(nodes)
    rows = [("source", "target"), *([] if complete else [(node, None) for node in nodes]), *edges]
    with row_writer(as_path(path), (len(rows), 2), nodes) as writer:
        for row in rows:
            writer.write_row(row)
