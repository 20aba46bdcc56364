"""A level of aggregate risk, as one linear constraint."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from elliptope.core.checks import as_real
from elliptope.core.errors import InfeasibleError, InputError
from elliptope.core.types import FloatArray
from elliptope.solvers.projection.constraints import Constraints, Total, in_words
from elliptope.solvers.projection.outcome import Effort
from elliptope.solvers.projection.problem import Problem
from elliptope.solvers.projection.solve import solve

_RANGE_TOL = 1e-9


@dataclass(frozen=True, eq=False)
class Risk:
    """√(w'Cw) = level."""

    weights: FloatArray
    """Over `scale`, so that their mean size is 1 and the total is on the scale of a sum of entries."""
    scale: float
    level: float

    @classmethod
    def read(cls, weights: FloatArray, risk: Any) -> Self:
        if (level := as_real(risk, "risk")) < 0:
            raise InputError(f"risk is a square root, so it must be at least 0, got {level:g}.")
        scale = float(np.abs(weights / len(weights)).sum()) or 1.0
        return cls(weights / scale, scale, level)

    @property
    def counts(self) -> FloatArray:
        return np.outer(self.weights, self.weights) * (1 - np.eye(len(self.weights)))

    def required(self, constraints: Constraints) -> Constraints:
        counts, dim = self.counts, constraints.dim
        goal = min(self.level / self.scale, 2 * dim) ** 2 - float(self.weights @ self.weights)
        null = self.weights / np.linalg.norm(self.weights) if self.level == 0 and self.weights.any() else None
        entries = max(round(np.abs(counts).sum()), 1)
        return replace(constraints, total=Total(counts, goal, goal, "risk", entries, null))

    def require_attainable(self, constraints: Constraints, floor: float) -> None:
        """Raise if the level is to blame, and not the other constraints."""
        others = replace(constraints, total=None)
        if others.is_plain():  # A matrix meets the floor exactly when it is a mix of a valid one and the identity.
            sizes = np.abs(self.weights)
            reach = np.array([max(2 * sizes.max() - sizes.sum(), 0), sizes.sum()])
            variances = (1 - floor) * reach**2 + floor * (sizes @ sizes)
        else:
            ends = [solve(Problem.linear(others, sign * self.counts), floor, Effort(_RANGE_TOL)) for sign in (-1, 1)]
            if not all(end.solved for end in ends):
                return
            variances = np.array([self.weights @ end.matrix @ self.weights for end in ends])
        low, high = sorted(self.scale * math.sqrt(max(variance, 0)) for variance in variances)
        if not low <= self.level <= high:
            under = in_words(others.sources + (f"min_eigenvalue={floor:g}",) * (floor > 0))
            raise InfeasibleError(
                f"risk={self.level:.10g} cannot be met: under {under}, the risk lies between {low:.6g} and {high:.6g}.",
                (low, high),
            )
