"""The true matrices of a benchmark, drawn from graph models or from the user's own graphs and laws."""

import hashlib
import itertools
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from elliptope.core.errors import ElliptopeError, InfeasibleError, InputError
from elliptope.core.labels import is_frame, listing, split_dim, split_matrix
from elliptope.core.linalg.factors import semidefinite_root
from elliptope.core.matrices import as_unit_diagonal
from elliptope.core.types import Dim, FloatArray, Labels
from elliptope.distributions.engine.base import Distribution
from elliptope.distributions.graph_projection import GraphProjection
from elliptope.graphs.adjacency import PlainGraph, as_adjacency
from elliptope.graphs.models import MODELS, as_share
from elliptope.runtime.streams import Entropy

NO_BOUND = -1.0


def stream(entropy: Entropy, *key: object) -> np.random.Generator:
    """Return the random stream that belongs to `key`, whatever else is in the study."""
    digest = np.frombuffer(hashlib.blake2b(repr(key).encode(), digest_size=16).digest(), np.uint64)
    return np.random.Generator(np.random.SFC64(np.concatenate([entropy, digest])))


@dataclass(frozen=True, eq=False)
class Truth:
    """A true matrix, or the reason why there is none."""

    matrix: FloatArray | None
    labels: Labels | None = None
    status: str = "ok"
    message: str = ""


@dataclass(frozen=True, eq=False)
class Cell:
    """Where some true matrices come from: a model's name, an adjacency matrix, a distribution or a `Truth`."""

    name: Hashable
    source: Any
    dim: int
    labels: Labels | None
    density: float = math.nan
    min_edge_mean: float = NO_BOUND

    @cached_property
    def key(self) -> str:
        """What the random streams depend on: the source, and not the name that it goes by."""
        source = self.source.matrix if isinstance(self.source, Truth) else self.source
        if isinstance(source, np.ndarray):
            return hashlib.blake2b(np.rint(source * 1e9).astype("<i4").tobytes()).hexdigest()
        return f"{source!r} {self.dim} {self.density}"

    def draw(self, entropy: Entropy, number: int) -> Truth:
        """Cells that differ only in their bound share the graph and the target."""
        if isinstance(self.source, Truth):
            return self.source
        rng, law = stream(entropy, "truth", self.key, number), self.source
        try:
            if not isinstance(law, Distribution):
                bound = None if self.min_edge_mean == NO_BOUND else self.min_edge_mean
                law = GraphProjection(self._graph(rng), min_edge_mean=bound)
            return Truth(law.sample(rng=rng, workers=1), self.labels)
        except ElliptopeError as error:
            return Truth(None, None, "infeasible" if isinstance(error, InfeasibleError) else "failed", str(error))

    def _graph(self, rng: np.random.Generator) -> Any:
        if not isinstance(self.source, str):
            return self.source
        try:
            return MODELS[self.source](self.dim, self.density, rng=rng)
        except InputError as error:
            raise InfeasibleError(str(error)) from error


def model_cells(models: list[Any], dim: Dim, densities: list[float], bounds: list[float]) -> list[Cell]:
    size, labels = split_dim(dim)
    for model in models:
        if not isinstance(model, str) or model not in MODELS:
            raise InputError(f"model must be one of {listing(MODELS)}, got {model!r}. Pass your own graphs as truths.")
    grid = itertools.product(dict.fromkeys(models), [as_share(each, "density") for each in densities], bounds)
    return [Cell(model, model, size, labels, density, bound) for model, density, bound in grid]


def own_cells(truths: Any, bounds: list[float]) -> list[Cell]:
    """A graph gives a cell for each bound, and a matrix or a distribution gives one."""
    if not isinstance(truths, Mapping):
        listed = [truths] if _is_one_truth(truths) else truths
        truths = {f"truth {number}": truth for number, truth in enumerate(listed)}
    if not truths:
        raise InputError("truths is empty. Give at least one graph, matrix or distribution.")
    cells = []
    for name, truth in truths.items():
        if isinstance(truth, Distribution):
            cells.append(Cell(name, truth, truth.dim, truth.labels))
        elif is_graph(truth, str(name)):
            adjacency, labels = as_adjacency(truth)
            dim = len(adjacency)
            density = int(adjacency.sum()) / max(dim * (dim - 1), 1)
            cells += [Cell(name, adjacency, dim, labels, density, bound) for bound in bounds]
        else:
            matrix, labels = as_unit_diagonal(truth, str(name))
            semidefinite_root(matrix, str(name))
            cells.append(Cell(name, Truth(matrix, labels), len(matrix), labels))
    if bounds != [NO_BOUND] and not any(isinstance(cell.source, np.ndarray) for cell in cells):
        raise InputError("min_edge_mean shapes the matrices drawn on a graph, and no truth is a graph. Leave it out.")
    return cells


def _is_one_truth(truths: Any) -> bool:
    if isinstance(truths, nx.Graph | str) or is_frame(truths) or not np.iterable(truths):
        return True
    if isinstance(truths, list | tuple):
        first = truths[0] if truths else None
        return isinstance(first, list | tuple | np.ndarray) and len(first) > 0 and np.isscalar(first[0])
    return getattr(truths, "ndim", 3) < 3


def is_graph(truth: Any, name: str) -> bool:
    """A matrix is an adjacency matrix if its diagonal is zero, or if it has edges and holds only 0 and 1."""
    if isinstance(truth, nx.Graph | PlainGraph) or hasattr(truth, "toarray"):
        return True
    try:
        values = split_matrix(truth, name)[0]
    except InputError as error:
        raise InputError(f"{error} A truth is a graph, a correlation matrix or a distribution.") from error
    only_edges = np.isin(values, (0, 1)).all() and np.triu(values, 1).any()
    return bool(only_edges or not np.nan_to_num(values.diagonal()).any())
