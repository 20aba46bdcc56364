"""What Gaussian rows tell about each correlation. Variances are those of one row, on Fisher's scale."""

from itertools import pairwise

import numpy as np

from elliptope.core.linalg.arrays import cholesky, triangular_inverse
from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.estimation.gaussian.gaps import Patterns, next_block
from elliptope.estimation.model import Model
from elliptope.runtime.jit import kernel, reduction
from elliptope.runtime.memory import require_memory
from elliptope.runtime.progress import progress
from elliptope.runtime.threads import run_tasks

_AFFORDABLE = 2e9
"""In nanoseconds, roughly: what the exact information with gaps may cost. It serves up to 50 or 80 variables."""
_PATTERNS_AT_ONCE = 64
_RIDGE = 1e-12  # Leaves a huge variance, not a failure, for an entry on which the rows are silent.


def on_fishers_scale(variances: FloatArray, matrices: FloatArray) -> FloatArray:
    """Turn variances of r into variances of atanh(r). The diagonal gets 0."""
    return np.asarray(variances / np.where(np.abs(matrices) == 1, np.inf, (1 - matrices**2) ** 2))


def with_known_variances(stack: FloatArray) -> FloatArray:
    """Return the inverse information for each entry of a (k, p, p) stack, at a cost of p⁴ flops each.

    The sample correlation has variance (1 - r²)². Regressing it on the diagonal of S, whose mean is
    known, removes 2d'(R∘R)⁻¹d, where dₖ = rᵢₖrⱼₖ - rᵢⱼ(rᵢₖ² + rⱼₖ²)/2.
    """
    dim = stack.shape[-1]
    stack = np.where(np.isnan(stack[:, :1, :1]), np.eye(dim), stack)
    squares = stack**2
    whitener = np.linalg.inv(np.linalg.cholesky(squares)).mT
    own = squares @ whitener
    variances = np.zeros(stack.shape)

    def fill(i: int) -> None:
        entries = stack[:, i, :i]
        covariances = (stack[:, :i] * stack[:, i, None]) @ whitener
        covariances -= entries[..., None] / 2 * (own[:, :i] + own[:, i, None])
        explained = 2 * np.vecdot(covariances, covariances)
        variances[:, i, :i] = variances[:, :i, i] = np.maximum((1 - entries**2) ** 2 - explained, 0)
        advance(i)

    with progress("Standard errors", dim * (dim - 1) // 2) as advance:
        run_tasks(fill, dim, None if dim > 80 else 1)
    return on_fishers_scale(variances, stack)


def with_constraints(
    matrix: FloatArray, model: Model, patterns: Patterns | None, noise: FloatArray | None = None
) -> FloatArray:
    """Invert the information on the free parameters: the entries on the graph, of the covariance or of its inverse.

    `patterns` holds rows with gaps, standardised by the fit. It is then the observed information that is used,
    since the expected one is wrong for gaps that depend on other values (Kenward and Molenberghs, 1998).
    `noise` is the variance of independent errors that the correlations had before they were constrained.
    """
    dim = len(matrix)
    free = np.zeros((dim + 1, dim + 1), bool)
    free[:dim, :dim] = np.triu(np.ones((dim, dim), bool) if model.edges is None else model.edges, 1)
    free[range(dim), range(dim)] = not model.unit_variances
    # The means are the covariances with one more variable, which is always 1. They come first, to be left out later.
    means = dim * (patterns is not None and model.mean is None)
    i, j = np.hstack([[np.arange(means), np.full(means, dim)], np.nonzero(free)])
    if len(i) == means:
        return np.zeros((dim, dim))
    require_memory(40 * len(i) ** 2, f"Standard errors of {len(i):,} free entries", "Use a sparser graph.")
    for observed in (patterns is not None, False):  # Far from the likelihood's maximum, the first may be indefinite.
        if (factor := cholesky(np, _information(matrix, model.precision, patterns, observed, i, j))) is not None:
            break
    else:
        return np.full((dim, dim), np.nan)
    root, i, j = triangular_inverse(np, np.asfortranarray(factor[means:, means:])), i[means:], j[means:]

    # Parameter k moves Σ by uv' + vu'. These are unit vectors, or for a parameter of the inverse, columns of Σ.
    basis, inverse = matrix if model.precision else np.eye(dim), np.linalg.inv(matrix)
    u, v, variances = basis[:, i], basis[:, j], np.zeros((dim, dim))

    def whitened(moves: FloatArray) -> FloatArray:
        used = moves.any(axis=0)
        return np.asarray(moves @ root.T if used.all() else moves[:, used] @ root.T[used])

    own = whitened(u * v)
    for row in range(1, dim):
        others = np.arange(row) if model.precision else np.flatnonzero(free[:row, row])
        slopes = whitened(u[row] * v[others] + v[row] * u[others]) - matrix[row, others, None] * (
            own[row] + own[others]
        )
        variances[others, row] = np.vecdot(slopes, slopes)
        if noise is not None and model.precision:
            variances[others, row] += np.square(slopes @ root) @ noise[i, j]
        elif noise is not None:
            moves = np.zeros((len(others), dim, dim))
            moves[:, i, j] = slopes @ root
            variances[others, row] += (
                np.square(inverse @ (moves + moves.mT) @ inverse).reshape(-1, dim**2) @ noise.ravel() / 2
            )
    return on_fishers_scale(variances + variances.T, matrix)


def _information(
    matrix: FloatArray, precision: bool, patterns: Patterns | None, observed: bool, i: IntArray, j: IntArray
) -> FloatArray:
    """Sum tr(V K V' N) over the patterns, for K the inverse on a pattern's variables and N = KSK - K/2."""
    dim = len(matrix)
    extended, information = np.eye(dim + 1), np.zeros((len(i), len(i)))
    extended[:dim, :dim] = matrix
    seen = np.pad(
        np.ones((1, dim), bool) if patterns is None else ~patterns.gaps, [(0, 0), (0, 1)], constant_values=True
    )
    shares = np.ones(1) if patterns is None else patterns.counts / len(patterns.rows)
    with progress("Standard errors", len(seen)) as advance:
        for first in range(0, len(seen), _PATTERNS_AT_ONCE):
            chosen = slice(first, first + _PATTERNS_AT_ONCE)
            both = seen[chosen, :, None] & seen[chosen, None]
            inverses = np.linalg.inv(np.where(both, extended, np.eye(dim + 1))) * both
            bent = inverses / 2
            if observed and patterns is not None:
                for k, (start, stop) in enumerate(pairwise(patterns.starts[first : first + len(inverses) + 1])):
                    images = patterns.rows[start:stop] @ inverses[k, :dim]
                    images[:, dim] = 1
                    bent[k] = images.T @ images / len(images) - bent[k]
            parts = np.stack([inverses * shares[chosen, None, None], bent])
            parts = extended @ parts @ extended if precision else parts
            _add_information(np.ascontiguousarray(parts.transpose(0, 2, 3, 1)), i, j, information)
            advance(len(inverses))
    np.einsum("ii->i", information)[...] += _RIDGE * information.diagonal() + _RIDGE
    return information


@kernel
def _add_information(parts: FloatArray, i: IntArray, j: IntArray, information: FloatArray) -> None:
    """Fill the lower triangle, which is all that a Cholesky factorisation reads."""
    for a in range(len(i)):
        for b in range(a + 1):
            information[a, b] += _trace(parts, i[a], j[a], i[b], j[b])


@reduction
def _trace(parts: FloatArray, i: int, j: int, k: int, m: int) -> float:
    total = 0.0
    for g in range(parts.shape[3]):
        total += parts[0, i, k, g] * parts[1, j, m, g] + parts[0, i, m, g] * parts[1, j, k, g]
        total += parts[0, j, k, g] * parts[1, i, m, g] + parts[0, j, m, g] * parts[1, i, k, g]
    return total


def influence_variance(r: FloatArray, outer: FloatArray, squares: FloatArray, mixed: FloatArray) -> FloatArray:
    """Return the variance of xy - r(x² + y²)/2, which is what a row adds to r, summed over covariances C.

    The arguments are the sums of CᵢᵢCⱼⱼ, Cᵢⱼ² and CᵢᵢCᵢⱼ.
    """
    own = outer.diagonal()
    return np.asarray(outer + (1 + r**2) * squares - 2 * r * (mixed + mixed.T) + r**2 * (own + own[:, None]) / 2)


def effective_rows(matrix: FloatArray, patterns: Patterns, mean: FloatArray | None) -> FloatArray:
    """Return, for each pair, the number of complete rows that tell as much as the rows with gaps."""
    (n, dim), overlap = patterns.rows.shape, patterns.overlap()
    entries = dim * (dim + 1) / 2
    if len(patterns.gaps) * (entries**2 / 2 + 50 * entries + 5000) + entries**3 / 30 < _AFFORDABLE:
        rows = n / (with_constraints(matrix, Model(mean=mean), patterns) + np.eye(dim))
        np.fill_diagonal(rows, n)
    else:
        rows = _approximate_rows(matrix, patterns, overlap)
    return np.asarray(np.where(overlap, np.fmin(rows, n), 0.0))


def _approximate_rows(matrix: FloatArray, patterns: Patterns, overlap: IntArray) -> FloatArray:
    """A row loses the share of its information that is the conditional variance of xy - r(x² + y²)/2.

    The part that needs x is learnt from the rows that hold x, and so on. This is exact to first order in
    the gaps, and for two variables of which one is complete.
    """
    n, dim = patterns.rows.shape
    sums = np.zeros((4, dim, dim))
    _sum_conditional_covariances(np.asarray(np.linalg.inv(matrix)), patterns.gaps, patterns.counts, sums)
    unknown, counts, r = sums[0].diagonal(), overlap.diagonal(), matrix
    linear = (1 - r**2) * (unknown + unknown[:, None] - 2 * r * sums[0])
    lost = on_fishers_scale(linear - influence_variance(r, *sums[1:]), matrix)
    share = unknown / np.maximum(n - counts, 1)  # Of a variable's variance, in a row that lacks it.
    alone, both = (share * (n - counts)) * (1 - share[:, None]), np.outer(share, share) * (n - overlap)
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = (alone / counts + (alone / counts).T + both / overlap) / (alone + alone.T + both)
        return np.asarray(np.fmax(n / (1 + lost * rate), overlap))


@kernel
def _sum_conditional_covariances(precision: FloatArray, gaps: BoolArray, counts: IntArray, sums: FloatArray) -> None:
    """Sum C, CᵢᵢCⱼⱼ, Cᵢⱼ² and CᵢᵢCᵢⱼ over the rows."""
    places, block, work = np.empty(len(precision), np.int64), np.empty(precision.shape), np.empty(len(precision))
    size = 0
    for pattern in range(len(gaps)):
        size, count = next_block(precision, gaps, pattern, places, block, work, size, 0.0)[0], counts[pattern]
        for a in range(size):
            for b in range(size):
                i, j = places[a], places[b]
                sums[0, i, j] += count * block[a, b]
                sums[1, i, j] += count * block[a, a] * block[b, b]
                sums[2, i, j] += count * block[a, b] ** 2
                sums[3, i, j] += count * block[a, a] * block[a, b]
