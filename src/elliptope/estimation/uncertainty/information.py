"""What Gaussian rows tell about each correlation. Variances are those of one row, on Fisher's scale."""

import numpy as np

from elliptope.core.linalg.arrays import cholesky, triangular_inverse
from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.estimation.gaussian.gaps import Patterns, conditional_covariance
from elliptope.estimation.model import Model
from elliptope.runtime.jit import kernel
from elliptope.runtime.memory import require_memory
from elliptope.runtime.progress import progress
from elliptope.runtime.threads import run_tasks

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


def with_constraints(matrix: FloatArray, model: Model, patterns: Patterns | None) -> FloatArray:
    """Invert the information on the free parameters: the entries on the graph, of the covariance or of its inverse."""
    dim = len(matrix)
    free = np.triu(np.ones((dim, dim), bool) if model.edges is None else model.edges, 1)
    i, j = np.nonzero(free | np.eye(dim, dtype=bool) & (not model.unit_variances))
    if not len(i):
        return np.zeros((dim, dim))
    require_memory(40 * len(i) ** 2, f"Standard errors of {len(i):,} free entries", "Use a sparser graph.")
    gaps, shares = (
        (np.zeros((1, dim), bool), [1.0]) if patterns is None else (patterns.gaps, patterns.counts / len(patterns.rows))
    )
    information = np.zeros((len(i), len(i)))
    with progress("Standard errors", len(gaps)) as advance:
        for seen, share in zip(~gaps, shares, strict=True):
            weights = np.zeros((dim, dim))
            weights[np.ix_(seen, seen)] = np.linalg.inv(matrix[np.ix_(seen, seen)])
            _add_information(matrix @ weights @ matrix if model.precision else weights, share, i, j, information)
            advance(1)
    np.einsum("ii->i", information)[...] += _RIDGE * information.diagonal() + _RIDGE
    if (factor := cholesky(np, information)) is None:
        return np.full((dim, dim), np.nan)
    root = triangular_inverse(np, factor)

    # Parameter k moves Σ by uv' + vu'. These are unit vectors, or for a parameter of the inverse, columns of Σ.
    if model.precision:
        u, v, variances = matrix[:, i], matrix[:, j], np.zeros((dim, dim))
        own = (u * v) @ root.T
        for row in range(1, dim):
            slopes = (u[row] * v[:row] + v[row] * u[:row]) @ root.T - matrix[row, :row, None] * (own[row] + own[:row])
            variances[:row, row] = np.vecdot(slopes, slopes)
    else:
        own, variances, edges = np.zeros((dim, len(i))), np.zeros((dim, dim)), i != j
        own[i[~edges]] = root.T[~edges]
        i, j = i[edges], j[edges]
        slopes = root.T[edges] - matrix[i, j, None] * (own[i] + own[j])
        variances[i, j] = np.vecdot(slopes, slopes)
    return on_fishers_scale(variances + variances.T, matrix)


@kernel
def _add_information(weights: FloatArray, share: float, i: IntArray, j: IntArray, information: FloatArray) -> None:
    """Fill the lower triangle, which is all that a Cholesky factorisation reads."""
    for a in range(len(i)):
        for b in range(a + 1):
            information[a, b] += share * (
                weights[i[a], i[b]] * weights[j[a], j[b]] + weights[i[a], j[b]] * weights[j[a], i[b]]
            )


def influence_variance(r: FloatArray, outer: FloatArray, squares: FloatArray, mixed: FloatArray) -> FloatArray:
    """Return the variance of xy - r(x² + y²)/2, which is what a row adds to r, summed over covariances C.

    The arguments are the sums of CᵢᵢCⱼⱼ, Cᵢⱼ² and CᵢᵢCᵢⱼ.
    """
    own = outer.diagonal()
    return np.asarray(outer + (1 + r**2) * squares - 2 * r * (mixed + mixed.T) + r**2 * (own + own[:, None]) / 2)


def effective_rows(matrix: FloatArray, patterns: Patterns) -> FloatArray:
    """Return, for each pair, the number of complete rows that tell as much as the rows with gaps.

    A row loses the share of its information that is the conditional variance of xy - r(x² + y²)/2. The part
    that needs x is learnt from the rows that hold x, and so on. This is exact to first order in the gaps,
    and for two variables of which one is complete.
    """
    n, dim, overlap = len(patterns.rows), len(matrix), patterns.overlap()
    sums = np.zeros((4, dim, dim))
    _sum_conditional_covariances(np.linalg.inv(matrix), patterns.gaps, patterns.counts, sums)
    unknown, counts, r = sums[0].diagonal(), overlap.diagonal(), matrix
    linear = (1 - r**2) * (unknown + unknown[:, None] - 2 * r * sums[0])
    lost = on_fishers_scale(linear - influence_variance(r, *sums[1:]), matrix)
    share = unknown / np.maximum(n - counts, 1)  # Of a variable's variance, in a row that lacks it.
    alone, both = (share * (n - counts)) * (1 - share[:, None]), np.outer(share, share) * (n - overlap)
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = (alone / counts + (alone / counts).T + both / overlap) / (alone + alone.T + both)
        rows = np.where(overlap == n, n, n / (1 + lost * rate))
    return np.asarray(np.where(overlap, np.clip(rows, overlap, n), 0.0))


@kernel
def _sum_conditional_covariances(precision: FloatArray, gaps: BoolArray, counts: IntArray, sums: FloatArray) -> None:
    """Sum C, CᵢᵢCⱼⱼ, Cᵢⱼ² and CᵢᵢCᵢⱼ over the rows."""
    places, block = np.empty(len(precision), np.int64), np.empty(precision.shape)
    for pattern in range(len(gaps)):
        size, count = conditional_covariance(precision, gaps, pattern, places, block)[0], counts[pattern]
        for a in range(size):
            for b in range(size):
                i, j = places[a], places[b]
                sums[0, i, j] += count * block[a, b]
                sums[1, i, j] += count * block[a, a] * block[b, b]
                sums[2, i, j] += count * block[a, b] ** 2
                sums[3, i, j] += count * block[a, a] * block[a, b]
