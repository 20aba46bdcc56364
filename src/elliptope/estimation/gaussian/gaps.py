"""Maximum likelihood from every row of a table with gaps, by accelerated EM. It also serves Student's t.

With K = Σ⁻¹, the missing part m of a centred row x, filled with zeros, has the conditional covariance
(Kₘₘ)⁻¹ and mean -(Kₘₘ)⁻¹(Kx)ₘ. So a step inverts Σ once, and one small block for each pattern of gaps.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from elliptope.core.linalg.arrays import cholesky, log_det, symmetric_part, triangular_inverse
from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.estimation.moments import COLLINEAR
from elliptope.runtime.jit import kernel, lean_helper
from elliptope.runtime.progress import progress
from elliptope.runtime.threads import stop_if_cancelled

_TOLERANCE = 1e-8
"""Of a step in whitened coordinates. Even where EM is a thousand times slower than usual, the error is 1e-5."""
_MEMORY = 20
"""The steps that Anderson's method combines. Staggered gaps have many slow directions, and fewer cost more steps."""
_MOST_STEPS = 600
"""Fits that exist take tens of steps, and seldom over 200. One that takes this many is sliding toward a singular Σ."""
_FRESH_EVERY = 64  # Patterns. An inverse is then built from nothing, so that rounding does not pile up.
_LONG_PATTERN = 4  # Times p + 1, the rows from which shortening a pattern pays for itself.
_ROUNDING = 1e-14  # Times the trace of K, the noise in a step.
_MOST_NOISE = 1e-6  # A slide toward a singular Σ keeps taking longer steps than this, however noisy they are.


@dataclass(frozen=True, eq=False)
class Expectation:
    """What the rows are expected to hold under a mean and a covariance."""

    mean: FloatArray
    covariance: FloatArray
    whitener: FloatArray
    """The inverse of the covariance's lower factor."""
    loglik: float
    shift: FloatArray
    """The expected mean of the centred rows."""
    moments: FloatArray
    """The expected second moments of the centred rows."""
    squares: FloatArray
    """The squared Mahalanobis length of what each row holds."""


class Patterns:
    """The rows of a table, grouped by the entries that they lack."""

    def __init__(self, rows: FloatArray) -> None:
        gaps = np.isnan(rows)
        keys = np.ascontiguousarray(np.packbits(gaps, axis=1))
        keys = keys.view(f"V{keys.shape[1]}")[:, 0]
        # Patterns keep the order in which they first appear, in which a time series' neighbours are alike.
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(firsts[kinds], kind="stable")
        kinds = kinds[order]
        self.starts = np.flatnonzero(np.concatenate([[True], kinds[1:] != kinds[:-1], [True]]))
        """Where each pattern starts, and where the last one ends."""
        self.counts = np.diff(self.starts)
        self.gaps: BoolArray = np.ascontiguousarray(gaps[order[self.starts[:-1]]])
        """For each pattern."""
        self.observed = np.repeat((~self.gaps).astype(np.float64), self.counts, axis=0)
        self.rows = np.where(self.observed, rows[order], 0.0)
        """In the order of the patterns, with zeros in the gaps."""
        self.n, self._sizes, self._ones = len(rows), (~self.gaps).sum(axis=1), np.ones(len(rows))

    @cached_property
    def compressed(self) -> "Patterns":
        """These patterns with a long one's rows replaced by p + 1 that have the same sums and sums of products.

        That is all that a Gaussian E-step needs. The rows are the triangular factor of [1, x].
        """
        if not (long := self.counts > _LONG_PATTERN * (self.gaps.shape[1] + 1)).any():
            return self
        parts = np.split(np.column_stack([self._ones, self.rows]), self.starts[1:-1])
        for index in np.flatnonzero(long):
            parts[index] = np.asarray(np.linalg.qr(parts[index], mode="r"))
        short, rows, lengths = copy.copy(self), np.vstack(parts), [len(part) for part in parts]
        short.starts, short._ones = np.cumsum([0, *lengths]), rows[:, 0].copy()
        seen = np.repeat(~self.gaps, lengths, axis=0)
        short.rows, short.observed = rows[:, 1:] * seen, rows[:, :1] * seen
        return short

    def overlap(self) -> IntArray:
        """Return the number of rows that hold each pair."""
        observed = (~self.gaps).astype(np.float64)
        return np.asarray(np.rint((observed.T * self.counts) @ observed), np.int64)

    def expect(self, mean: FloatArray, covariance: FloatArray, df: float = math.inf) -> Expectation | None:
        """Take the E-step, or return None if the covariance is singular."""
        factor = cholesky(np, covariance)
        if factor is None or not (factor.diagonal() ** 2 > COLLINEAR * covariance.diagonal()).all():
            return None
        whitener = triangular_inverse(np, factor)
        precision, n = whitener.T @ whitener, self.n
        filled, spread, squares = self.observed * -mean, np.zeros(covariance.shape), np.empty(len(self.rows))
        filled += self.rows
        log_dets = n * log_det(np, factor)
        log_dets += _fill_gaps(
            filled, filled @ precision, precision, self.gaps, self.starts, self.counts, spread, squares
        )
        if math.isinf(df):
            twice_loss = squares.sum() + self._sizes @ self.counts * math.log(2 * math.pi)
            total, shift = n, self._ones @ filled
        else:
            sizes = np.repeat(df + self._sizes, self.counts)
            constants = self._sizes * math.log(df * math.pi) - 2 * (gammaln((df + self._sizes) / 2) - gammaln(df / 2))
            twice_loss = sizes @ np.log1p(squares / df) + constants @ self.counts
            weights = sizes / (df + squares)
            # Dividing by the weights' sum, which tends to n, is much faster (Kent, Tyler and Vardi, 1994).
            total, shift = weights.sum(), weights @ filled
            filled *= np.sqrt(weights)[:, None]
        moments = symmetric_part(filled.T @ filled + spread) / total
        return Expectation(mean, covariance, whitener, -(log_dets + twice_loss) / 2, shift / total, moments, squares)


def maximise(
    patterns: Patterns,
    mean: FloatArray,
    covariance: FloatArray,
    *,
    known_mean: bool = False,
    constrain: Callable[[FloatArray], FloatArray] | None = None,
    prior: float = 0.0,
    df: float = math.inf,
    tolerance: float = _TOLERANCE,
) -> tuple[Expectation | None, int]:
    """Climb from this start. Return the maximum, or None if the climb leads to a singular Σ, and the steps.

    `constrain` gives the best covariance for complete rows with given moments. `prior` adds that many
    rows of independent variables, with the variances of the start.
    """
    n, dim, variances = patterns.n, len(mean), covariance.diagonal()

    def objective(point: Expectation) -> float:
        whitener = point.whitener
        return point.loglik + prior * float(
            np.log(whitener.diagonal()).sum() - np.vdot(whitener * variances, whitener) / 2
        )

    point, history = patterns.expect(mean, covariance, df), _Anderson(dim + dim**2)
    with progress("Fitting", None) as advance:
        for steps in range(1, _MOST_STEPS):
            if point is None:
                break
            advance(1)
            stop_if_cancelled()
            shift = 0 * point.shift if known_mean else point.shift
            mean, covariance = point.mean + shift, point.moments - shift * shift[:, None]
            if prior:
                covariance = (n * covariance + prior * np.diag(variances)) / (n + prior)
            if constrain is not None:
                covariance = constrain(covariance)
            whitener = point.whitener
            change = np.append(whitener @ shift, whitener @ (covariance - point.covariance) @ whitener.T)
            noise = _ROUNDING * float(np.vdot(whitener * variances, whitener))
            if np.abs(change).max() < max(tolerance, min(noise, _MOST_NOISE)):
                return point, steps
            trial = None
            if (guess := history.extrapolate(np.append(mean, covariance), change)) is not None:
                trial = patterns.expect(guess[:dim], symmetric_part(guess[dim:].reshape(dim, dim)), df)
                if trial is None or objective(trial) < objective(point) - n * noise:
                    trial = None
                    history.forget()
            point = trial or patterns.expect(mean, covariance, df)
    return None, steps


class _Anderson:
    """Combine the last steps of an iteration so that their changes cancel best (Anderson, 1965)."""

    def __init__(self, size: int) -> None:
        self._points, self._changes = np.empty((2, _MEMORY, size))
        self._gram, self._count = np.empty((_MEMORY, _MEMORY)), 0

    def forget(self) -> None:
        self._count = 0

    def extrapolate(self, point: FloatArray, change: FloatArray) -> FloatArray | None:
        slot, self._count = self._count % _MEMORY, self._count + 1
        used = min(self._count, _MEMORY)
        self._points[slot], self._changes[slot] = point, change
        self._gram[slot, :used] = self._gram[:used, slot] = self._changes[:used] @ change
        if used == 1:
            return None
        scales = self._gram.diagonal()[:used] ** -0.5
        cosines = self._gram[:used, :used] * scales * scales[:, None]
        weights = scales * np.linalg.solve(cosines + math.sqrt(_ROUNDING) * np.eye(used), scales)
        return np.asarray(weights / weights.sum() @ self._points[:used])


@kernel
def _fill_gaps(
    rows: FloatArray,
    images: FloatArray,
    precision: FloatArray,
    gaps: BoolArray,
    starts: IntArray,
    counts: IntArray,
    spread: FloatArray,
    squares: FloatArray,
) -> float:
    """Fill in the conditional means, sum the conditional covariances, and write the squared Mahalanobis lengths.

    `images` is rows @ K. Returns the sum over the rows of log det Kₘₘ.
    """
    dim = len(precision)
    places, block, pulls, log_dets = np.empty(dim, np.int64), np.empty((dim, dim)), np.empty(dim), 0.0
    size, log_det = 0, 0.0
    for pattern in range(len(gaps)):
        size, log_det = next_block(precision, gaps, pattern, places, block, pulls, size, log_det)
        count = counts[pattern]
        log_dets += count * log_det
        for a in range(size):
            for b in range(size):
                spread[places[a], places[b]] += count * block[a, b]
        for row in range(starts[pattern], starts[pattern + 1]):
            for a in range(size):
                pulls[a] = 0.0
            for b in range(size):
                image = images[row, places[b]]
                for a in range(size):
                    pulls[a] -= block[b, a] * image
            for a in range(size):
                rows[row, places[a]] = pulls[a]
            square = 0.0
            for a in range(dim):
                square += rows[row, a] * images[row, a]
            squares[row] = max(square, 0.0)
    return log_dets


@lean_helper
def next_block(
    precision: FloatArray,
    gaps: BoolArray,
    pattern: int,
    places: IntArray,
    block: FloatArray,
    work: FloatArray,
    size: int,
    log_det: float,
) -> tuple[int, float]:
    """Turn the last pattern's gaps `places`, their (Kₘₘ)⁻¹, number and log det Kₘₘ into this pattern's.

    Staggered gaps differ by a variable or two from one pattern to the next, and each of those costs only m².
    """
    kept = 0
    for a in range(size):
        kept += gaps[pattern, places[a]]
    fresh = 4 * kept < 3 * size or pattern % _FRESH_EVERY == 0
    if fresh:
        size, log_det = 0, 0.0
    for k in range(size - 1, -1, -1):
        if not gaps[pattern, places[k]]:
            for a in range(size):
                work[a] = block[k, a]
            log_det += math.log(work[k])
            _add_outer(block, work, size, -1 / work[k])
            size -= 1
            places[k] = places[size]
            for a in range(size):
                block[k, a] = block[a, k] = block[size, size if a == k else a]
    for column in range(len(precision)):
        if gaps[pattern, column] and (fresh or not gaps[pattern - 1, column]):
            pivot = precision[column, column]
            for a in range(size):
                work[a] = 0.0
            for a in range(size):
                entry = precision[column, places[a]]
                for b in range(size):
                    work[b] += entry * block[a, b]
            for a in range(size):
                pivot -= work[a] * precision[column, places[a]]
                block[size, a] = block[a, size] = 0.0
            places[size], block[size, size], work[size] = column, 0.0, -1.0
            size, log_det = size + 1, log_det + math.log(pivot)
            _add_outer(block, work, size, 1 / pivot)
    return size, log_det


@lean_helper
def _add_outer(block: FloatArray, vector: FloatArray, size: int, weight: float) -> None:
    for a in range(size):
        entry = weight * vector[a]
        for b in range(size):
            block[a, b] += entry * vector[b]
