"""Solve a problem: reduce it, pick the method, and fall back where the feasible set is thin.

The iterations aim `tol` above the floor and stop within `tol` of that cone. So the matrix that meets
the other constraints exactly also meets the floor.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from elliptope.core.errors import ConvergenceError
from elliptope.core.linalg.arrays import meets_floor, slack
from elliptope.core.types import FloatArray
from elliptope.runtime.devices import to_numpy
from elliptope.runtime.memory import require_memory
from elliptope.runtime.progress import progress
from elliptope.runtime.threads import serial_blas, stop_if_cancelled
from elliptope.solvers.projection.cone import Cone, Face
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.methods.alternating import solve_by_projections
from elliptope.solvers.projection.methods.dual_newton import solve_unit_diagonal
from elliptope.solvers.projection.methods.splitting import solve_by_splitting
from elliptope.solvers.projection.presolve import find_face, solve_reduced
from elliptope.solvers.projection.problem import Problem, Solution, Unattainable
from elliptope.solvers.projection.scaling import solve_scaled, variable_scales

Method: TypeAlias = Literal["newton", "projections"]

DEFAULT_FLOOR = 1e-8
"""Enough for a Cholesky factorisation to succeed."""

_INTERIOR_POINT_LIMIT = 128 * 127 // 2
"""Free entries. The interior-point method stores the square of this number."""


def solve(problem: Problem, floor: float | None, tol: float, method: Method = "newton") -> Solution:
    """Return the optimum, with NumPy arrays. With no `floor`, use the default, or 0 if that is unattainable.

    Raises `Unattainable` with a proof, or `ConvergenceError`.
    """
    return solve_reduced(problem, floor, lambda reduced: _solve_directly(reduced, floor, tol, method))


def solve_stack(constraints: Constraints, targets: FloatArray, floor: float, tol: float) -> FloatArray:
    """Return the nearest matrix to each target. No entry may have an inequality.

    Small problems cost mostly interpreter time, which holds the GIL. Solving them as one shares that cost.
    """
    if len(targets) > 1:
        with contextlib.suppress(ConvergenceError), _steps(constraints.dim) as advance:
            problem = Problem.distance(constraints, targets)
            solution = solve_by_splitting(problem, Cone(np, floor + tol), floor, tol, 20, advance)
            return np.asarray(np.clip(solution.matrix, -1, 1))
    return np.stack([solve(Problem.distance(constraints, target), floor, tol).matrix for target in targets])


@contextlib.contextmanager
def _steps(dim: int) -> Iterator[Callable[[int], None]]:
    """Yield what an iteration calls after each step, to show progress and to notice Ctrl-C on another thread."""
    # BLAS threads win nothing at these sizes, and on a busy machine each of the many small calls waits for one.
    with progress("Solving", None) as show, serial_blas if 25 < dim <= 128 else contextlib.nullcontext():

        def advance(steps: int) -> None:
            stop_if_cancelled()
            show(steps)

        yield advance


def _solve_directly(problem: Problem, floor: float | None, tol: float, method: Method) -> Solution:
    wanted = DEFAULT_FLOOR if floor is None else floor
    if (solution := _entrywise_optimum(problem, wanted)) is not None:
        return solution
    if wanted == 1 and (solution := _entrywise_optimum(replace(problem, target=np.eye(len(problem.target))), 1.0)):
        return replace(solution, dual=None)  # Only the identity meets this floor.
    face = find_face(problem.constraints, floor or 0.0)
    with _steps(problem.constraints.dim) as advance:
        solution = _Attempts(problem, face, floor or 0.0, tol, advance).run(wanted, method)
    matrix = np.minimum(np.maximum(to_numpy(solution.matrix), -1.0), 1.0)
    # If only singular matrices are allowed, a singular target stays as it is, even where it has no weight.
    weighted = not isinstance(problem.weights, float)
    singular = floor is None and weighted and not meets_floor(np, matrix, wanted / 2)
    if singular and (unchanged := _entrywise_optimum(problem, 0.0)) is not None:
        return unchanged
    return replace(solution, matrix=matrix, dual=to_numpy(solution.dual) if face is None else None)


def _entrywise_optimum(problem: Problem, floor: float) -> Solution | None:
    """Return the target, moved into its bounds, if that is already valid."""
    constraints, total = problem.constraints, problem.constraints.total
    matrix = np.minimum(np.maximum(problem.target, constraints.low), constraints.high)
    if total is not None:
        reached, noise = np.vdot(total.counts, matrix), 1e-14 * total.entries
        if not total.low - noise <= reached <= total.high + noise:
            return None
    # Most invalid matrices show it in a corner, which is cheaper to test.
    if constraints.dim > 128 and not meets_floor(np, matrix[:64, :64], floor):
        return None
    if not meets_floor(problem.xp, problem.on_device(matrix), floor):
        return None
    return Solution(matrix, np.zeros_like(matrix), 0.0, 0.0, 0)


class _Attempts:
    """The methods to try on one problem, from the fastest to the most robust."""

    def __init__(
        self, problem: Problem, face: Face | None, least: float, tol: float, advance: Callable[[int], None]
    ) -> None:
        self.problem, self.face, self.least, self.tol, self.advance = problem, face, least, tol, advance
        self.dim = problem.constraints.dim
        self.free = int(np.count_nonzero(problem.constraints.low < problem.constraints.high)) // 2

    def run(self, wanted: float, method: Method) -> Solution:
        """Solve with the floor `wanted`, or else with the least floor that the caller accepts."""
        if self.free == 0:  # The search for a face has checked the only candidate.
            matrix = self.problem.constraints.low
            return Solution(matrix, np.zeros_like(matrix), 0.0, 0.0, 0)
        try:
            return self._iterate(wanted, self.tol, method)
        except Unattainable as proof:
            if proof.ceiling < self.least:
                raise
            if self.tol > DEFAULT_FLOOR:  # Perhaps only the margin was too wide.
                self.tol = DEFAULT_FLOOR
                return self.run(wanted, method)
            ceiling = proof.ceiling
        except ConvergenceError:
            if method == "projections" or self.free > _INTERIOR_POINT_LIMIT:
                raise
            ceiling = np.inf
        if self.least < wanted < ceiling:
            with contextlib.suppress(Unattainable, ConvergenceError):
                return self._with_no_margin(wanted)
        return self._with_no_margin(self.least)

    def _cone(self, problem: Problem, floor: float) -> Cone:
        if self.face is None:
            return Cone(problem.xp, floor)
        basis, null = problem.on_device(self.face.basis), problem.on_device(self.face.null)
        return Cone(problem.xp, floor, Face(basis, null, self.least))

    def _iterate(self, floor: float, tol: float, method: Method) -> Solution:
        problem, constraints = self.problem, self.problem.constraints
        cone = self._cone(problem, floor + tol)
        floor = floor if self.face is None else self.least
        if method == "projections":
            return solve_by_projections(problem, cone, floor, tol, self.advance)
        if isinstance(problem.weights, float) and problem.weights and constraints.is_plain() and cone.floor < 1:
            with contextlib.suppress(ConvergenceError):
                return solve_unit_diagonal(problem, cone, floor, tol, self.advance)
        split = partial(solve_by_splitting, tol=tol, budget=self._budget(), advance=self.advance)
        if self.face is None and cone.floor < 1 and (scales := variable_scales(problem)) is not None:
            with contextlib.suppress(ConvergenceError, Unattainable):  # A proof has to be in the user's scale.
                return solve_scaled(problem, cone, floor, scales, partial(split, floor=0.0))
        return split(problem, cone, floor)

    def _budget(self) -> int:
        """Let the splitting spend about what the interior-point method would."""
        if self.free > _INTERIOR_POINT_LIMIT:
            return 2000
        return min(15 + min(self.dim // 12, 40) + int((self.free / self.dim) ** 2 * (0.2 + self.free / 4000)), 2000)

    def _with_no_margin(self, floor: float) -> Solution:
        problem, reported = self.problem, floor if self.face is None else self.least
        if self.free <= _INTERIOR_POINT_LIMIT:
            from elliptope.solvers.projection.methods.interior import solve_by_interior_points

            require_memory(8 * self.free**2, "Solving this ill-conditioned problem", "Loosen the constraints.")
            host = replace(problem, model=None)
            # Ill-conditioned blocks give an inexact face, and then the whole cone does better.
            for cone in [self._cone(host, floor)] + [Cone(np, reported)] * (self.face is not None):
                # NumPy's and SciPy's BLAS threads spin against each other, which outweighs them on small systems.
                threads = serial_blas if self.free < 3000 else contextlib.nullcontext()
                with contextlib.suppress(ConvergenceError), threads:
                    return solve_by_interior_points(host, cone, reported, self.tol, self.advance)
        cone = self._cone(problem, floor)
        return solve_by_splitting(problem, cone, reported, slack(self.dim), max(200, self._budget()), self.advance)
