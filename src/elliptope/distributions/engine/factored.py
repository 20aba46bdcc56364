"""Distributions that are drawn through their Cholesky factors."""

from abc import ABC, abstractmethod

import numpy as np

from elliptope.core.linalg.factors import triangular_root
from elliptope.core.linalg.products import multiply_factors, reorder
from elliptope.core.types import FloatArray, IntArray
from elliptope.distributions.engine.base import Distribution


class FactoredDistribution(Distribution, ABC):
    """A law that supplies factors, from which valid matrices are formed."""

    @abstractmethod
    def _draw_factors(self, rng: np.random.Generator, out: FloatArray) -> IntArray | None:
        """Fill `out`, zeros included, with lower triangular factors whose rows have length 1.

        If they are in another order than the variables, return the row of each variable, with
        shape (p,) for all draws or (k, p) for each.
        """

    def _draw_matrices(self, rng: np.random.Generator, out: FloatArray) -> None:
        rows = self._draw_factors(rng, out)
        multiply_factors(out)
        if rows is not None:
            reorder(out, rows)

    def _draw_cholesky(self, rng: np.random.Generator, out: FloatArray) -> None:
        rows = self._draw_factors(rng, out)
        if rows is not None:
            # Factoring the reordered matrix would fail for nearly singular draws.
            out[...] = triangular_root(out[np.arange(len(out))[:, None], rows])
