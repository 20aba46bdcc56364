"""Follow solutions of R + RΛR = S while S moves along a straight line in complex space.

A symmetric matrix is packed into a vector: its diagonal, then its upper triangle in row order. A
solution is packed alike, with Λ in the place of R's unit diagonal. The line is
S(t) = target + t (origin - target), with t falling from 1 to 0, where floats are densest.
"""

import functools
import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elliptope.core.types import FloatArray, IntArray
from elliptope.estimation.critical.lanes import (
    LANES,
    constant,
    get,
    inverse,
    lane_arrays,
    product_error,
    put,
    square_modulus,
)
from elliptope.runtime.jit import kernel, lean_helper
from elliptope.runtime.progress import progress
from elliptope.runtime.threads import run_tasks

ComplexArray: TypeAlias = NDArray[np.complex128]

# The rows of `vectors`, which hold packed matrices.
_POINT, _TANGENT, _TRIAL, _SLOPES, _TARGET, _DIRECTION = range(6)
# The entries of `scalars`. Sizes are squared, and relative to the point.
_TIME, _STEP, _FIRST_CORRECTION, _SECOND_CORRECTION, _SPEED = range(5)

_FIRST_STEP = 0.05
_MOST_STEPS = 200
_POLISHES = 3
_EPSILON = float(np.finfo(np.float64).eps)


@functools.cache
def packing(dim: int) -> IntArray:
    """Return the p x p positions of a symmetric matrix's entries in its packed vector."""
    places = np.diag(np.arange(dim))
    rows, columns = np.triu_indices(dim, 1)
    places[rows, columns] = places[columns, rows] = dim + np.arange(len(rows))
    return places


def pack(matrices: NDArray[np.inexact]) -> ComplexArray:
    """Pack a symmetric matrix, or a stack of them."""
    dim = matrices.shape[-1]
    packed = np.empty((*matrices.shape[:-2], dim * (dim + 1) // 2), np.complex128)
    packed[..., packing(dim)] = matrices
    return packed


def track(
    starts: ComplexArray, origin: ComplexArray, targets: ComplexArray, care: float = 1.0, workers: int | None = None
) -> tuple[ComplexArray, FloatArray]:
    """Carry the solutions `starts` for the moments `origin` to each of the `targets`.

    Returns the ends, of shape (targets, starts, unknowns), and an estimate of their relative errors.
    That is infinite for a path that stopped short. A `care` above 1 takes shorter steps, and
    is for ill-conditioned paths: it pivots, and computes residuals in extended precision.
    """
    size = len(origin)
    dim, paths = math.isqrt(2 * size), len(targets) * len(starts)
    ends, errors = np.empty((paths, size), np.complex128), np.empty(paths)
    per_task = max(8 * LANES, 2**19 // size**3)

    def follow(task: int) -> None:
        first, last = task * per_task, min((task + 1) * per_task, paths)
        vectors, scalars, system, products = lane_arrays((6, size), (1, 5), (size, size + 2), (2 * dim, dim))
        lanes = np.full((2, LANES), -1)
        _follow(
            starts,
            origin,
            targets,
            first,
            last,
            care,
            packing(dim),
            vectors,
            scalars,
            system,
            products,
            lanes,
            ends,
            errors,
        )
        advance(last - first)

    with progress("Following paths", paths) as advance:
        run_tasks(follow, -(-paths // per_task), workers)
    return ends.reshape(len(targets), len(starts), size), errors.reshape(len(targets), len(starts))


@kernel
def _follow(
    starts: ComplexArray,
    origin: ComplexArray,
    targets: ComplexArray,
    waiting: int,
    last: int,
    care: float,
    places: IntArray,
    vectors: FloatArray,
    scalars: FloatArray,
    system: FloatArray,
    products: FloatArray,
    lanes: IntArray,
    ends: ComplexArray,
    errors: FloatArray,
) -> None:
    """Follow the paths from `waiting` to `last`. `lanes` holds each lane's path, or -1, and its count of steps."""
    size, busy = len(origin), 0
    while busy or waiting < last:
        for lane in range(LANES):
            if lanes[0, lane] < 0 and waiting < last:
                for a in range(size):
                    target = targets[waiting // len(starts), a]
                    _set(vectors, _POINT, a, lane, starts[waiting % len(starts), a])
                    _set(vectors, _TANGENT, a, lane, 0j)
                    _set(vectors, _TARGET, a, lane, target)
                    _set(vectors, _DIRECTION, a, lane, origin[a] - target)
                # A step of length zero finds the first tangent.
                scalars[0, _TIME, 0, lane], scalars[0, _STEP, 0, lane] = 1.0, 0.0
                lanes[0, lane], lanes[1, lane] = waiting, 0
                waiting, busy = waiting + 1, busy + 1
        _try_step(places, vectors, scalars, system, products, care > 1)
        for lane in range(LANES):
            path = lanes[0, lane]
            if path >= 0:
                error = _judge_step(vectors, scalars, system, lanes, lane, care)
                if error >= 0:
                    for a in range(size):
                        ends[path, a] = complex(vectors[_POINT, a, 0, lane], vectors[_POINT, a, 1, lane])
                    errors[path], lanes[0, lane], busy = error, -1, busy - 1


@lean_helper
def _set(vectors: FloatArray, row: int, column: int, lane: int, value: complex) -> None:
    vectors[row, column, 0, lane], vectors[row, column, 1, lane] = value.real, value.imag


@lean_helper
def _judge_step(
    vectors: FloatArray, scalars: FloatArray, system: FloatArray, lanes: IntArray, lane: int, care: float
) -> float:
    """Accept or reject a lane's step and choose its next. Return its final error, or -1 if it goes on."""
    size = len(system)
    time, step = scalars[0, _TIME, 0, lane], scalars[0, _STEP, 0, lane]
    first, second = (
        math.sqrt(scalars[0, _FIRST_CORRECTION, 0, lane]),
        math.sqrt(scalars[0, _SECOND_CORRECTION, 0, lane]),
    )
    # Newton's method contracts fast only well inside one path's basin. Both terms grow as step⁵.
    strain = care * (10 * first + 10 * second / (first + 1e-7))
    accepted = strain < 1 or (step == 0 and second < first)
    if accepted:
        scalars[0, _TIME, 0, lane] = time - step
        for a in range(size):
            for part in range(2):
                vectors[_POINT, a, part, lane] = vectors[_TRIAL, a, part, lane]
                vectors[_TANGENT, a, part, lane] = system[a, size + 1, part, lane]
    lanes[1, lane] += 1
    if time == 0:
        if accepted and second > 1e-13 and lanes[1, lane] < _POLISHES:
            return -1.0
        # What Newton's method still changes, and what rounding S would.
        error = second + _EPSILON * (1 + math.sqrt(scalars[0, _SPEED, 0, lane]))
        return error if error < 1 else math.inf
    if accepted:
        time -= step
        step = _FIRST_STEP if step == 0 else step * min(3.0, (0.15 / strain) ** 0.2)
    else:
        step *= 0.4
    scalars[0, _STEP, 0, lane] = min(step, time)
    if time == 0:
        lanes[1, lane] = 0
    elif lanes[1, lane] > _MOST_STEPS * care or step < 1e-16:
        return math.inf
    return -1.0


@lean_helper
def _try_step(
    places: IntArray, vectors: FloatArray, scalars: FloatArray, system: FloatArray, products: FloatArray, precise: bool
) -> None:
    """Predict by the classical Runge-Kutta rule (stages 0 to 2), and correct twice by Newton's (3 and 4)."""
    size, step = len(system), get(scalars, 0, _STEP)
    time = get(scalars, 0, _TIME) - step  # The Jacobian is free of t, so only the corrections use it.
    for a in range(size):
        put(vectors, _SLOPES, a, get(vectors, _TANGENT, a))
        put(vectors, _TRIAL, a, get(vectors, _POINT, a) - 0.5 * step * get(vectors, _TANGENT, a))
    for stage in range(5):
        _linearise(places, vectors, time, system, products)
        if precise and stage >= 3:
            _refine_residual(places, vectors, time, system, products)
        _solve(system, precise)
        if stage < 3:
            for a in range(size):
                slope = get(system, a, size + 1)
                slopes = get(vectors, _SLOPES, a) + (2.0 if stage < 2 else 1.0) * slope
                put(vectors, _SLOPES, a, slopes)
                move = (0.5 * (stage + 1)) * slope if stage < 2 else (1 / 6) * slopes
                put(vectors, _TRIAL, a, get(vectors, _POINT, a) - step * move)
        else:
            correction = speed = constant(0.0)
            for a in range(size):
                trial = get(vectors, _TRIAL, a)
                weight = inverse(constant(1.0) + square_modulus(trial))
                correction = correction + weight * square_modulus(get(system, a, size))
                speed = speed + weight * square_modulus(get(system, a, size + 1))
                put(vectors, _TRIAL, a, trial + get(system, a, size))
            put(scalars, 0, _FIRST_CORRECTION + stage - 3, correction)
            put(scalars, 0, _SPEED, speed)


@lean_helper
def _linearise(places: IntArray, vectors: FloatArray, time: complex, system: FloatArray, products: FloatArray) -> None:
    """Write the Jacobian at the trial point, then two right-hand sides: S(t) - R - RΛR, and dS/dt."""
    dim, size, one = len(places), len(system), constant(1.0)
    for i in range(dim):  # R, above RΛ.
        for k in range(dim):
            entry = one if i == k else get(vectors, _TRIAL, places[i, k])
            put(products, i, k, entry)
            put(products, dim + i, k, entry * get(vectors, _TRIAL, k))
    for i in range(dim):
        for j in range(i, dim):
            row = places[i, j]
            for column in range(dim, size):
                put(system, row, column, constant(1.0 if column == row else 0.0))
            direction = get(vectors, _DIRECTION, row)
            residual = get(vectors, _TARGET, row) + time * direction - get(products, i, j)
            for k in range(dim):
                residual = residual - get(products, dim + i, k) * get(products, j, k)
                put(system, row, k, get(products, i, k) * get(products, j, k))
                if k != i:
                    put(system, row, places[i, k], get(system, row, places[i, k]) + get(products, dim + j, k))
                if k != j:
                    put(system, row, places[j, k], get(system, row, places[j, k]) + get(products, dim + i, k))
            put(system, row, size, residual)
            put(system, row, size + 1, direction)


@lean_helper
def _refine_residual(
    places: IntArray, vectors: FloatArray, time: complex, system: FloatArray, products: FloatArray
) -> None:
    """Write the residual again, as if in twice the precision. At a large solution, the terms of RΛR nearly cancel."""
    dim = len(places)
    for i in range(dim):
        for j in range(i, dim):
            row, lost = places[i, j], constant(0.0)
            total, lost = _subtract(get(vectors, _TARGET, row), get(products, i, j), lost)
            for k in range(dim):
                left, right = get(products, dim + i, k), get(products, j, k)
                term = left * right
                total, lost = _subtract(total, term, lost - product_error(left, right, term))
                lost = lost - right * product_error(get(products, i, k), get(vectors, _TRIAL, k), left)
            put(system, row, len(system), (total + time * get(vectors, _DIRECTION, row)) + lost)


@lean_helper
def _subtract(first: complex, second: complex, lost: complex) -> tuple[complex, complex]:
    """Return the rounded difference, and add its rounding error to `lost` (Knuth's two-sum)."""
    difference = first - second
    back = difference - first
    return difference, lost + ((first - (difference - back)) - (second + back))


@lean_helper
def _solve(system: FloatArray, pivoting: bool) -> None:
    """Replace the two right-hand sides by their solutions, by Crout's elimination."""
    size = len(system)
    for k in range(size):
        for i in range(k, size):
            rest = get(system, i, k)
            for m in range(k):
                rest = rest - get(system, i, m) * get(system, m, k)
            put(system, i, k, rest)
        if pivoting:
            _pivot(system, k)
        scale = inverse(get(system, k, k))
        for j in range(k + 1, size + 2):
            rest = get(system, k, j)
            for m in range(k):
                rest = rest - get(system, k, m) * get(system, m, j)
            put(system, k, j, scale * rest)
    for k in range(size - 2, -1, -1):
        for j in range(size, size + 2):
            rest = get(system, k, j)
            for m in range(size - 1, k, -1):
                rest = rest - get(system, k, m) * get(system, m, j)
            put(system, k, j, rest)


@lean_helper
def _pivot(system: FloatArray, k: int) -> None:
    """Bring the largest entry of column k to the diagonal. This goes lane by lane, and generic paths rarely need it."""
    for lane in range(LANES):
        best, largest = k, 0.0
        for i in range(k, len(system)):
            size = abs(system[i, k, 0, lane]) + abs(system[i, k, 1, lane])
            if size > largest:
                best, largest = i, size
        for j in range(system.shape[1] if best != k else 0):
            for part in range(2):
                above = system[k, j, part, lane]
                system[k, j, part, lane], system[best, j, part, lane] = system[best, j, part, lane], above
