"""Rules that choose edges. Each takes a row of pairs for each of k data sets."""

from collections.abc import Callable

import numpy as np
from scipy import special

from elliptope.core.types import BoolArray, FloatArray
from elliptope.recovery.pairs import from_pairs, to_pairs


def p_values(strengths: FloatArray, df: float | FloatArray) -> FloatArray:
    """Return the two-sided p-values of Student's test of zero correlation."""
    with np.errstate(divide="ignore"):
        return np.asarray(2 * special.stdtr(df, -strengths * np.sqrt(df / ((1 - strengths) * (1 + strengths)))))


def critical_correlation(level: float | FloatArray, df: float) -> FloatArray:
    """Return the size of the correlation whose p-value is `level`."""
    return np.asarray(np.sqrt(special.betainccinv(0.5, df / 2, level)))


def rejections(name: str, alpha: float, evidence: FloatArray, needed: Callable[[FloatArray], FloatArray]) -> BoolArray:
    """Apply a correction for multiple tests. A pair passes at a level if its evidence is at least ``needed(level)``.

    Each correction sets a level from the number of rejections, and the level sets that number in
    turn. Iterating from none gives the step-down answer, and from all the step-up one, with no sorting.
    """
    pairs = evidence.shape[1]
    if name == "by":
        alpha /= special.digamma(pairs + 1) + np.euler_gamma  # 1 + 1/2 + ... + 1/pairs
    step_up = name in ("bh", "by")
    count = np.full((1, 1), pairs if step_up else 0)
    while True:
        level = alpha * np.maximum(count, 1) / pairs if step_up else alpha / np.maximum(pairs - count, 1)
        found = evidence >= needed(level)
        previous, count = count, found.sum(axis=1, keepdims=True, dtype=np.int32)
        if name == "bonferroni" or (count >= previous if step_up else count <= previous).all():
            return found


def largest_between_components(strengths: FloatArray, found: BoolArray, dim: int) -> float:
    """Return the strongest of one data set's pairs that no path of found edges joins, or 0."""
    from scipy.sparse.csgraph import connected_components

    component = connected_components(from_pairs(found, dim), directed=False)[1]
    return float(strengths.max(where=to_pairs(component != component[:, None]), initial=0))


def strongest(strengths: FloatArray, proportion: float) -> BoolArray:
    """Choose exactly round(proportion x pairs) pairs. Among equals, the earlier pair wins."""
    pairs = strengths.shape[1]
    wanted = round(proportion * pairs)
    if wanted == 0:
        return np.zeros(strengths.shape, bool)
    weakest = np.partition(strengths, pairs - wanted, axis=1)[:, pairs - wanted]
    found = strengths >= weakest[:, None]
    extra = found.sum(axis=1) - wanted
    for row in np.flatnonzero(extra):
        found[row, np.flatnonzero(strengths[row] == weakest[row])[-extra[row] :]] = False
    return found


def percolation_threshold(strengths: FloatArray, dim: int) -> FloatArray:
    """Return the largest threshold that leaves each graph connected: the weakest link of Prim's spanning tree."""
    count, sets, nodes = len(strengths), np.arange(len(strengths)), np.arange(dim)
    low, high = np.minimum.outer(nodes, nodes), np.maximum.outer(nodes, nodes)
    place = low * (2 * dim - low - 3) // 2 + high - 1  # Of each pair in a row. The diagonal is never used.
    starts = strengths.shape[1] * sets[:, None]
    newest, weakest = np.zeros(count, np.intp), np.ones(count)
    reach, ceiling = np.zeros((count, dim)), np.ones((count, dim))
    for _ in range(dim - 1):
        ceiling[sets, newest] = -1
        np.maximum(reach, strengths.take(place[newest] + starts), out=reach)
        np.minimum(reach, ceiling, out=reach)
        newest = reach.argmax(axis=1)
        np.minimum(weakest, reach[sets, newest], out=weakest)
    return weakest
