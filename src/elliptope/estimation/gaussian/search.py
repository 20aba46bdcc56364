"""Find the global maximum: climb once, and where no proof applies, use every critical point or more starts."""

import math

import numpy as np

from elliptope.core.types import FloatArray, IntArray
from elliptope.estimation.critical.homotopy import correlations, solve
from elliptope.estimation.gaussian.ascent import climb_each
from elliptope.estimation.gaussian.proof import CONCAVE_WITHIN, proves_global
from elliptope.estimation.gaussian.stacked_newton import DIVERGENCE, LARGEST_DIM, LOG_DET, STEPS, climb_stack
from elliptope.estimation.gaussian.starts import starting_points
from elliptope.runtime.devices import like, namespace_of, to_numpy
from elliptope.runtime.progress import progress

_LARGEST_SOLVED = 5
_AT_ONCE = {2: 2**14, 3: 2**13, 4: 2**9}
"""How many problems of a stack share one search, by dimension."""
_BETTER = 1e-11
"""A smaller relative gain in divergence is a tie, which the earlier start wins."""


class Search:
    """The best matrices for a (k, p, p) stack of moments. Large ones are climbed on the device of `model`."""

    def __init__(self, moments: FloatArray, model: object = None) -> None:
        self.moments, self.dim = moments, moments.shape[-1]
        self._model = model if self.dim > LARGEST_DIM else None
        self.matrices, self.outcomes = self._climb(moments)
        """The outcomes have the columns of `climb_stack`, which mark singular moments and climbs that all failed."""
        self.proven = self.outcomes[:, DIVERGENCE] < (CONCAVE_WITHIN if self.dim > 1 else math.inf)
        if self.proven.all():
            return
        open_ = np.flatnonzero(~self.proven & ~np.isnan(self.outcomes[:, LOG_DET]))
        count = _AT_ONCE.get(self.dim, 64 if self.dim <= LARGEST_DIM else 2)
        with progress("Searching for better maxima", len(open_)) as advance:
            for first in range(0, len(open_), count):
                chosen = open_[first : first + count]
                for attempt in (self._resume, self._use_critical_points, self._use_more_starts):
                    if len(unproven := chosen[~self.proven[chosen]]):
                        attempt(unproven)
                advance(len(chosen))

    def _climb(self, moments: FloatArray, starts: FloatArray | None = None) -> tuple[FloatArray, FloatArray]:
        return climb_stack(moments, starts) if self.dim <= LARGEST_DIM else climb_each(moments, starts, self._model)

    def _resume(self, chosen: IntArray) -> None:
        """Finish the climbs that the kernel gave up on, and try the sharper proof."""
        stuck = chosen[np.isnan(self.outcomes[chosen, DIVERGENCE])]
        if len(stuck) and self.dim <= LARGEST_DIM:
            self._keep_best(stuck, self.matrices[stuck])
        self._prove(chosen)

    def _prove(self, chosen: IntArray) -> None:
        chosen = chosen[~np.isnan(self.outcomes[chosen, DIVERGENCE])]
        xp = namespace_of(self._model)
        inverses = xp.linalg.inv(xp.linalg.cholesky(like(self.matrices[chosen], self._model)))
        smallest = to_numpy(xp.linalg.eigvalsh(inverses @ like(self.moments[chosen], self._model) @ inverses.mT))[:, 0]
        self.proven[chosen] = proves_global(self.outcomes[chosen, DIVERGENCE], smallest)

    def _use_critical_points(self, chosen: IntArray) -> None:
        if self.dim > _LARGEST_SOLVED:
            return
        sets = solve(self.moments[chosen])
        # Where a set is incomplete, its other ends solve a nearby problem, and so make good starts.
        owners, paths = np.nonzero(sets.real | ~sets.complete[:, None])
        starts = correlations(sets.ends[owners, paths]).real
        definite = np.linalg.eigvalsh(np.clip(np.nan_to_num(starts, nan=2.0), -2, 2))[:, 0] > 0
        owners, starts = chosen[owners[definite]], starts[definite]
        self._keep_best(owners, starts)
        # The proof needs the result to be as good as every critical point, even one that no climb settled on.
        lowest = np.full(len(self.moments), np.inf)
        np.minimum.at(lowest, owners, _divergences(starts, self.moments[owners], self.outcomes[owners, LOG_DET]))
        reached = self.outcomes[chosen, DIVERGENCE] <= lowest[chosen] * (1 + 1e-6) + 1e-6
        self.proven[chosen] = sets.complete & reached & np.isfinite(lowest[chosen])

    def _use_more_starts(self, chosen: IntArray) -> None:
        starts = np.array([list(starting_points(matrix)) for matrix in self.moments[chosen]])
        self._keep_best(np.repeat(chosen, starts.shape[1]), starts.reshape(-1, self.dim, self.dim))
        self._prove(chosen)

    def _keep_best(self, owners: IntArray, starts: FloatArray) -> None:
        """Climb from each start, and replace its owner's matrix by the best of any that are better."""
        matrices, outcomes = self._climb(self.moments[owners], starts)
        divergences = outcomes[:, DIVERGENCE]
        lowest = np.nan_to_num(self.outcomes[:, DIVERGENCE], nan=np.inf)
        np.fmin.at(lowest, owners, divergences)
        # A climb that the kernel gave up on gets the general method, if it had come further than the rest.
        stuck = np.flatnonzero(np.isnan(divergences) & (self.dim <= LARGEST_DIM))
        reached = _divergences(matrices[stuck], self.moments[owners[stuck]], outcomes[stuck, LOG_DET])
        for index, value in sorted(zip(stuck.tolist(), reached.tolist(), strict=True), key=lambda pair: pair[1]):
            if value < lowest[owner := owners[index]]:
                [matrix], [outcome] = climb_each(self.moments[owner, None], matrices[index, None])
                if not math.isnan(outcome[DIVERGENCE]):
                    matrices[index], divergences[index] = matrix, outcome[DIVERGENCE]
                    outcomes[index, STEPS] += outcome[STEPS]
                    lowest[owner] = min(lowest[owner], outcome[DIVERGENCE])
        limits = lowest[owners] + _BETTER * (1 + lowest[owners])
        winners = np.flatnonzero((divergences <= limits) & ~(self.outcomes[owners, DIVERGENCE] <= limits))
        winners = winners[np.unique(owners[winners], return_index=True)[1]]
        self.matrices[owners[winners]], self.outcomes[owners[winners]] = matrices[winners], outcomes[winners]


def _divergences(matrices: FloatArray, moments: FloatArray, log_dets: FloatArray) -> FloatArray:
    eigenvalues, vectors = np.linalg.eigh(matrices)
    eigenvalues = np.maximum(eigenvalues, 1e-300)
    squares = np.vecdot(vectors.mT, vectors.mT @ moments)
    return np.asarray((squares / eigenvalues + np.log(eigenvalues) - 1).sum(axis=1) - log_dets)
