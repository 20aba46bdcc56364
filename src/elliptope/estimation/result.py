"""The result of a fit, and its standard errors."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, cast

import numpy as np

from elliptope.core.labels import with_labels
from elliptope.core.matrices import unit_diagonal
from elliptope.core.stacks import map_stack
from elliptope.core.types import BoolArray, FloatArray, IntArray, Kind
from elliptope.estimation.moments import Moments
from elliptope.runtime.devices import like
from elliptope.runtime.progress import progress
from elliptope.runtime.threads import run_tasks


@dataclass(frozen=True, eq=False, kw_only=True)
class FitResult(Generic[Kind]):
    """A maximum likelihood estimate. For a stack of inputs, every field but `n` is stacked.

    Matrices are DataFrames for labelled input, and arrays of the input's library otherwise.
    """

    matrix: Kind
    """The estimated correlation matrix."""
    loglik: float | FloatArray
    """The Gaussian log-likelihood of the standardised data, or of the normal scores."""
    proven_global: bool | BoolArray
    """Whether no correlation matrix is more likely. If False, this is the best local maximum that was found."""
    iterations: int | IntArray
    """The steps of the climb that reached `matrix`."""
    n: int
    """The number of observations."""
    _estimates: FloatArray = field(repr=False)
    """A copy, since the caller may write to `matrix` before asking for `stderr`."""
    _moments: Moments = field(repr=False)
    _from_ranks: bool = field(repr=False)

    @cached_property
    def stderr(self) -> Kind:
        """Asymptotic standard errors of the entries, computed on first use at a cost of p⁴ flops (p² for a copula)."""
        matrices = self._estimates
        if self._from_ranks:
            # The variances of the scores tend to 1. While they fall short, the fit magnifies their correlations.
            variances = self._moments.stack.diagonal(axis1=1, axis2=2).reshape(*matrices.shape[:-1], 1)
            return self._dress((1 - matrices**2) / np.sqrt(self.n * variances * variances.mT))
        return self._dress(np.sqrt(map_stack(_unit_variances, matrices, matrices.shape[-2:]) / self.n))

    @property
    def moments(self) -> Kind:
        """The matrix S = Σxx'/n that was fitted."""
        return self._dress(self._moments.stack.copy())

    @property
    def sample_correlation(self) -> Kind:
        """S scaled to a unit diagonal: the usual estimate, which makes no use of the known variances."""
        with np.errstate(all="ignore"):
            return self._dress(unit_diagonal(self._moments.stack))

    def _dress(self, values: FloatArray) -> Kind:
        values = values.reshape(self._moments.shape + values.shape[-2:])
        return cast(Kind, like(with_labels(values, self._moments.labels), self.matrix))


def _unit_variances(stack: FloatArray) -> FloatArray:
    """Return the inverse information of one observation, for each entry.

    The sample correlation has variance (1 - r²)². Regressing it on the diagonal of S, whose mean is
    known, removes 2d'(R∘R)⁻¹d, where dₖ = rᵢₖrⱼₖ - rᵢⱼ(rᵢₖ² + rⱼₖ²)/2.
    """
    dim = stack.shape[-1]
    failed = np.isnan(stack[:, :1, :1])
    stack = np.where(failed, np.eye(dim), stack)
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
    return np.where(failed, np.nan, variances)
