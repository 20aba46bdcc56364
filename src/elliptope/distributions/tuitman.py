"""The construction of Tuitman, Vanduffel and Yao: a fixed average through random partial-sum lengths."""

import numpy as np

from elliptope.core.checks import as_flag, is_ordered
from elliptope.core.errors import InputError
from elliptope.core.labels import Matrix, name_variables
from elliptope.core.types import Dim, FloatArray, IntArray, VectorLike
from elliptope.distributions.engine.averaged import AveragedDistribution
from elliptope.distributions.engine.variates import as_shape, cosine_and_sine, gamma_pair, permutations
from elliptope.distributions.polygon.partial_sums import COSINE, SINE, WEIGHT, rows_from_steps
from elliptope.runtime.jit import kernel


class Tuitman(AveragedDistribution):
    """Matrices with a fixed weighted average, as in van der Brug's Algorithms 2 and 3.

    Unit vectors are added one at a time, and the length of their weighted sum is drawn from the
    interval that still allows the average. Beyond about 30 variables this law crowds onto nearly
    singular matrices. It is here to reproduce the literature; `FixedAverage` is the one to use.

    Parameters
    ----------
    dim : int or list of labels
        The number of variables.
    average : float
        The weighted average correlation of every draw, within `average_bounds`.
    weights : array_like, Series or dict, optional
        A positive weight per variable, in any order of size. Equal by default.
    lengths : pair of float
        Each length is Beta with these shapes on its interval. The default is uniform.
    permute : bool
        Add the variables, each with its own weight, in a random order in each draw.

    References
    ----------
    Tuitman, Vanduffel and Yao (2020), Statistics & Probability Letters 165, 108868;
    van der Brug (2025), Generating random correlation matrices with constraints, section 2.2.

    Examples
    --------
    >>> draw = Tuitman(3, 0.4).sample(rng=1)
    >>> round(float(draw[0, 1] + draw[0, 2] + draw[1, 2]) / 3, 12)
    0.4
    """

    average: float
    lengths: tuple[float, float]
    permute: bool
    _parameter_names = ("average", "weights", "lengths", "permute")

    def __init__(
        self,
        dim: Dim,
        average: float,
        *,
        weights: VectorLike | None = None,
        lengths: tuple[float, float] = (1, 1),
        permute: bool = False,
    ) -> None:
        super().__init__(dim, weights)
        if self.weights is not None and len(faults := np.flatnonzero(self.weights <= 0)):
            raise InputError(
                f"weights must be positive here, but variable {name_variables(self.labels, faults[:1].tolist())} "
                f"has {self.weights[faults[0]]:g}. FixedAverage takes weights of any sign."
            )
        try:
            a, b = lengths if is_ordered(lengths) else []
        except (TypeError, ValueError):
            raise InputError(f"lengths must be a pair (a, b) of Beta shapes, got {lengths!r}.") from None
        self._set(
            average=self._weighting.attainable(average),
            lengths=(as_shape(a, "a in lengths"), as_shape(b, "b in lengths")),
            permute=as_flag(permute, "permute"),
        )

    def _draw_factors(self, rng: np.random.Generator, out: FloatArray) -> IntArray | None:
        steps = np.empty((len(out), self.dim, 3))
        rows = permutations(rng, len(out), self.dim) if self.permute else None
        steps[np.arange(len(out))[:, None], np.arange(self.dim) if rows is None else rows, WEIGHT] = (
            self._weighting.weights
        )
        _, excess = self._weighting.length(self.average)
        _draw_angles(rng, float(excess), *self.lengths, steps)
        rows_from_steps(rng, 0.5, steps, out)  # Vectors in p dimensions are LKJ rows with eta = 1/2.
        return rows

    def mean(self) -> Matrix:
        """Return the exact mean of each entry, which is known for equal weights with `permute`."""
        return self._common_mean(self.average, exchangeable=self.permute)


@kernel
def _draw_angles(rng: np.random.Generator, excess: float, a: float, b: float, steps: FloatArray) -> None:
    """Draw the lengths up to the last, 1 + `excess`, and store the angles that they imply.

    Once the largest weight, which is 1, is in the sum, a length is kept as `base` = 1 plus an offset.
    Changes by far smaller weights would otherwise be rounded away.
    """
    dim = steps.shape[1]
    for n in range(len(steps)):
        heaviest = 0
        while steps[n, heaviest, WEIGHT] < 1:
            heaviest += 1
        # Until they are drawn, the two angle slots hold the sum and the largest of the later light weights.
        later = largest = 0.0
        for i in range(dim - 1, 0, -1):
            steps[n, i, COSINE], steps[n, i, SINE] = later, largest
            if i != heaviest:
                later, largest = later + steps[n, i, WEIGHT], max(largest, steps[n, i, WEIGHT])

        base, offset = (1.0, 0.0) if heaviest == 0 else (0.0, steps[n, 0, WEIGHT])
        for i in range(1, dim):
            weight, later, largest = steps[n, i, WEIGHT], steps[n, i, COSINE], steps[n, i, SINE]
            new_base = 1.0 if i >= heaviest else 0.0
            longer, shorter = weight - (new_base - base), weight + (new_base - base)
            low, high = max(offset - shorter, weight - base - new_base - offset), offset + longer
            if i >= heaviest:
                low, high = max(low, excess - later, 2 * largest - later - excess - 2), min(high, excess + later)
            else:
                low, high = max(low, abs(excess) - later), min(high, excess + later + 2)
            new_offset = excess
            if i < dim - 1:
                up, down = gamma_pair(rng, a, b)
                new_offset = low + (high - low) * (up / (up + down))
            # Heron's factors of the triangle with the old length, the weight and the new length.
            both = offset + new_offset
            plus = max(base + new_base - weight + both, 0.0) * max(shorter - offset + new_offset, 0.0)
            minus = max(longer + offset - new_offset, 0.0) * (base + new_base + weight + both)
            steps[n, i, COSINE], steps[n, i, SINE] = cosine_and_sine(plus, minus) if plus + minus > 0 else (0.0, 1.0)
            base, offset = new_base, new_offset
