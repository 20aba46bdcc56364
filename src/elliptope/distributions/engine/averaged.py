"""What the laws with a fixed weighted average share."""

import numpy as np

from elliptope.core.averages import Weighting, as_weights
from elliptope.core.labels import Matrix, with_labels
from elliptope.core.types import Dim, FloatArray, VectorLike
from elliptope.distributions.engine.factored import FactoredDistribution


class AveragedDistribution(FactoredDistribution):
    """A law under which the weighted average correlation is prescribed."""

    weights: FloatArray | None
    _weighting: Weighting

    def __init__(self, dim: Dim, weights: VectorLike | None) -> None:
        super().__init__(dim)
        values = as_weights(weights, self.dim, self.labels)
        self._set(weights=None if weights is None else values, _weighting=Weighting.of(values))

    def _common_mean(self, average: float, *, exchangeable: bool) -> Matrix:
        """Entries that all have the same law must have the average as their mean."""
        if self.dim > 2 and not (exchangeable and self._weighting.weights.min() == 1):
            raise self._no_closed_form("mean")
        entries = average * np.outer(self._weighting.signs, self._weighting.signs)
        return with_labels(np.where(np.eye(self.dim, dtype=bool), 1.0, entries), self.labels)
