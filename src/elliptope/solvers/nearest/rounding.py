"""Round a solution to a number of decimals, and keep it valid.

Rounding moves the zero eigenvalues of an optimum both ways. So we solve again further from the
boundary until the rounded matrix is valid, and then win distance back one last digit at a time.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from elliptope.core.errors import ConvergenceError, InfeasibleError, InputError
from elliptope.core.matrices import first_entry
from elliptope.core.types import FloatArray
from elliptope.runtime.progress import progress
from elliptope.solvers.nearest.confidence import solve_weighted
from elliptope.solvers.nearest.last_digits import Grid
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.infeasibility import solved
from elliptope.solvers.projection.outcome import Outcome
from elliptope.solvers.projection.plan import DEFAULT_FLOOR, Effort
from elliptope.solvers.projection.presolve import solve_reduced
from elliptope.solvers.projection.problem import Problem
from elliptope.solvers.projection.solve import solve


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
            return replace(start, matrix=_round(reduced, start.matrix, floor, decimals, advance))

    return solve_reduced(problem, floor, solver)


def _round(
    problem: Problem, optimum: FloatArray, floor: float | None, decimals: int, advance: Callable[[int], None]
) -> FloatArray:
    grid, dim = Grid(problem, decimals, advance), len(optimum)
    wanted = DEFAULT_FLOOR if floor is None else floor
    matrix = grid.nearest(optimum)
    if grid.accepts(matrix, wanted):
        return matrix
    if dim > 500 and grid.accepts(lifted := grid.lifted(matrix, wanted), wanted):
        # Past this size the search would cost more than the solve, and win about a thousandth of the distance.
        return lifted if dim > 1500 else grid.closer(lifted, wanted, optimum)
    centre, roomy = _centre(problem, floor)
    share, growth = 0.0, 1.15 if dim <= 200 else 1.5
    while roomy and share < 1:
        shortfall = wanted - float(np.linalg.eigvalsh(matrix)[0])
        share = min(max(growth * share, share + shortfall * growth**2 / 2, 0.1**decimals / 10), 1.0)
        matrix = grid.nearest(_toward(problem, optimum, centre, share, floor))
        if grid.accepts(matrix, wanted):
            return grid.closer(matrix, wanted, optimum)
    # The constraints leave too little room for a margin, or none, so the last digits have to be searched for.
    shares = np.unique(np.minimum(0.1**decimals * 2.0 ** np.arange(7), 1)).tolist()
    for least in dict.fromkeys([wanted] * roomy + [floor or 0.0]):
        for share in sorted({0.0, *shares, 1.0}):
            matrix = grid.repaired(_toward(problem, optimum, centre, share, floor), least)
            if grid.accepts(matrix, least):
                return grid.closer(matrix, least, optimum)
    limits = "the constraints" + (f" and min_eigenvalue={floor:g}" if floor else "")
    raise ConvergenceError(
        f"The problem has a solution, but none with {decimals} decimals was found, and there may be none: "
        f"{limits} leave very little room. Ask for more decimals, or loosen them.",
        optimum,
    )


def _centre(problem: Problem, floor: float | None) -> tuple[FloatArray, bool]:
    """Return a matrix well inside the constraints, and whether it has eigenvalues to spare above the floor."""
    to_identity = Problem.distance(problem.constraints, np.eye(problem.constraints.dim), model=problem.model)
    least = floor or 0.0
    margin = (1 - least) / 2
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
        shifted = replace(problem, target=target, pull=problem.weights * target)
        if (outcome := solve_weighted(shifted, floor, Effort(min(1e-4, max(share / 100, 1e-10))))).solved:
            rest = outcome.matrix
    return share * centre + (1 - share) * rest
