"""The Student-t copula: the best matrix for each number of degrees of freedom, and then the best number."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from elliptope.core.matrices import unit_diagonal
from elliptope.core.types import FloatArray
from elliptope.estimation.gaussian.gaps import Expectation, Patterns, maximise

FEWEST_DF, MOST_DF = 1.0, 200.0
"""Beyond the second, a t copula cannot be told from the Gaussian one."""
_TOLERANCE = 1e-3
"""Of 1/df, which is far less than its standard error unless there are millions of values."""
_PROFILE_TOLERANCE = 1e-4  # The likelihood is right to the square of this.
_DEGREE = 32  # Gives the quantiles to eight digits.


@dataclass(frozen=True, eq=False)
class StudentFit:
    matrix: FloatArray
    df: float
    steps: int


def fit_student(patterns: Patterns, start: FloatArray) -> StudentFit | None:
    """Fit to a table of normal scores, from a correlation matrix. Return None if the fit turns singular.

    The location and the scales are fitted too. Held at 0 and 1, they would make up for the scores'
    shortfall in variance with correlation.
    """
    from scipy.optimize import minimize_scalar

    quantiles = _Quantiles(patterns)
    mean, scatter, total = np.zeros(len(start)), start, 0

    def climb(df: float, **options: float) -> tuple[Expectation | None, float]:
        nonlocal mean, scatter, total
        margins = quantiles.load(df)
        found, steps = maximise(quantiles.patterns, mean, scatter, df=df, tolerance=options["tolerance"])
        total += steps
        if found is not None:
            mean, scatter = found.mean, found.covariance
        return found, math.inf if found is None else margins - found.loglik

    with np.errstate(invalid="ignore"):
        best = minimize_scalar(
            lambda inverse: climb(1 / inverse, tolerance=_PROFILE_TOLERANCE)[1],
            bounds=(1 / MOST_DF, 1 / FEWEST_DF),
            method="bounded",
            options={"xatol": _TOLERANCE},
        )
    df = MOST_DF if best.x < 1 / MOST_DF + 2 * _TOLERANCE else float(1 / best.x)
    found, _ = climb(df, tolerance=_PROFILE_TOLERANCE**2)
    return None if found is None else StudentFit(unit_diagonal(found.covariance), df, total)


def log_likelihood(scores: FloatArray, matrix: FloatArray, df: float | None) -> float:
    """Return the log density of the rows of normal scores under a Gaussian copula, or a t copula with `df`."""
    patterns, jacobian = Patterns(scores), 0.0
    if df is not None:
        normal = -(np.vdot(patterns.rows, patterns.rows) + patterns.observed.sum() * math.log(2 * math.pi)) / 2
        quantiles = _Quantiles(patterns)
        patterns, jacobian = quantiles.patterns, normal - quantiles.load(df)
    found = patterns.expect(np.zeros(len(matrix)), matrix, df or math.inf)
    return -math.inf if found is None else float(found.loglik + jacobian)


class _Quantiles:
    """Carry normal scores to the t distribution, computing each distinct size once."""

    def __init__(self, patterns: Patterns) -> None:
        import copy

        self.patterns = copy.copy(patterns)
        self._signs = np.sign(patterns.rows)
        self._sizes, self._places = np.unique(np.abs(patterns.rows), return_inverse=True)
        self._counts = np.bincount(self._places.ravel(), patterns.observed.ravel())
        # SciPy's t quantile is slow, and its asinh is a smooth function of the normal one. So interpolate.
        largest = max(self._sizes[-1], 1.0)
        nodes = chebyshev.chebpts1(_DEGREE + 1)
        self._tails = special.ndtr(-(nodes + 1) * largest / 2)
        self._to_coefficients = np.linalg.inv(chebyshev.chebvander(nodes, _DEGREE))
        self._positions = 2 * self._sizes / largest - 1

    def load(self, df: float) -> float:
        """Put the quantiles in `patterns`, and return the sum of their log densities."""
        coefficients = self._to_coefficients @ np.arcsinh(-special.stdtrit(df, self._tails))
        values = np.sinh(chebyshev.chebval(self._positions, coefficients))
        self.patterns.rows = values[self._places] * self._signs
        constant = -special.betaln(df / 2, 0.5) - math.log(df) / 2
        return float(self._counts @ (constant - (df + 1) / 2 * np.log1p(values**2 / df)))
