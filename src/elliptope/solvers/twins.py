"""Variables whose correlation is fixed at 1 or -1 are one variable, up to its sign."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from elliptope.core.types import FloatArray, IntArray
from elliptope.graphs.elimination import components


@dataclass(frozen=True, eq=False)
class Twins:
    """Each variable's group, and its sign against the group's first variable."""

    groups: IntArray
    signs: FloatArray

    @classmethod
    def within(cls, low: FloatArray, high: FloatArray) -> Self | None:
        """Return the groups that these bounds make, or None if each variable stands alone."""
        joined = (low == 1) | (high == -1)
        if np.count_nonzero(joined) == len(low):
            return None
        groups, signs = np.empty(len(low), dtype=np.int64), np.ones(len(low))
        for group, members in enumerate(components(joined)):
            groups[members] = group
            for count, member in enumerate(members[1:], 1):
                link = members[joined[member, members[:count]].argmax()]
                signs[member] = signs[link] * low[link, member]
        return cls(groups, signs)

    def members(self, groups: IntArray) -> IntArray:
        """Return the variables of these groups, group by group."""
        return np.concatenate([np.flatnonzero(self.groups == group) for group in groups])

    def bounds(self, low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the bounds that the groups inherit from their variables. They cross where those disagree."""
        alike = np.equal.outer(self.signs, self.signs)
        own_low, own_high = np.where(alike, low, -high), np.where(alike, high, -low)
        return self.combine(np.maximum, own_low), self.combine(np.minimum, own_high)

    def combine(self, operation: np.ufunc, matrix: FloatArray) -> FloatArray:
        """Reduce each block between two groups to one number."""
        order = np.argsort(self.groups, kind="stable")
        starts = np.flatnonzero(np.diff(self.groups[order], prepend=-1))
        blocks = operation.reduceat(operation.reduceat(matrix[np.ix_(order, order)], starts), starts, axis=1)
        return np.asarray(np.triu(blocks) + np.triu(blocks, 1).T)

    def spread(self, stack: FloatArray) -> FloatArray:
        """Return the matrix or matrices of all variables, from those of the groups."""
        return stack[..., self.groups[:, None], self.groups] * np.outer(self.signs, self.signs) + 0.0
