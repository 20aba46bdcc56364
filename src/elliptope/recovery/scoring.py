"""Compare inferred graphs with the truth."""

import math
from dataclasses import dataclass

import networkx as nx
import numpy as np

from elliptope.core.types import BoolArray, FloatArray
from elliptope.graphs.adjacency import GraphLike, as_adjacency
from elliptope.recovery.estimates import read_estimate
from elliptope.recovery.pairs import to_pairs

RATES = ("tpr", "fpr", "fdr", "accuracy", "mcc")


@dataclass(frozen=True, kw_only=True)
class Score:
    """How well an estimate matches the true graph, over all unordered pairs.

    Attributes
    ----------
    tpr : float
        The share of the true edges that were found; 1 if there are none.
    fpr : float
        The share of the other pairs that were taken for edges; 0 if there are none.
    fdr : float
        The share of the edges found that are false; 0 if none were found.
    accuracy : float
        The share of the pairs that are right.
    mcc : float
        Matthews's correlation between truth and estimate; 0 if either is empty or complete.
    auc : float or None
        The area under the ROC curve: the chance that a true edge ranks above another pair, with ties
        counting half. None if the estimate ranks nothing, or if the truth is empty or complete.
    true_positives, false_positives, false_negatives, true_negatives : int
        The numbers of pairs.
    """

    tpr: float
    fpr: float
    fdr: float
    accuracy: float
    mcc: float
    auc: float | None
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int


def score(truth: GraphLike, estimate: GraphLike) -> Score:
    """Score an estimated graph against the true one, matching nodes by label. The cost is O(p² log p).

    Parameters
    ----------
    truth : networkx.Graph or symmetric matrix
        The true edges. Those of a matrix are its non-zeros off the diagonal.
    estimate : networkx.Graph or symmetric matrix
        The edges found. A graph from `infer_graph` ranks all the pairs, and so does a matrix that is not
        only 0 and 1, by the sizes of its entries.

    Examples
    --------
    >>> import elliptope as el, networkx as nx
    >>> result = el.recovery.score(nx.path_graph(4), nx.cycle_graph(4))
    >>> result.tpr, result.fdr
    (1.0, 0.25)
    """
    adjacency, labels = as_adjacency(truth)
    if labels is None and isinstance(truth, nx.Graph) and isinstance(estimate, nx.Graph):
        labels = tuple(range(len(adjacency)))  # Two graphs must have the same nodes.
    actual = to_pairs(adjacency)
    found, _, ranking = read_estimate(estimate, len(adjacency), labels)
    hits, false = count_edges(actual, found[None])
    edges, others = np.array([actual.sum()]), np.array([(~actual).sum()])
    area = math.nan if ranking is None else float(areas(actual, ranking[None])[0])
    return Score(
        **{name: float(value[0]) for name, value in rates(hits, false, edges, others).items()},
        auc=None if math.isnan(area) else area,
        true_positives=int(hits[0]),
        false_positives=int(false[0]),
        false_negatives=int(edges[0] - hits[0]),
        true_negatives=int(others[0] - false[0]),
    )


def count_edges(actual: BoolArray, found: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Return the numbers of true and of false edges in each row of `found`."""
    hits = np.bitwise_count(np.packbits(found & actual, axis=1)).sum(axis=1, dtype=np.float64)
    return hits, np.bitwise_count(np.packbits(found, axis=1)).sum(axis=1, dtype=np.float64) - hits


def rates(hits: FloatArray, false: FloatArray, edges: FloatArray, others: FloatArray) -> dict[str, FloatArray]:
    """Return the `RATES`, from the counts of true and false edges found among the true edges and the other pairs."""
    found, pairs = hits + false, edges + others
    spread = np.sqrt(found * (pairs - found) * edges * others)
    return {
        "tpr": _ratio(hits, edges, 1),
        "fpr": _ratio(false, others, 0),
        "fdr": _ratio(false, found, 0),
        "accuracy": _ratio(hits + others - false, pairs, 1),
        "mcc": np.clip(_ratio(hits * others - false * edges, spread, 0), -1, 1),
    }


def _ratio(part: FloatArray, whole: FloatArray, of_nothing: float) -> FloatArray:
    return np.divide(part, whole, out=np.where(np.isnan(part), np.nan, of_nothing), where=whole != 0)


def areas(actual: BoolArray, ranking: FloatArray) -> FloatArray:
    """Return the area under the ROC curve of each row, by Mann and Whitney's count."""
    if actual.all() or not actual.any():
        return np.full(len(ranking), np.nan)
    edges, others = (np.sort(ranking.compress(side, axis=1), axis=1) for side in (actual, ~actual))
    twice_wins = [
        rest.searchsorted(row).sum() + rest.searchsorted(row, "right").sum()
        for row, rest in zip(edges, others, strict=True)
    ]
    return np.asarray(np.divide(twice_wins, 2 * edges.shape[1] * others.shape[1]))
