"""Sampling noise around a correlation matrix."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import Matrix, with_labels
from elliptope.core.linalg.arrays import cholesky
from elliptope.core.linalg.blas import PLAIN, UPPER, routine
from elliptope.core.linalg.factors import semidefinite_root, triangular_root
from elliptope.core.matrices import as_unit_diagonal
from elliptope.core.types import FloatArray, MatrixLike
from elliptope.distributions.engine.factored import FactoredDistribution
from elliptope.distributions.engine.variates import as_shape, chi
from elliptope.runtime.jit import kernel
from elliptope.runtime.threads import serial_blas

_dtrmm = routine("blas", "dtrmm")
_RIGHT = ord("R")
_LARGEST_BY_LOOPS, _PANEL_WIDTH = 12, 64


class Around(FactoredDistribution):
    """A Wishart draw scaled to a unit diagonal: what sampling noise does to a correlation matrix.

    This is the law of the sample correlations of ``df + 1`` Gaussian observations. An entry with centre
    r has a standard deviation of about (1 - r²) / √df. A draw costs p²/2 normal variates and 2p³/3 flops.

    Parameters
    ----------
    center : array or DataFrame
        A valid correlation matrix, which may be singular.
    df : float
        The degrees of freedom: any number above p - 1, or a smaller whole number, which gives draws of that rank.
    labels : list, optional
        The names of the variables, where `center` is an array.

    References
    ----------
    Bartlett (1933), Proceedings of the Royal Society of Edinburgh 53, 260-283.

    Examples
    --------
    >>> draws = Around([[1, 0.5], [0.5, 1]], df=1000).sample(500, rng=1)
    >>> round(float(draws[:, 0, 1].mean()), 2)
    0.5
    """

    center: FloatArray
    df: float
    _factor: FloatArray
    _parameter_names = ("center", "df")

    def __init__(self, center: MatrixLike, df: float, *, labels: Sequence[Hashable] | None = None) -> None:
        values, own = as_unit_diagonal(center, "center")
        super().__init__((own or len(values)) if labels is None else labels)
        if self.dim != len(values) or own not in (None, self.labels):
            raise InputError(f"labels must name the {len(values)} variables of a plain array. A DataFrame has its own.")
        df = as_shape(df, "df")
        if df <= self.dim - 1 and not df.is_integer():
            raise InputError(f"df must be above {self.dim - 1}, one less than dim, or else a whole number; got {df:g}.")
        with serial_blas:
            if (factor := cholesky(np, values)) is None:
                factor = triangular_root(semidefinite_root(values, "center"))
        self._set(center=values, df=df, _factor=factor)

    def _draw_factors(self, rng: np.random.Generator, out: FloatArray) -> None:
        _wishart_rows(rng, self.df, self._factor, out)

    def mean(self) -> Matrix:
        """Return the exact mean of each entry (Hotelling 1953), which lies a little nearer 0 than the centre."""
        return with_labels(self._mean(), self.labels)

    def var(self) -> Matrix:
        """Return the exact variance of each entry (Ghosh 1966)."""
        squares = self.center**2
        series = _hypergeometric(1.0, self.df, np.minimum(squares, 1 - 1e-12))  # It may have a pole at 1.
        second_moments = 1 - (1 - 1 / self.df) * (1 - squares) * series
        return with_labels(np.maximum(second_moments - self._mean() ** 2, 0), self.labels)

    def _mean(self) -> FloatArray:
        series = _hypergeometric(0.5, self.df, self.center**2)
        return np.asarray(self.center * series / series[0, 0])


def _hypergeometric(a: float, df: float, x: FloatArray) -> FloatArray:
    """Return ₂F₁(a, a; df/2 + 1; x) on [0, 1]."""
    if df < 40:
        from scipy.special import hyp2f1

        return np.asarray(hyp2f1(a, a, df / 2 + 1, x))
    # Here SciPy's overflows near 1, and the series converges fast.
    k = np.arange(50)
    coefficients = np.cumprod(np.append(1, (a + k) ** 2 / ((df / 2 + 1 + k) * (k + 1))))
    return np.asarray(np.polyval(coefficients[coefficients > 1e-18][::-1], x))


@kernel
def _wishart_rows(rng: np.random.Generator, df: float, factor: FloatArray, out: FloatArray) -> None:
    """Multiply the centre's factor by Bartlett's, and scale each row to length 1."""
    dim = len(factor)
    for n in range(len(out)):
        for i in range(dim):
            drawn = i if i < df else int(df)
            for j in range(drawn):
                out[n, i, j] = rng.standard_normal()
            for j in range(drawn, dim):
                out[n, i, j] = 0.0
            if i < df:
                out[n, i, i] = chi(rng, (df - i) / 2)

        if dim > _LARGEST_BY_LOOPS:
            for start in range(0, dim, _PANEL_WIDTH):  # Above its first column, a panel is zero.
                columns, rows = min(_PANEL_WIDTH, dim - start), dim - start
                triangle, panel = factor[start, start:], out[n, start, start:]
                _dtrmm((_RIGHT, UPPER, PLAIN, PLAIN, columns, rows, 1.0, triangle, dim, panel, dim))
        else:
            for i in range(dim - 1, -1, -1):
                for j in range(i + 1):
                    total = 0.0
                    for k in range(j, i + 1):
                        total += factor[i, k] * out[n, k, j]
                    out[n, i, j] = total

        out[n, 0, 0] = 1.0
        for i in range(1, dim):
            squares = 0.0
            for j in range(i + 1):
                squares += out[n, i, j] * out[n, i, j]
            scale = 1 / math.sqrt(squares)
            for j in range(i + 1):
                out[n, i, j] *= scale
