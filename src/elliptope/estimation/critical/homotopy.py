"""Solve the likelihood equations completely, by carrying a stored solution set to the given moments."""

import functools
import math
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.estimation.critical.tracker import ComplexArray, pack, packing, track
from elliptope.runtime.jit import kernel

SOLUTION_COUNTS = {2: 3, 3: 15, 4: 109, 5: 1077, 6: 13695}
"""The number of complex solutions for generic moments (Améndola and Zwiernik 2021)."""

_REGULAR = 1e-6
"""An end with a larger relative error does not count: it may be a multiple root, or on its way to infinity."""
_SEPARATION = 100.0
"""Two ends are distinct when they differ by this many times their errors."""
_BENDS = (0.0, 0.02, -0.02, 0.1)
_DETOURS = 3


@dataclass(frozen=True)
class SolutionSets:
    """The ends of the paths to k matrices of moments, packed."""

    ends: ComplexArray
    """Shape (k, paths, unknowns)."""
    errors: FloatArray
    counted: BoolArray
    """Marks one end for each regular solution."""

    @property
    def complete(self) -> BoolArray:
        """No moments have more regular solutions than generic ones, and those with as many have no others."""
        return np.asarray(self.counted.all(axis=1))

    @property
    def real(self) -> BoolArray:
        """Marks the counted ends that are not distinct from their conjugates."""
        margins = _SEPARATION * self.errors[..., None] * (1 + np.abs(self.ends.real))
        return np.asarray(self.counted & (np.abs(self.ends.imag) <= margins).all(axis=-1))


def solve(moments: FloatArray, workers: int | None = None) -> SolutionSets:
    """Solve R + RΛR = S for each S of a (k, p, p) stack, with p from 2 to 6."""
    origin, starts = start_system(moments.shape[-1])
    targets = pack(moments)
    ends, errors = track(starts, origin, targets, workers=workers)
    counted = representatives(ends, errors) == np.arange(len(starts))
    for index in np.flatnonzero(~counted.all(axis=1)):
        counted[index] = _mend(starts, origin, targets[index : index + 1], ends[index], errors[index], workers)
    return SolutionSets(ends, errors, counted)


def _mend(
    starts: ComplexArray,
    origin: ComplexArray,
    target: ComplexArray,
    ends: ComplexArray,
    errors: FloatArray,
    workers: int | None,
) -> BoolArray:
    """Look for the missing solutions, write them over ends that do not count, and mark those that do."""
    paths = np.arange(len(starts))
    same = representatives(ends, errors)
    # Of two paths that met, either may have jumped.
    suspect = (same != paths) | np.isin(paths, same[same != paths])

    # First the same line with more care, then slight bends, which clear a pole but mostly keep the ends.
    bends = [origin + complex(0.5, bend) * (target[0] - origin) for bend in _BENDS]
    # Another route permutes the ends, so every path has to take it.
    rng = np.random.default_rng(0)
    detours = [random_moments(math.isqrt(2 * len(origin)), rng) for _ in range(_DETOURS)]
    counted: BoolArray = same == paths
    for chosen, waypoints, care in [(starts[suspect], bends, 5.0), (starts, detours, 1.5)]:
        for waypoint in waypoints:
            [halfway], _ = track(chosen, origin, waypoint[None], care, workers)
            before, counted = counted.sum(), _merge(ends, errors, *track(halfway, waypoint, target, care, workers))
            if counted.all():
                return counted
            if counted.sum() == before < 0.99 * len(starts) - 2:
                break  # Two routes agree on a large shortfall, so these moments are special.
    return counted


def _merge(ends: ComplexArray, errors: FloatArray, more_ends: ComplexArray, more_errors: FloatArray) -> BoolArray:
    all_ends, all_errors = np.concatenate([ends, more_ends[0]]), np.concatenate([errors, more_errors[0]])
    counted: BoolArray = representatives(all_ends, all_errors) == np.arange(len(all_ends))
    counted, new = counted[: len(ends)], len(ends) + np.flatnonzero(counted[len(ends) :])
    free = np.flatnonzero(~counted)
    if len(new) <= len(free):  # More would be impossible, and so a sign that some are not what they seem.
        free = free[: len(new)]
        ends[free], errors[free], counted[free] = all_ends[new], all_errors[new], True
    return counted


def representatives(ends: ComplexArray, errors: FloatArray) -> IntArray:
    """For each end in a set, or a stack of sets, return the first end that equals it, or -1 if it is not regular."""
    same = np.empty(errors.shape, np.int64)
    paths = errors.shape[-1]
    _match(ends.reshape(-1, *ends.shape[-2:]), errors.reshape(-1, paths), same.reshape(-1, paths))
    return same


@kernel
def _match(ends: ComplexArray, errors: FloatArray, same: IntArray) -> None:
    sets, paths, size = ends.shape
    for n in range(sets):
        for i in range(paths):
            same[n, i] = i if errors[n, i] <= _REGULAR else -1
            for j in range(same[n, i]):
                if same[n, j] < 0:
                    continue
                margin, a = _SEPARATION * (errors[n, i] + errors[n, j]), 0
                while a < size:
                    end, gap = ends[n, i, a], ends[n, i, a] - ends[n, j, a]
                    if abs(gap.real) + abs(gap.imag) > margin * (1 + abs(end.real) + abs(end.imag)):
                        break
                    a += 1
                if a == size:
                    same[n, i] = j
                    break


def random_moments(dim: int, rng: np.random.Generator) -> ComplexArray:
    """Return packed complex moments, generic but near enough to real ones to keep paths short."""
    return pack(np.eye(dim)) + 0.25 * rng.standard_normal((dim * (dim + 1) // 2, 2)).view(np.complex128)[:, 0]


def correlations(ends: NDArray[Any]) -> NDArray[Any]:
    """Unpack the matrices R of real or complex solutions."""
    dim = math.isqrt(2 * ends.shape[-1])
    return np.where(np.eye(dim, dtype=bool), 1, ends[..., packing(dim)])


@functools.cache
def start_system(dim: int) -> tuple[ComplexArray, ComplexArray]:
    """Return generic moments and all their solutions, as made by scripts/make_start_solutions.py."""
    with (resources.files(__package__) / "start_solutions.npz").open("rb") as file, np.load(file) as stored:
        origin, upper = stored[f"moments{dim}"], stored[f"solutions{dim}"]
    # To halve the file twice, it holds R alone, in single precision. The diagonal equations give Λ.
    starts = np.concatenate([np.zeros((len(upper), dim), np.complex128), upper], axis=1)
    starts[:, :dim] = np.linalg.solve(correlations(starts) ** 2, origin[:dim] - 1)
    return origin, starts
