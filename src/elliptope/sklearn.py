"""The maximum likelihood fit as a scikit-learn estimator. It needs the ``sklearn`` extra."""

from typing import Any, Self

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import is_frame
from elliptope.core.types import FloatArray, MatrixLike, VectorLike
from elliptope.estimation.fit import fit, fit_copula
from elliptope.estimation.likelihood import log_likelihoods
from elliptope.estimation.observations import per_variable
from elliptope.estimation.result import FitResult
from elliptope.runtime.extras import needs_extra

with needs_extra("sklearn", "elliptope.sklearn"):
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import check_is_fitted, validate_data


class CorrelationMLE(BaseEstimator):  # type: ignore[misc]
    """Estimate a correlation matrix by `elliptope.fit`, or with no `mean` and `sd`, by `elliptope.fit_copula`.

    Parameters
    ----------
    mean, sd : float, array_like, Series or mapping, optional
        The known means and standard deviations. Give both or neither.
    check_scale : bool
        As in those functions.

    Attributes
    ----------
    correlation_ : ndarray of shape (n_features, n_features)
        The estimate.
    result_ : FitResult
        The whole result, with the standard errors and the proof.

    Examples
    --------
    >>> import numpy as np
    >>> from elliptope.sklearn import CorrelationMLE
    >>> data = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], size=5000)
    >>> print(CorrelationMLE(mean=0, sd=1).fit(data).correlation_[0, 1].round(1))
    0.6
    """

    def __init__(
        self, *, mean: float | VectorLike | None = None, sd: float | VectorLike | None = None, check_scale: bool = True
    ) -> None:
        self.mean, self.sd, self.check_scale = mean, sd, check_scale

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Fit to the rows of X. `y` is ignored."""
        if (self.mean is None) != (self.sd is None):
            raise InputError("Give both mean and sd, or neither to fit a Gaussian copula.")
        rows = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        data = X if is_frame(X) else rows
        if self.mean is None or self.sd is None:
            self.result_: FitResult[Any] = fit_copula(data, check_scale=self.check_scale)
            self._sorted: FloatArray | None = np.sort(rows.T, axis=1)
        else:
            self.result_ = fit(data, mean=self.mean, sd=self.sd, check_scale=self.check_scale)
            labels = tuple(X.columns) if is_frame(X) else None
            self._sorted = None
            self._mean = per_variable(self.mean, "mean", rows.shape[1], labels)
            self._sd = per_variable(self.sd, "sd", rows.shape[1], labels)
        self.correlation_ = np.array(self.result_.matrix)
        return self

    def score(self, X: MatrixLike, y: object = None) -> float:
        """Return the mean log-likelihood of the rows of X, once standardised.

        For a copula, each value becomes the normal score of its rank among the training values.
        """
        check_is_fitted(self)
        standard = self._standardise(validate_data(self, X, dtype=np.float64, reset=False))
        return float(log_likelihoods(self.correlation_, standard.T @ standard / len(standard), 1))

    def _standardise(self, rows: FloatArray) -> FloatArray:
        if self._sorted is None:
            return (rows - self._mean) / self._sd
        from scipy.special import ndtri

        twice_ranks = [
            known.searchsorted(column, "left") + known.searchsorted(column, "right") + 1
            for known, column in zip(self._sorted, rows.T, strict=True)
        ]
        return np.asarray(ndtri(np.transpose(twice_ranks) / (2 * self._sorted.shape[1] + 2)))
