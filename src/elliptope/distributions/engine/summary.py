"""Statistics of a run of draws, gathered batch by batch."""

import math
from dataclasses import dataclass, field

import numpy as np

from elliptope.core.averages import Weighting
from elliptope.core.linalg.stacked_cholesky import correlation_factors
from elliptope.core.matrices import eigenvalue_noise
from elliptope.core.stacks import pieces
from elliptope.core.types import BoolArray, FloatArray
from elliptope.runtime.threads import run_tasks


@dataclass(frozen=True)
class Summary:
    """Sums and extremes over some draws. Adding two summarises the draws of both."""

    count: int = 0
    averages: float = 0.0
    lowest_average: float = math.inf
    highest_average: float = -math.inf
    entries: float = 0.0
    """The sum over the draws of their mean entry off the diagonal; `squares` is the same for its square."""
    squares: float = 0.0
    edge_means: float = 0.0
    min_eigenvalue: float = math.inf

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.count + other.count,
            self.averages + other.averages,
            min(self.lowest_average, other.lowest_average),
            max(self.highest_average, other.highest_average),
            self.entries + other.entries,
            self.squares + other.squares,
            self.edge_means + other.edge_means,
            min(self.min_eigenvalue, other.min_eigenvalue),
        )

    @property
    def spread(self) -> float:
        """The standard deviation of all entries off the diagonal."""
        return math.sqrt(max(self.squares / self.count - (self.entries / self.count) ** 2, 0))


@dataclass(frozen=True, eq=False)
class Summariser:
    """Summarises batches, with the average under `weighting`, and the mean over `edges` if there are any."""

    weighting: Weighting | None
    edges: BoolArray | None = None
    _smallest: list[float] = field(default_factory=lambda: [math.inf])

    def __call__(self, batch: FloatArray, workers: int | None) -> Summary:
        cuts = pieces(batch)
        parts = [Summary()] * len(cuts)

        def summarise(index: int) -> None:
            parts[index] = self._of_piece(batch[cuts[index]])

        run_tasks(summarise, len(cuts), workers)
        return sum(parts, Summary())

    def _of_piece(self, piece: FloatArray) -> Summary:
        count, dim = piece.shape[:2]
        if self.weighting is None:
            return Summary(count, math.nan, math.nan, math.nan, math.nan, math.nan, math.nan, 1.0)
        flat, averages = piece.reshape(count, -1), self.weighting.average(piece)
        totals, pairs = np.ones(count) @ flat, dim * (dim - 1)
        return Summary(
            count,
            float(averages.sum()),
            float(averages.min()),
            float(averages.max()),
            float(totals.sum() - count * dim) / pairs,
            float(np.vdot(flat, flat) - count * dim) / pairs,
            float(totals[self.edges.ravel()].mean()) if self.edges is not None and self.edges.any() else math.nan,
            self._min_eigenvalue(piece),
        )

    def _min_eigenvalue(self, suspects: FloatArray) -> float:
        """Return the smallest eigenvalue so far, to rounding.

        A draw can lower it only if its shifted Cholesky factorisation fails, which is far cheaper to try.
        """
        smallest, dim = self._smallest[0], suspects.shape[-1]
        while len(suspects):
            if smallest < math.inf:
                margin = eigenvalue_noise(dim, 1.0) / 8
                suspects = suspects[~correlation_factors(suspects, smallest - margin)[1]]
            tried = 1 + len(suspects) // 32
            smallest = float(np.linalg.eigvalsh(suspects[:tried]).min(initial=smallest))
            suspects = suspects[tried:]
        self._smallest[0] = min(smallest, self._smallest[0])
        return smallest
