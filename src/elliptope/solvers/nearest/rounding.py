"""Round a solution to a number of decimals, and keep it valid.

Rounding moves the zero eigenvalues of an optimum both ways. So we solve again further from the
boundary until that can be rounded to a valid matrix, and then win distance back one last digit at a time.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from elliptope.core.errors import ConvergenceError, InfeasibleError, InputError
from elliptope.core.matrices import first_entry
from elliptope.core.types import FloatArray
from elliptope.runtime.progress import progress
from elliptope.solvers.nearest.confidence import solve_weighted
from elliptope.solvers.nearest.feedback import round_with_feedback
from elliptope.solvers.nearest.last_digits import Grid
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.infeasibility import solved
from elliptope.solvers.projection.outcome import Effort, Outcome
from elliptope.solvers.projection.plan import DEFAULT_FLOOR
from elliptope.solvers.projection.presolve import solve_reduced
from elliptope.solvers.projection.problem import Problem
from elliptope.solvers.projection.solve import solve

_FIRST_SHARE, _LEAST_GROWTH, _IMPATIENCE = 0.55, 1.1, 1.25
"""With feedback, 0.5 to 0.8 of the margin that plain rounding lacks is enough. The steps up from there grow."""
_MORE_DECIMALS = 4
"""If rounding fails, up to this many more are tried for the message."""
_LARGEST_SEARCH = 128
"""Variables. On more, a search with no margin takes minutes and does not succeed."""


def on_grid(constraints: Constraints, decimals: int) -> Constraints:
    """Tighten the constraints to values with this many decimals, and refuse those that leave no such value."""
    scale, total = 10.0**decimals, constraints.total
    noise = min(1e-15 * scale, 0.5)  # So that 0.1 + 0.2 counts as 0.3.
    low = np.ceil(constraints.low * scale - noise) / scale + 0.0
    high = np.floor(constraints.high * scale + noise) / scale + 0.0
    if (faults := low > high).any():
        index, entry = first_entry(faults, constraints.labels)
        least, most = constraints.low[index], constraints.high[index]
        if least == most:
            raise InputError(
                f"The known value {float(least)} at {entry} has more than {decimals} decimals. "
                "Round it, or ask for more decimals."
            )
        raise InfeasibleError(
            f"No number with {decimals} decimals lies between the bounds {least:.15g} and {most:.15g} at {entry}. "
            "Widen them, or ask for more decimals."
        )
    if total is not None:
        units = total.low * scale / 2
        whole = math.ceil(units - min(noise * total.entries, 0.5))
        if total.low == total.high and abs(whole - units) > noise * total.entries:
            nearby = (2 * count / scale / total.entries for count in (whole - 1, whole))
            raise InputError(
                f"Entries with {decimals} decimals cannot have the average {total.low / total.entries:.15g}. "
                f"The nearest that they can have are {' and '.join(f'{value:.16g}' for value in nearby)}."
            )
        total = replace(total, low=2 * whole / scale, high=2 * whole / scale if total.low == total.high else total.high)
    if total is None and np.array_equal(low, constraints.low) and np.array_equal(high, constraints.high):
        return constraints
    return replace(constraints, low=low, high=high, total=total)


def round_solution(
    problem: Problem, optimum: Outcome | None, floor: float | None, effort: Effort, decimals: int
) -> Outcome:
    """Find a valid matrix with this many decimals, near the optimum. The problem's constraints are `on_grid`."""

    def solver(reduced: Problem) -> Outcome:
        start = (
            optimum
            if optimum and reduced is problem
            else solve_weighted(reduced, floor, replace(effort, family="newton"))
        )
        if not start.solved:
            return start
        with progress("Rounding", None) as advance:
            for tried in range(decimals, min(decimals + _MORE_DECIMALS, 15) + 1):
                if (matrix := _round(reduced, start.matrix, floor, tried, advance)) is not None:
                    break
        if matrix is not None and tried == decimals:
            return replace(start, matrix=matrix)
        limits = "the constraints" + (f" and min_eigenvalue={floor:g}" if floor else "")
        remedy = "Ask for many more decimals" if matrix is None else f"Ask for {tried} decimals, which are enough"
        raise ConvergenceError(
            f"The problem has a solution, but none with {decimals} decimals was found near it, and there may be none: "
            f"{limits} leave very little room. {remedy}, or loosen them.",
            start.matrix,
        )

    return solve_reduced(problem, floor, solver)


def _round(
    problem: Problem, optimum: FloatArray, floor: float | None, decimals: int, advance: Callable[[int], None]
) -> FloatArray | None:
    """Return a valid matrix on the grid, or None if none was found near the optimum."""
    grid, wanted = Grid(problem, decimals, advance), DEFAULT_FLOOR if floor is None else floor
    if grid.accepts(plain := grid.nearest(optimum), wanted):
        return plain

    for matrix, level in _candidates(problem, grid, optimum, plain, floor, decimals):
        if grid.accepts(matrix, level):
            matrix = grid.closer(matrix, level, optimum)
            return matrix if grid.is_near(matrix, optimum) else None
    return None


def _candidates(
    problem: Problem, grid: Grid, optimum: FloatArray, plain: FloatArray, floor: float | None, decimals: int
) -> Iterator[tuple[FloatArray, float]]:
    """Yield matrices on the grid, ever further from the edge of validity, each with the floor that it should meet."""
    centre, roomy = _centre(problem, floor)
    level, digit = (DEFAULT_FLOOR if roomy else 0.0) if floor is None else floor, 0.1**decimals
    shortfall = min(level - float(np.linalg.eigvalsh(plain)[0]), digit * math.sqrt(len(plain) / 3))
    share, growth = min(max(_FIRST_SHARE * shortfall, digit / 10), 1.0), _LEAST_GROWTH
    while True:
        unrounded = _toward(problem, optimum, centre, share, floor)
        yield grid.nearest(unrounded), level
        matrix, done = round_with_feedback(unrounded, problem.constraints, level, decimals)
        if matrix is not None:
            yield grid.with_total(matrix, level), level
        if share == 1:
            break
        # The variance that rounding uses up grows as the root of the columns done.
        share = min(share * min(max(growth, max(done, 0.01) ** -0.5), 2), 1.0)
        growth **= _IMPATIENCE
    # The constraints leave too little room for a margin, or none, so the last digits have to be searched for.
    for least in dict.fromkeys([level, floor or 0.0]) if len(plain) <= _LARGEST_SEARCH else ():
        for share in sorted({0.0, *np.minimum(digit * 2.0 ** np.arange(7), 1).tolist(), 1.0}):
            yield grid.repaired(_toward(problem, optimum, centre, share, floor), least), least


def _centre(problem: Problem, floor: float | None) -> tuple[FloatArray, bool]:
    """Return a matrix well inside the constraints, and whether it has eigenvalues to spare above the floor."""
    to_identity = Problem.distance(problem.constraints, np.eye(problem.constraints.dim), model=problem.model)
    least = floor or 0.0
    margin = (1 - least) / math.e  # Irrational, so that it is not exactly what round constraints allow.
    while margin > 1e-7:
        if (outcome := solve(to_identity, least + margin, Effort(min(1e-6, margin / 100)))).solved:
            return outcome.matrix, True
        margin = min(margin, outcome.proof.ceiling - least) * 0.7 if outcome.proof else margin / 2
    return solved(solve(to_identity, floor), problem.constraints, floor).matrix, False


def _toward(problem: Problem, optimum: FloatArray, centre: FloatArray, share: float, floor: float | None) -> FloatArray:
    """Return the best mix of `centre`, with this share, and a matrix that meets the constraints.

    If the centre is the identity, this raises the floor by `share`. Unlike a raised floor, it is always feasible.
    """
    rest = optimum
    if 0 < share < 0.9:
        target = (problem.target - share * centre) / (1 - share)
        weights = None if isinstance(problem.weights, float) else problem.weights
        shifted = Problem.distance(problem.constraints, target, weights, problem.model)
        if (outcome := solve_weighted(shifted, floor, Effort(min(1e-4, max(share / 100, 1e-10))))).solved:
            rest = outcome.matrix
    return share * centre + (1 - share) * rest
