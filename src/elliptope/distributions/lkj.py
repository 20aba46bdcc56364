"""The LKJ law, and Gram matrices of random unit vectors."""

import math
from functools import cached_property

import numpy as np

from elliptope.core.checks import as_count
from elliptope.core.errors import InputError
from elliptope.core.labels import Matrix, with_labels
from elliptope.core.linalg.products import dot
from elliptope.core.types import Dim, FloatArray, MatrixLike
from elliptope.distributions.engine.factored import FactoredDistribution
from elliptope.distributions.engine.variates import as_shape, chi
from elliptope.runtime.jit import kernel

_GROUP_ENTRIES = 2048


class _UnitVectors(FactoredDistribution):
    """Inner products of independent uniform unit vectors in p - 1 + 2 eta dimensions, which need not be whole."""

    eta: float

    def _draw_factors(self, rng: np.random.Generator, out: FloatArray) -> None:
        _unit_vector_rows(rng, self.eta, out)

    def logpdf(self, matrix: MatrixLike) -> float | FloatArray:
        """Return the normalised log density of a matrix or a stack, or -inf outside the support.

        The reference measure is Lebesgue's on the entries above the diagonal.
        """
        from elliptope.distributions.engine.density import determinant_density

        if self.eta <= 0:
            raise InputError(f"{self!r} draws only singular matrices, so it has no density. Use rank >= dim.")
        return determinant_density(self, matrix, self.eta, self._log_volume)

    @cached_property
    def _log_volume(self) -> float:
        from scipy.special import betaln

        entries = np.arange(1, self.dim)  # In each tree of the vine, last tree first.
        return float(entries @ betaln(0.5, self.eta + (entries - 1) / 2))

    def mean(self) -> Matrix:
        """Return the exact mean of each entry: the identity."""
        return with_labels(np.eye(self.dim), self.labels)

    def var(self) -> Matrix:
        """Return the exact variance of each entry: 1 / (p - 1 + 2 eta) off the diagonal."""
        return with_labels((1 - np.eye(self.dim)) / (self.dim - 1 + 2 * self.eta), self.labels)


class LKJ(_UnitVectors):
    """Correlation matrices with density proportional to ``det(C) ** (eta - 1)``.

    Each entry is Beta(a, a) on (-1, 1) with a = eta - 1 + p/2. A draw costs p²/2 normal variates and
    p³/3 flops.

    Parameters
    ----------
    dim : int or list of labels
        The number of variables.
    eta : float
        1 is uniform over all correlation matrices; larger values gather around the identity.

    References
    ----------
    Lewandowski, Kurowicka and Joe (2009), Journal of Multivariate Analysis 100, 1989-2001.

    Examples
    --------
    >>> LKJ(3).sample(1000, rng=1).shape
    (1000, 3, 3)
    >>> round(math.exp(-LKJ(3).logpdf(np.eye(3))), 4)  # The volume of the elliptope, π²/2.
    4.9348
    """

    _parameter_names = ("eta",)

    def __init__(self, dim: Dim, eta: float = 1.0) -> None:
        super().__init__(dim)
        self._set(eta=as_shape(eta, "eta"))


class Gram(_UnitVectors):
    """Inner products of independent, uniformly distributed unit vectors.

    For a rank of at least p this is `LKJ` with eta = (rank - p + 1) / 2, so it is uniform at rank
    p + 1, not at p. Smaller ranks give singular matrices.

    Parameters
    ----------
    dim : int or list of labels
        The number of variables.
    rank : int, optional
        The dimension of the vectors. By default, p.

    References
    ----------
    Van der Brug (2025), Generating random correlation matrices with constraints, Algorithm 1.

    Examples
    --------
    >>> int(np.linalg.matrix_rank(Gram(5, rank=2).sample(rng=1)))
    2
    """

    rank: int
    _parameter_names = ("rank",)

    def __init__(self, dim: Dim, rank: int | None = None) -> None:
        super().__init__(dim)
        rank = self.dim if rank is None else as_count(rank, "rank", minimum=1)
        as_shape(rank, "rank")
        self._set(rank=rank, eta=(rank - self.dim + 1) / 2)


@kernel
def _unit_vector_rows(rng: np.random.Generator, eta: float, out: FloatArray) -> None:
    """Row i holds normals for the directions of the earlier vectors, and a chi variate for all others."""
    dim = out.shape[1]
    rank = int(min(dim - 1 + 2 * eta, dim))
    # Small matrices go in groups, one row at a time, so that each inner loop repeats the same work.
    step = max(1, _GROUP_ENTRIES // (dim * dim))
    for start in range(0, len(out), step):
        group = out[start : start + step]
        entries = group.reshape(-1)
        for k in range(len(entries)):
            entries[k] = 0.0
        for i in range(dim):
            shape = eta + (dim - 1 - i) / 2
            drawn = i if shape > 0 else rank
            if shape > 0:
                for n in range(len(group)):
                    group[n, i, i] = chi(rng, shape) if i > 0 else 1.0
            for n in range(len(group)):
                row = group[n, i]
                for j in range(drawn):
                    row[j] = rng.standard_normal()
            for n in range(len(group)):
                row = group[n, i]
                scale = 1 / math.sqrt(dot(row, row, i + 1))
                for j in range(i + 1):
                    row[j] *= scale
