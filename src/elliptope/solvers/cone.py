"""Projection onto the semidefinite cone, and its derivative."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from elliptope.core.namespace import Array, Namespace

LinearMap: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Cone:
    """The matrices whose eigenvalues are at least `floor`, or a face of them."""

    xp: Namespace
    floor: float
    basis: Array | None = None


class Projection:
    """The matrix of the cone that is nearest to a symmetric `point`."""

    def __init__(self, cone: Cone, point: Array) -> None:
        self.xp = xp = cone.xp
        values, self.vectors = xp.linalg.eigh(point)
        self.excess = values - cone.floor
        self.clipped = k = int(xp.count_nonzero(self.excess < 0))
        root = self.vectors[:, :k] * xp.sqrt(-self.excess[:k])
        self.push = root @ root.T
        self.matrix = point + self.push

    def derivative(self, dtype) -> LinearMap:
        xp, k = self.xp, self.clipped
        vectors, excess = xp.astype(self.vectors, dtype), xp.astype(self.excess, dtype)
        side = vectors[:, k:]
        kept = excess[k:, None]
        ratios = xp.concat([kept / (kept - excess[:k]), xp.full((kept.shape[0],) * 2, 0.5, dtype=dtype)], axis=1)

        def apply(change: Array) -> Array:
            half = side @ ((ratios * (side.T @ change @ vectors)) @ vectors.T)
            return half + half.T

        return apply
