"""Variables whose correlation is fixed at 1 or -1 are one variable, up to its sign."""

from dataclasses import dataclass

import numpy as np

from elliptope.core.errors import InfeasibleError
from elliptope.core.labels import name_variables
from elliptope.core.types import FloatArray, IntArray, Labels


@dataclass(frozen=True, eq=False)
class Twins:
    """How the variables derive from fewer. It is false if none was merged."""

    kept: IntArray
    source: IntArray
    """For each variable, the place among the kept ones of the one that it copies."""
    signs: FloatArray

    def __bool__(self) -> bool:
        return len(self.kept) < len(self.source)

    def spread(self, stack: FloatArray) -> FloatArray:
        """Return the matrix or matrices of all variables, from those of the kept ones."""
        return stack[..., self.source[:, None], self.source] * np.outer(self.signs, self.signs) + 0.0


def merge_twins(low: FloatArray, high: FloatArray, labels: Labels | None) -> tuple[Twins, FloatArray, FloatArray]:
    """Return the twins, and the bounds that the kept variables inherit from them all."""
    low, high, everyone = low.copy(), high.copy(), np.arange(len(low))
    source, signs = everyone.copy(), np.ones(len(low))
    for i in everyone[np.count_nonzero((low == 1) | (high == -1), axis=1) > 1]:
        while source[i] == i:
            (twins,) = np.nonzero(((low[i] == 1) | (high[i] == -1)) & (source == everyone) & (everyone != i))
            if not len(twins):
                break
            j = twins[0]
            source[j], signs[j] = i, low[i, j]
            own_low, own_high = (low[j], high[j]) if signs[j] > 0 else (-high[j], -low[j])
            low[i] = low[:, i] = np.maximum(low[i], own_low)
            high[i] = high[:, i] = np.minimum(high[i], own_high)
            if (clashes := np.flatnonzero(low[i] > high[i])).size:
                raise InfeasibleError(
                    f"The constraints make {name_variables(labels, [i])} and {name_variables(labels, [j])} perfectly "
                    f"correlated, yet give them different correlations with {name_variables(labels, clashes)}. "
                    "Change one of them."
                )
    kept, source = np.unique(source, return_inverse=True)
    return Twins(kept, source, signs), low[np.ix_(kept, kept)], high[np.ix_(kept, kept)]
