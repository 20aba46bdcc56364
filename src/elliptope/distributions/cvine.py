"""Correlation matrices with independent partial correlations on a C-vine."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from elliptope.core.checks import as_flag
from elliptope.core.errors import InputError
from elliptope.core.labels import Matrix, with_labels
from elliptope.core.types import Dim, FloatArray, IntArray, MatrixLike
from elliptope.distributions.engine.factored import FactoredDistribution
from elliptope.distributions.engine.trees import BetaTree, ScipyLaw, ScipyTree, Tree, TreeLaw, as_trees
from elliptope.distributions.engine.variates import cosine_and_sine, gamma_pair, permutations
from elliptope.runtime.jit import kernel

_LARGEST_PERMUTED_DENSITY = 6


class CVine(FactoredDistribution):
    """Independent partial correlations, with one law for each tree of a C-vine.

    Tree k holds the correlations of variable k with the later ones, given the earlier ones.
    Beta(a, a) with a = eta + (p - 1 - k)/2 in tree k gives `LKJ`. A draw costs p²/2 Beta variates
    and p³/3 flops.

    Parameters
    ----------
    dim : int or list of labels
        The number of variables.
    partials : pair, distribution or list
        The shapes ``(a, b)`` of a Beta law on (-1, 1), or a SciPy distribution within [-1, 1], or a
        list with one of these for each of the p - 1 trees.
    permute : bool
        Shuffle the variables in each draw, so that all entries have the same law.

    References
    ----------
    Joe and Kurowicka (2025), Random correlation matrices generated via partial correlation C-vines;
    van der Brug (2025), Generating random correlation matrices with constraints, chapter 3.

    Examples
    --------
    >>> CVine(3, (2, 5)).mean().round(3)
    array([[ 1.   , -0.429, -0.429],
           [-0.429,  1.   , -0.11 ],
           [-0.429, -0.11 ,  1.   ]])
    """

    permute: bool
    _trees: tuple[Tree, ...]
    _shapes: FloatArray
    _parameter_names: tuple[str, ...] = ("partials", "permute")

    def __init__(
        self, dim: Dim, partials: FloatArray | ScipyLaw | Sequence[float | TreeLaw], *, permute: bool = False
    ) -> None:
        super().__init__(dim)
        self._set_trees(as_trees(partials, self.dim), permute)

    def _set_trees(self, trees: tuple[Tree, ...], permute: bool) -> None:
        shapes = np.array([tree if isinstance(tree, BetaTree) else (0, 0) for tree in trees], float).reshape(-1, 2)
        self._set(_trees=trees, _shapes=shapes, permute=as_flag(permute, "permute"))

    @property
    def partials(self) -> tuple[TreeLaw, ...]:
        """The law of each tree: a pair of Beta shapes, or a SciPy distribution."""
        return tuple(tree.law if isinstance(tree, ScipyTree) else tuple(tree) for tree in self._trees)

    @cached_property
    def _scipy_trees(self) -> list[tuple[int, ScipyTree]]:
        return [(k, tree) for k, tree in enumerate(self._trees) if isinstance(tree, ScipyTree)]

    def _draw_factors(self, rng: np.random.Generator, out: FloatArray) -> IntArray | None:
        for k, tree in self._scipy_trees:
            out[:, k + 1 :, k] = np.clip(tree.draw(rng, (len(out), self.dim - 1 - k)), -1, 1)
        _vine_rows(rng, self._shapes, out)
        return permutations(rng, len(out), self.dim) if self.permute else None

    def logpdf(self, matrix: MatrixLike) -> float | FloatArray:
        """Return the normalised log density of a matrix or a stack, or -inf outside the support.

        It is Π f_k(r) (1 - r²)^(-(p - 1 - k)/2) over the partial correlations r of each tree k, with
        respect to Lebesgue measure on the entries above the diagonal. With `permute` that is averaged
        over all p! orders, which is offered up to p = 6.
        """
        from elliptope.distributions.engine.density import evaluate

        if self.permute and self.dim > _LARGEST_PERMUTED_DENSITY:
            raise InputError(
                f"The density of a permuted C-vine sums over all orders of the variables, and is limited to "
                f"{_LARGEST_PERMUTED_DENSITY} of them; there are {self.dim}. Use permute=False."
            )
        log_density = self._permuted_log_density if self.permute else self._log_density
        return evaluate(self, matrix, log_density, self._shapes.max(initial=0))

    def _log_density(self, stack: FloatArray) -> FloatArray:
        from scipy.special import betaln

        from elliptope.core.linalg.stacked_cholesky import correlation_factors
        from elliptope.core.parametrisations import cosines_and_sines

        factors, definite = correlation_factors(stack)
        rows, trees = np.tril_indices(self.dim, -1)
        partials, sines = (values[:, rows, trees] for values in cosines_and_sines(factors))
        is_beta, sizes = self._shapes[:, 0] > 0, np.arange(self.dim - 1, 0, -1)
        a, b = np.where(is_beta[:, None], self._shapes, 1.0).T
        # The smaller of 1 + r and 1 - r comes from their product, which has no cancellation.
        log_product, log_larger = 2 * np.log(sines), np.log1p(np.abs(partials))
        log_plus = np.where(partials > 0, log_larger, log_product - log_larger)
        total = log_plus @ (a - b)[trees] + log_product @ (b - (sizes + 1) / 2)[trees]
        total -= (betaln(a, b) + (a + b - 1) * math.log(2)) @ (is_beta * sizes)
        for k, tree in self._scipy_trees:
            total += tree.logpdf(partials[:, trees == k]).sum(axis=1)
        return np.where(definite, total, -np.inf)

    def _permuted_log_density(self, stack: FloatArray) -> FloatArray:
        from scipy.special import logsumexp

        orders = np.array(list(itertools.permutations(range(self.dim))))
        out = np.empty(len(stack))
        step = max(1, 4096 // len(orders))
        for start in range(0, len(stack), step):
            reordered = stack[start : start + step, orders[:, :, None], orders[:, None, :]]
            densities = self._log_density(reordered.reshape(-1, self.dim, self.dim))
            out[start : start + step] = logsumexp(densities.reshape(-1, len(orders)), axis=1)
        return out - math.log(len(orders))

    def mean(self) -> Matrix:
        """Return the exact mean of each entry."""
        return self._by_entry(self._entry_moments()[0], diagonal=1)

    def var(self) -> Matrix:
        """Return the exact variance of each entry."""
        return self._by_entry(self._entry_moments()[1], diagonal=0)

    def _entry_moments(self) -> tuple[FloatArray, FloatArray]:
        means, squares = self._row_moments
        return means, np.maximum(squares - means**2, 0)

    @cached_property
    def _row_moments(self) -> FloatArray:
        """E C and E C² for the entries to the right of the diagonal in each row.

        Undoing the conditioning on one variable maps (1, E C, E C²) linearly, and the maps compose.
        """
        moments = {id(tree): tree for tree in self._trees}
        known = {key: tree.moments() for key, tree in moments.items()}
        rows, unconditioned = np.zeros((2, self.dim)), np.eye(3)
        for k, tree in enumerate(self._trees):
            mean, square, sine, mixed = known[id(tree)]
            rows[:, k] = unconditioned[1:] @ (1, mean, square)
            step = np.array([[1, 0, 0], [mean**2, sine**2, 0], [square**2, 2 * mixed**2, (1 - square) ** 2]])
            unconditioned = unconditioned @ step
        if self.permute and self.dim > 1:
            rows[:] = np.average(rows, axis=1, weights=np.arange(self.dim)[::-1])[:, None]
        return rows

    def _by_entry(self, by_row: FloatArray, *, diagonal: float) -> Matrix:
        positions = np.arange(self.dim)
        entries = by_row[np.minimum.outer(positions, positions)]
        np.fill_diagonal(entries, diagonal)
        return with_labels(entries, self.labels)


@kernel
def _vine_rows(rng: np.random.Generator, shapes: FloatArray, out: FloatArray) -> None:
    """A tree whose shapes are 0 has its partial correlations in `out` already."""
    dim = out.shape[1]
    for n in range(len(out)):
        for j in range(dim):
            rest = 1.0
            for k in range(j):
                if shapes[k, 0] > 0:
                    plus, minus = gamma_pair(rng, shapes[k, 0], shapes[k, 1])
                else:
                    plus, minus = 1 + out[n, j, k], 1 - out[n, j, k]
                partial, sine = cosine_and_sine(plus, minus)
                out[n, j, k] = rest * partial
                rest *= sine
            out[n, j, j] = rest
            for k in range(j + 1, dim):
                out[n, j, k] = 0.0
