"""Climb the likelihood of many small problems at once, by Newton's method with the whole Hessian.

Everything here minimises the divergence D(R) = tr(R⁻¹S) - log det(R⁻¹S) - p. With K = R⁻¹ and
M = KSK, its gradient is K - M and its Hessian maps V to KVN + NVK, where N = M - K/2. Putting
N = K/2 gives Fisher's information, which stands in where the Hessian is not positive definite.
"""

import math

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.estimation.moments import COLLINEAR
from elliptope.runtime.jit import kernel, lean_helper
from elliptope.runtime.threads import run_tasks

LARGEST_DIM = 14
"""Above this, the Hessian's p⁶ flops cost more than the interpreter's overhead in `ascent`."""

DIVERGENCE, LOG_DET, STEPS = range(3)
"""The columns of a climb's outcome. The divergence is NaN where it failed, and log det S where S is singular."""

_MATRIX, _TRIAL, _FACTOR, _ROOT, _INVERSE, _PRECISION, _WHITENED, _SANDWICH, _PRODUCT = range(9)
_MOST_STEPS = 200  # Only a guard: a climb that crawls is handed to `ascent`.
_SUFFICIENT_GAIN = 0.2  # Armijo's share of the promised gain. Below 1/2, full Newton steps pass near a maximum.
_SHORTEST_STEP = 1e-12  # A shorter step gains less than rounding.
_WORST_CONDITION = 1e6  # The Hessian's condition number is the square of R's. Beyond this, only `ascent` is accurate.
_LAST_DECREMENT = 1e-14  # The error is about its root, and one more step squares that.
_EPSILON = float(np.finfo(np.float64).eps)


def climb_stack(moments: FloatArray, starts: FloatArray | None = None) -> tuple[FloatArray, FloatArray]:
    """Return a local maximum for each matrix of a (k, p, p) stack, and the (k, 3) outcomes."""
    count, dim = moments.shape[:2]
    pairs = dim * (dim - 1) // 2
    matrices = np.empty(moments.shape) if starts is None else np.array(starts, order="C")
    outcomes = np.empty((count, 3))
    per_task = max(4, 2**17 // dim**4)

    def climb(task: int) -> None:
        chosen = slice(task * per_task, (task + 1) * per_task)
        work, system = np.empty((9, dim, dim)), np.empty((1, max(pairs, dim) + 1, max(pairs, dim) + 1))
        _climb_each(moments[chosen], matrices[chosen], starts is None, outcomes[chosen], work, system)

    if count > per_task:
        run_tasks(climb, -(-count // per_task))
    else:
        climb(0)
    return matrices, outcomes


@kernel
def _climb_each(
    moments: FloatArray, matrices: FloatArray, fresh: bool, outcomes: FloatArray, work: FloatArray, system: FloatArray
) -> None:
    dim = moments.shape[1]
    for n in range(len(moments)):
        outcomes[n, DIVERGENCE] = outcomes[n, LOG_DET] = math.nan
        for i in range(dim):
            for j in range(dim):
                work[_ROOT, i, j], work[_MATRIX, i, j] = moments[n, i, j], matrices[n, i, j]
        if not _factor(work, _ROOT, dim, dim, COLLINEAR):
            continue
        outcomes[n, LOG_DET] = _log_det(work, _ROOT)
        if fresh:
            _first_guess(moments, n, work, system)
        outcomes[n, DIVERGENCE], outcomes[n, STEPS] = _climb(work, system, outcomes[n, LOG_DET])
        for i in range(dim):
            for j in range(dim):
                matrices[n, i, j] = work[_MATRIX, i, j]


@lean_helper
def _first_guess(moments: FloatArray, n: int, work: FloatArray, system: FloatArray) -> None:
    """S - SΛS with a unit diagonal if that is positive definite, and otherwise the sample correlation."""
    dim = work.shape[1]
    for i in range(dim):
        system[0, dim, i] = moments[n, i, i] - 1
        for j in range(i + 1):
            system[0, i, j] = moments[n, i, j] ** 2
    solved = _solve(system, dim) >= 0
    for attempt in range(2):
        for i in range(dim):
            work[_MATRIX, i, i] = work[_FACTOR, i, i] = 1.0
            for j in range(i):
                entry = moments[n, i, j]
                if attempt == 0:
                    for k in range(dim):
                        entry -= moments[n, i, k] * system[0, dim, k] * moments[n, j, k]
                else:
                    entry /= math.sqrt(moments[n, i, i] * moments[n, j, j])
                work[_MATRIX, i, j] = work[_MATRIX, j, i] = work[_FACTOR, i, j] = entry
        if solved and _factor(work, _FACTOR, dim, dim, 0.0):
            return


@lean_helper
def _climb(work: FloatArray, system: FloatArray, log_det: float) -> tuple[float, int]:
    """Move the matrix to a strict local maximum. Return its divergence, or NaN, and the number of steps."""
    dim = work.shape[1]
    pairs = dim * (dim - 1) // 2
    divergence, length, decrement, noise, last = math.inf, 0.0, 0.0, 0.0, False
    for steps in range(_MOST_STEPS):
        while True:  # Backtrack. The first pass, of length zero, evaluates the start.
            a = 0
            for i in range(dim):
                work[_TRIAL, i, i] = 1.0
                for j in range(i):
                    move = length * system[0, pairs, a] if steps else 0.0
                    work[_TRIAL, i, j] = work[_TRIAL, j, i] = work[_MATRIX, i, j] + move
                    a += 1
            value = _evaluate(work) - log_det
            if value <= divergence - _SUFFICIENT_GAIN * length * decrement + noise:
                break
            length *= 0.5
            if length < _SHORTEST_STEP:
                return math.nan, steps
        divergence = value
        for i in range(dim):
            for j in range(dim):
                work[_MATRIX, i, j] = work[_TRIAL, i, j]
        if last:
            return divergence, steps
        condition = _differentiate(work)
        noise = 8 * _EPSILON * condition * (1 + divergence)
        newton, decrement = True, math.nan
        for attempt in range(2):
            newton = attempt == 0
            _write_system(work, system, newton)
            decrement = _solve(system, pairs)
            if decrement >= 0:
                break
        if condition > _WORST_CONDITION or not decrement >= 0:
            break
        length, last = 1.0, decrement < max(_LAST_DECREMENT, noise**2)
        if last and not newton:
            break  # A saddle, or a maximum too flat to tell from one.
    return math.nan, steps


@lean_helper
def _evaluate(work: FloatArray) -> float:
    """Return the trial matrix's D + log det S, or NaN. Leave its L⁻¹, and L⁻¹ times the factor of S."""
    dim = work.shape[1]
    for i in range(dim):
        for j in range(i + 1):
            work[_FACTOR, i, j] = work[_TRIAL, i, j]
    if not _factor(work, _FACTOR, dim, dim, 0.0):
        return math.nan
    trace = 0.0
    for i in range(dim):
        scale = 1 / work[_FACTOR, i, i]
        for j in range(i + 1):
            inverse, whitened = 1.0 if i == j else 0.0, work[_ROOT, i, j]
            for k in range(j, i):
                inverse -= work[_FACTOR, i, k] * work[_INVERSE, k, j]
                whitened -= work[_FACTOR, i, k] * work[_WHITENED, k, j]
            work[_INVERSE, i, j], work[_WHITENED, i, j] = scale * inverse, scale * whitened
            trace += (scale * whitened) ** 2
    return float(trace + _log_det(work, _FACTOR) - dim)


@lean_helper
def _differentiate(work: FloatArray) -> float:
    """Compute K and M from what `_evaluate` left, and return the trace of K."""
    dim = work.shape[1]
    for i in range(dim):
        for j in range(dim):
            precision = product = 0.0
            for k in range(max(i, j), dim):
                precision += work[_INVERSE, k, i] * work[_INVERSE, k, j]
                product += work[_INVERSE, k, i] * work[_WHITENED, k, j]
            work[_PRECISION, i, j], work[_PRODUCT, i, j] = precision, product
    trace = 0.0
    for i in range(dim):
        trace += work[_PRECISION, i, i]
        for j in range(i + 1):
            total = 0.0
            for k in range(dim):
                total += work[_PRODUCT, i, k] * work[_PRODUCT, j, k]
            work[_SANDWICH, i, j] = work[_SANDWICH, j, i] = total
    return trace


@lean_helper
def _write_system(work: FloatArray, system: FloatArray, newton: bool) -> None:
    """Write half the Hessian, or half the information, with half the descent direction as a last row."""
    dim = work.shape[1]
    for i in range(dim):
        for j in range(dim):
            half = work[_PRECISION, i, j] / 2
            work[_PRODUCT, i, j] = work[_SANDWICH, i, j] - half if newton else half
    a = 0
    for i in range(dim):
        for j in range(i):
            system[0, dim * (dim - 1) // 2, a] = work[_SANDWICH, i, j] - work[_PRECISION, i, j]
            b = 0
            for k in range(i + 1):
                for m in range(k):
                    system[0, a, b] = (
                        work[_PRECISION, i, k] * work[_PRODUCT, j, m]
                        + work[_PRECISION, j, k] * work[_PRODUCT, i, m]
                        + work[_PRODUCT, i, k] * work[_PRECISION, j, m]
                        + work[_PRODUCT, j, k] * work[_PRECISION, i, m]
                    )
                    b += 1
            a += 1


@lean_helper
def _solve(system: FloatArray, size: int) -> float:
    """Replace the row b under a positive definite A by A⁻¹b. Return b'A⁻¹b, or NaN for any other A."""
    if not _factor(system, 0, size, size + 1, 0.0):
        return math.nan
    form = 0.0
    for i in range(size):
        form += system[0, size, i] ** 2
    for i in range(size - 1, -1, -1):
        system[0, size, i] = entry = system[0, size, i] / system[0, i, i]
        for j in range(i):
            system[0, size, j] -= entry * system[0, i, j]
    return form


@lean_helper
def _factor(planes: FloatArray, plane: int, size: int, rows: int, least: float) -> bool:
    """Cholesky in place, unless a pivot keeps at most the share `least` of its entry. Extra rows b become L⁻¹b."""
    for j in range(size):
        scale = 0.0
        for i in range(j, rows):
            rest = planes[plane, i, j]
            for k in range(j):
                rest -= planes[plane, i, k] * planes[plane, j, k]
            if i == j:
                if not rest > least * abs(planes[plane, j, j]):
                    return False
                scale = 1 / math.sqrt(rest)
            planes[plane, i, j] = rest * scale
    return True


@lean_helper
def _log_det(work: FloatArray, plane: int) -> float:
    total, product = 0.0, 1.0
    for i in range(work.shape[1]):
        product *= work[plane, i, i]
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return 2 * (total + math.log(product))
