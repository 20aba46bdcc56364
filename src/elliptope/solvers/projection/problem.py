"""The convex problem that every method solves."""

from dataclasses import dataclass

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.runtime.devices import Array, Namespace, like, namespace_of
from elliptope.solvers.projection.constraints import Constraints


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise ``sum(weights * C**2 / 2 - pull * C)`` over the correlation matrices that meet the constraints.

    With ``pull = weights * target`` this is half the squared distance to the target, up to a constant.
    With zero weights it is linear.
    """

    constraints: Constraints
    target: FloatArray
    """Each entry's best value, taken by itself."""
    weights: FloatArray | float
    """Scaled so that the lightest that counts is 1."""
    pull: FloatArray
    model: object = None
    """An array on the device that is to do the dense work."""

    @classmethod
    def distance(
        cls, constraints: Constraints, target: FloatArray, weights: FloatArray | None = None, model: object = None
    ) -> "Problem":
        """Find the nearest matrix."""
        if weights is None:
            return cls(constraints, target, 1.0, target, model)
        return cls(constraints, target, weights, weights * target, model)

    @classmethod
    def linear(cls, constraints: Constraints, gain: FloatArray) -> "Problem":
        """Find the matrix with the largest ``sum(gain * C)``."""
        gain = np.where(constraints.low < constraints.high, gain, 0.0)
        return cls(constraints, np.sign(gain), 0.0, gain / (np.abs(gain).max() or 1.0))

    @property
    def is_linear(self) -> bool:
        return not np.any(self.weights)

    @property
    def xp(self) -> Namespace:
        return namespace_of(self.model)

    def on_device(self, array: Array) -> Array:
        return array if isinstance(array, float) else like(array, self.model)
