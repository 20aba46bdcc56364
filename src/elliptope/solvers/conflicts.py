"""Find a small set of variables whose correlations cannot hold together."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elliptope.core.matrices import eigenvalue_noise
from elliptope.core.types import FloatArray, IntArray

_TRIPLES = 3_000_000
"""How many triples are tried. That covers all of them up to 180 variables."""
_GREEDY_STEPS = 600


def is_invalid(eigenvalues: NDArray[np.floating[Any]]) -> bool:
    """Whether the first of these ascending eigenvalues of a unit-diagonal matrix is negative beyond rounding."""
    dim = len(eigenvalues)
    return not eigenvalues[0] >= -eigenvalue_noise(dim, min(eigenvalues[-1], dim))


def thin_out(ranked: IntArray, conflict: Callable[[IntArray], bool], most: int) -> IntArray:
    """Return some of the ranked variables that still conflict.

    Each test is a solve. So it tries short leading sets first, and drops variables only from a set of up to `most`.
    """
    size = 3
    while size < len(ranked) and not conflict(ranked[:size]):
        size = math.ceil(1.4 * size)
    culprits = ranked[:size]
    for variable in culprits[::-1] if len(culprits) <= most else ():
        if len(culprits) > 2 and conflict(others := culprits[culprits != variable]):
            culprits = others
    return culprits


def find_conflict(matrix: FloatArray, eigenvalues: FloatArray, vectors: FloatArray) -> list[int]:
    """Return the positions of variables that are invalid together, with none to spare."""
    sizes = np.abs(matrix)
    pair = np.array(np.unravel_index(sizes.argmax(), sizes.shape))
    if sizes.max() > 1 and _conflicts(matrix, pair):
        return sorted(pair.tolist())
    negative = eigenvalues < 0
    blame = vectors[:, negative] ** 2 @ -eigenvalues[negative]
    triple = _worst_triple(matrix, sizes, blame)
    if triple is not None:
        return sorted(triple.tolist())

    shift = max(eigenvalue_noise(len(matrix), eigenvalues[-1]), -1e-9 * eigenvalues[0])
    order = np.argsort(-np.abs(vectors[:, 0]), kind="stable")
    start = _grow(matrix, order, len(matrix), shift)
    best = _prune(matrix, start if start is not None and _conflicts(matrix, start) else order)
    steps = _GREEDY_STEPS
    for seed in np.argsort(-blame, kind="stable"):
        if len(best) <= 4 or steps <= 0:
            break
        limit = min(2 * len(best), _GREEDY_STEPS // 2, len(matrix))
        grown = _grow(matrix, np.array([seed]), limit, shift)
        steps -= limit
        if grown is not None and _conflicts(matrix, grown):
            best = min(best, _prune(matrix, grown), key=len)
    return sorted(best.tolist())


def _conflicts(matrix: FloatArray, members: IntArray) -> bool:
    return is_invalid(np.linalg.eigvalsh(matrix[np.ix_(members, members)]))


def _worst_triple(matrix: FloatArray, sizes: FloatArray, blame: FloatArray) -> IntArray | None:
    """Return the triple with the most negative determinant, among those that hold the likeliest pairs."""
    first, second = np.nonzero(np.triu(sizes > 0.5, 1))  # Every invalid triple holds such a pair.
    count = max(_TRIPLES // len(matrix), 1)
    if len(first) > count:
        likeliest = np.argpartition(-blame[first] * blame[second], count)[:count]
        first, second = first[likeliest], second[likeliest]
    lowest, worst = 0.0, None
    batch = max(2**15 // len(matrix), 1)
    for start in range(0, len(first), batch):
        i, j = first[start : start + batch], second[start : start + batch]
        r, x, y = matrix[i, j][:, None], matrix[i], matrix[j]
        determinants = (1 - r * r) * (1 - x * x) - (y - r * x) ** 2
        row, third = np.unravel_index(determinants.argmin(), determinants.shape)
        if determinants[row, third] < lowest:
            lowest, worst = determinants[row, third], np.array([i[row], j[row], third])
    return worst if worst is not None and _conflicts(matrix, worst) else None


def _grow(matrix: FloatArray, order: IntArray, limit: int, shift: float) -> IntArray | None:
    """Run Cholesky on matrix + shift·I until some variable's residual variance turns negative.

    The pivots follow `order`, and after that the variable that the earlier ones explain best.
    Return the pivots and that variable, or None if `limit` pivots were not enough.
    """
    residuals = np.full(len(matrix), 1 + shift)
    factor, members = np.empty((limit, len(matrix))), np.empty(limit, dtype=np.int64)
    for step in range(limit):
        tightest = residuals.argmin()
        if residuals[tightest] <= 0:
            return np.append(members[:step], tightest)
        pivot = members[step] = order[step] if step < len(order) else tightest
        factor[step] = (matrix[pivot] - factor[:step, pivot] @ factor[:step]) / np.sqrt(residuals[pivot])
        residuals -= factor[step] ** 2
        residuals[pivot] = np.inf
    return None


def _prune(matrix: FloatArray, members: IntArray) -> IntArray:
    """Drop variables from an invalid set for as long as it stays invalid."""
    eigenvalues, vectors = np.linalg.eigh(matrix[np.ix_(members, members)])
    while True:
        shifted = eigenvalues + eigenvalue_noise(len(members), eigenvalues[-1])
        # By interlacing, any one variable can go while two eigenvalues are negative.
        spare = [int(np.abs(vectors[:, 0]).argmin())] if shifted[1] <= 0 else _spare(vectors / shifted @ vectors.T)
        # The downdates can drift near a singular matrix, so their outcome is checked afresh.
        while spare:
            rest = np.delete(members, spare)
            eigenvalues, vectors = np.linalg.eigh(matrix[np.ix_(rest, rest)])
            if is_invalid(eigenvalues):
                break
            spare = spare[: len(spare) // 2]
        if not spare:
            return members
        members = rest


def _spare(inverse: FloatArray) -> list[int]:
    """Return variables that can go one after another, from the inverse of a matrix with one negative eigenvalue.

    inverse[i, i] is the determinant without i over the whole determinant, so the rest is still
    invalid exactly when it is positive. Dropping i is a rank-one downdate of the inverse.
    """
    diagonal = inverse.diagonal().copy()
    anchor = diagonal.argmin()
    pull, downdates = inverse[anchor].copy(), np.empty_like(inverse)
    spare: list[int] = []
    while len(candidates := np.flatnonzero(diagonal > 0)) and len(spare) < len(inverse) - 2:
        # Drop the variable that matters least to the anchor's negative residual variance.
        chosen, done = candidates[(pull[candidates] ** 2 / diagonal[candidates]).argmin()], len(spare)
        downdates[done] = (inverse[chosen] - downdates[:done, chosen] @ downdates[:done]) / np.sqrt(diagonal[chosen])
        diagonal -= downdates[done] ** 2
        pull -= downdates[done, anchor] * downdates[done]
        diagonal[chosen] = -np.inf
        spare.append(int(chosen))
    return spare
