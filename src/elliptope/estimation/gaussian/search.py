"""Find the global maximum: climb once, and where no proof applies, use every critical point or more starts."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from elliptope.core.errors import ConvergenceError
from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.estimation.critical.homotopy import correlations, solve
from elliptope.estimation.gaussian.ascent import Landscape
from elliptope.estimation.gaussian.proof import CONCAVE_WITHIN, proves_global
from elliptope.estimation.gaussian.stacked_newton import DIVERGENCE, LARGEST_DIM, LOG_DET, STEPS, climb_stack
from elliptope.estimation.gaussian.starts import canonical_order, starting_points
from elliptope.runtime.devices import Array, like, namespace_of, to_numpy
from elliptope.runtime.progress import progress
from elliptope.runtime.threads import run_tasks

_LARGEST_SOLVED = 5
_AT_ONCE = {2: 2**14, 3: 2**13, 4: 2**9}
"""How many problems of a stack share one search, by dimension."""
_BETTER = 1e-11
"""A smaller relative gain in divergence is a tie, which the earlier start wins."""


@dataclass(frozen=True)
class Maxima:
    """The best matrices found for a stack of moments."""

    matrices: Array
    outcomes: FloatArray
    """With the columns of `climb_stack`."""
    proven: BoolArray


def maximise(moments: FloatArray) -> Maxima:
    """Search a (k, p, p) stack. Singular moments, and climbs that all fail, are marked in the outcomes."""
    dim = moments.shape[-1]
    if dim > LARGEST_DIM:
        found = Maxima(np.empty(moments.shape), np.empty((len(moments), 3)), np.zeros(len(moments), bool))

        def search(index: int) -> None:
            one = maximise_large(moments[index])
            found.matrices[index], found.outcomes[index], found.proven[index] = (
                one.matrices,
                one.outcomes,
                one.proven[0],
            )
            advance(1)

        with progress("Fitting", len(moments)) as advance:
            run_tasks(search, len(moments))
        return found

    matrices, outcomes = climb_stack(moments)
    found = Maxima(matrices, outcomes, outcomes[:, DIVERGENCE] < (CONCAVE_WITHIN if dim > 1 else math.inf))
    if not found.proven.all():
        open_ = np.flatnonzero(~found.proven & ~np.isnan(outcomes[:, LOG_DET]))
        count = _AT_ONCE.get(dim, 64)
        with progress("Searching for better maxima", len(open_)) as advance:
            for first in range(0, len(open_), count):
                chosen = open_[first : first + count]
                for attempt in (_resume, _use_critical_points, _use_more_starts):
                    if len(unproven := chosen[~found.proven[chosen]]):
                        attempt(moments, found, unproven)
                advance(len(chosen))
    return found


def _resume(moments: FloatArray, found: Maxima, chosen: IntArray) -> None:
    """Finish the climbs that the kernel gave up on, and try the sharper proof."""
    stuck = chosen[np.isnan(found.outcomes[chosen, DIVERGENCE])]
    if len(stuck):
        _keep_best(moments, found, stuck, found.matrices[stuck])
    _prove(moments, found, chosen)


def _prove(moments: FloatArray, found: Maxima, chosen: IntArray) -> None:
    chosen = chosen[~np.isnan(found.outcomes[chosen, DIVERGENCE])]
    inverses = np.linalg.inv(np.linalg.cholesky(found.matrices[chosen]))
    smallest = np.linalg.eigvalsh(inverses @ moments[chosen] @ inverses.mT)[:, 0]
    found.proven[chosen] = proves_global(found.outcomes[chosen, DIVERGENCE], smallest)


def _use_critical_points(moments: FloatArray, found: Maxima, chosen: IntArray) -> None:
    if moments.shape[-1] > _LARGEST_SOLVED:
        return
    sets = solve(moments[chosen])
    # Where a set is incomplete, its other ends solve a nearby problem, and so make good starts.
    owners, paths = np.nonzero(sets.real | ~sets.complete[:, None])
    starts = correlations(sets.ends[owners, paths]).real
    definite = np.linalg.eigvalsh(np.clip(np.nan_to_num(starts, nan=2.0), -2, 2))[:, 0] > 0
    owners, starts = chosen[owners[definite]], starts[definite]
    _keep_best(moments, found, owners, starts)
    # The proof needs the result to be as good as every critical point, even one that no climb settled on.
    lowest = np.full(len(moments), np.inf)
    np.minimum.at(lowest, owners, _divergences(starts, moments[owners], found.outcomes[owners, LOG_DET]))
    reached = found.outcomes[chosen, DIVERGENCE] <= lowest[chosen] * (1 + 1e-6) + 1e-6
    found.proven[chosen] = sets.complete & reached & np.isfinite(lowest[chosen])


def _divergences(matrices: FloatArray, moments: FloatArray, log_dets: FloatArray) -> FloatArray:
    eigenvalues, vectors = np.linalg.eigh(matrices)
    eigenvalues = np.maximum(eigenvalues, 1e-300)
    squares = np.vecdot(vectors.mT, vectors.mT @ moments)
    return np.asarray((squares / eigenvalues + np.log(eigenvalues) - 1).sum(axis=1) - log_dets)


def _use_more_starts(moments: FloatArray, found: Maxima, chosen: IntArray) -> None:
    starts = np.array([list(starting_points(matrix)) for matrix in moments[chosen]])
    _keep_best(moments, found, np.repeat(chosen, starts.shape[1]), starts.reshape(-1, *moments.shape[1:]))
    _prove(moments, found, chosen)


def _keep_best(moments: FloatArray, found: Maxima, owners: IntArray, starts: FloatArray) -> None:
    """Climb from each start, and replace its owner's matrix by the best of any that are better."""
    matrices, outcomes = climb_stack(moments[owners], starts)
    divergences = outcomes[:, DIVERGENCE]
    lowest = np.nan_to_num(found.outcomes[:, DIVERGENCE], nan=np.inf)
    np.fmin.at(lowest, owners, divergences)
    # A climb that the kernel gave up on gets the general method, if it had come further than the rest.
    stuck = np.flatnonzero(np.isnan(divergences))
    reached = _divergences(matrices[stuck], moments[owners[stuck]], outcomes[stuck, LOG_DET])
    for index, value in sorted(zip(stuck.tolist(), reached.tolist(), strict=True), key=lambda pair: pair[1]):
        if value < lowest[owners[index]]:
            with contextlib.suppress(ConvergenceError):
                if summit := Landscape(moments[owners[index]]).climb(matrices[index]):
                    matrices[index], divergences[index] = summit.matrix, summit.divergence
                    outcomes[index, STEPS] += summit.steps
                    lowest[owners[index]] = min(lowest[owners[index]], summit.divergence)
    limits = lowest[owners] + _BETTER * (1 + lowest[owners])
    winners = np.flatnonzero((divergences <= limits) & ~(found.outcomes[owners, DIVERGENCE] <= limits))
    winners = winners[np.unique(owners[winners], return_index=True)[1]]
    found.matrices[owners[winners]], found.outcomes[owners[winners]] = matrices[winners], outcomes[winners]


def maximise_large(moments: Array) -> Maxima:
    """Search one p x p matrix, on its device."""
    found = _search_large(moments, more_starts=False)
    if found.proven[0]:
        return found
    # A climb follows the Cholesky factor, so the order of the variables could decide which maximum it reaches.
    order = canonical_order(to_numpy(moments))
    found = _search_large(_reordered(moments, order), more_starts=True)
    return Maxima(_reordered(found.matrices, np.argsort(order)), found.outcomes, found.proven)


def _reordered(matrix: Array, order: IntArray) -> Array:
    xp, positions = namespace_of(matrix), like(order, matrix)
    return xp.take(xp.take(matrix, positions, axis=0), positions, axis=1)


def _search_large(moments: Array, *, more_starts: bool) -> Maxima:
    landscape = Landscape(moments)
    outcome, best, proven = np.array([math.nan, landscape.log_det, 0]), None, False

    def starts() -> Iterator[Array | None]:
        yield None
        if more_starts:
            yield from (like(start, moments) for start in starting_points(to_numpy(moments)))

    last_iterate = moments
    for start in () if math.isnan(landscape.log_det) else starts():
        try:
            summit = landscape.climb(start)
        except ConvergenceError as error:
            last_iterate = error.last_iterate
            continue
        if summit is None or (best is not None and summit.divergence > best.divergence - 1e-9 * (1 + best.divergence)):
            continue
        best, outcome[DIVERGENCE], outcome[STEPS] = summit, summit.divergence, summit.steps
        proven = best.divergence < CONCAVE_WITHIN
        if not proven:
            smallest = float(landscape.xp.min(landscape.xp.linalg.eigvalsh(best.whitened)))
            proven = bool(proves_global(np.array(best.divergence), np.array(smallest)))
        if proven:
            break
    return Maxima(last_iterate if best is None else best.matrix, outcome[None], np.array([proven]))
