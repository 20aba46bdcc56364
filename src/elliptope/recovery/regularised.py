"""Ledoit-Wolf shrinkage and the graphical lasso, from scikit-learn."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from elliptope.core.errors import ConvergenceError
from elliptope.core.types import FloatArray
from elliptope.runtime.extras import needs_extra

with needs_extra("sklearn", "Shrinkage or the graphical lasso"):
    from sklearn import covariance
    from sklearn.exceptions import ConvergenceWarning

_TOL, _INNER_TOL, _MAX_SWEEPS = 1e-4, 1e-8, 1000

_warning_filters = threading.Lock()  # They belong to the whole process, and scikit-learn changes them too.


@contextmanager
def _quietly() -> Iterator[None]:
    with _warning_filters, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def ledoit_wolf_shrinkage(columns: FloatArray) -> float:
    """Return the weight of the identity, for centred columns of equal length."""
    with _quietly():
        return float(np.clip(covariance.ledoit_wolf_shrinkage(columns, assume_centered=True), 0, 1))


def cross_validated_penalty(columns: FloatArray) -> float:
    with _quietly(), _failure_explained():
        return float(covariance.GraphicalLassoCV().fit(columns * np.sqrt(len(columns))).alpha_)


def sparse_precision(correlation: FloatArray, penalty: float) -> FloatArray:
    with _quietly(), _failure_explained():
        _, precision, costs = covariance.graphical_lasso(
            correlation, penalty, tol=_TOL, enet_tol=_INNER_TOL, max_iter=_MAX_SWEEPS, return_costs=True
        )
    if not abs(gap := costs[-1][1]) < _TOL:
        raise ConvergenceError(
            f"The graphical lasso stopped with a duality gap of {gap:.2g}. Raise the penalty above {penalty:.3g}.",
            precision,
        )
    return np.asarray(precision)


@contextmanager
def _failure_explained() -> Iterator[None]:
    try:
        yield
    except (FloatingPointError, ValueError) as error:
        raise ConvergenceError(f"The graphical lasso failed: {error}. Give it a larger penalty.") from error
