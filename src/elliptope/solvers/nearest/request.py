"""What `nearest` and `stress` share: the options that say how to solve, and the solve for one target."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from elliptope.core.checks import as_count, as_positive
from elliptope.core.errors import InputError
from elliptope.core.matrices import as_unit_diagonal, first_entry
from elliptope.core.types import FloatArray, Labels
from elliptope.runtime.memory import require_memory
from elliptope.solvers.nearest.confidence import read_confidence, solve_weighted
from elliptope.solvers.nearest.gaps import solve_with_gaps
from elliptope.solvers.nearest.rounding import on_grid, round_solution
from elliptope.solvers.projection.constraints import Constraints, read_floor
from elliptope.solvers.projection.infeasibility import solved
from elliptope.solvers.projection.outcome import Effort, Family, Outcome
from elliptope.solvers.projection.problem import Problem

_LARGEST_ENTRY = 1e4
_ROWS = 64
_GIVEN_OVER_FILLED = 100.0
"""A squared weight. Rounding should move a filled gap before it moves an entry that was given."""


@dataclass(frozen=True, eq=False)
class Found:
    """The answer for one target."""

    matrix: FloatArray
    distance: float
    optimal_distance: float
    optimum: Outcome
    """Before any rounding, with the weights divided by `unit`."""
    unit: float = 1.0

    @property
    def method(self) -> str:
        return self.optimum.attempts[-1].method if self.optimum.attempts else "none"


@dataclass(frozen=True, eq=False)
class Request:
    """How to measure the distance, and how to solve."""

    confidence: Any
    floor: float | None
    decimals: int | None
    effort: Effort

    @classmethod
    def read(
        cls, confidence: Any, min_eigenvalue: Any, decimals: Any, tol: Any, method: Family, max_iterations: Any
    ) -> Self:
        floor, tol = read_floor(min_eigenvalue), as_positive(tol, "tol")
        if tol < 1e-12:
            raise InputError(f"tol must be at least 1e-12, since rounding error hides less. Got {tol:g}.")
        if not isinstance(method, str) or method not in ("newton", "projections"):
            raise InputError(f"method must be 'newton' or 'projections', got {method!r}.")
        if decimals is not None and (decimals := as_count(decimals, "decimals")) > 15:
            raise InputError(f"decimals must be at most 15, got {decimals}. Leave it out for full precision.")
        most = None if max_iterations is None else as_count(max_iterations, "max_iterations", minimum=1)
        return cls(confidence, floor, decimals, Effort(min(tol, 1e-3), method, most))

    def solve(
        self,
        target: FloatArray,
        constraints: Constraints,
        model: object = None,
        accept: Callable[[Outcome, Constraints, float | None], Outcome] = solved,
    ) -> Found:
        """Return the nearest matrix. `accept` turns an outcome that is not solved into an error."""
        floor, effort, gaps = self.floor, self.effort, np.isnan(target)
        has_gaps, weights, unit = bool(gaps.any()), None, 1.0
        arrays = 12 if self.confidence is None and not has_gaps and constraints.is_plain() else 40
        require_memory(arrays * target.nbytes, f"Solving for {len(target)} variables", "Split the matrix into blocks.")
        gridded = None if self.decimals is None else on_grid(constraints, self.decimals)
        if self.confidence is not None:
            free = (constraints.low < constraints.high) & ~gaps
            weights, unit = read_confidence(self.confidence, free, constraints.labels, effort.family)
        if has_gaps:
            target, weights = np.where(gaps, 0.0, target), np.where(gaps, 0.0, 1.0 if weights is None else weights)
        problem = Problem.distance(constraints, target, weights, model)
        outcome = solve_with_gaps(problem, gaps, floor, effort) if has_gaps else solve_weighted(problem, floor, effort)
        optimum = accept(outcome, constraints, floor)
        least = unit * distance(optimum.matrix, target, weights)
        if self.decimals is None or gridded is None:
            return Found(optimum.matrix, least, least, optimum, unit)

        start = optimum if gridded is constraints else None
        if has_gaps:  # The optimum stays the same if the gaps aim at what now fills them.
            firm = np.where(gaps, 1.0, _GIVEN_OVER_FILLED * problem.weights)
            problem, start = Problem.distance(constraints, np.where(gaps, optimum.matrix, target), firm, model), None
        rounded = round_solution(replace(problem, constraints=gridded), start, floor, effort, self.decimals)
        sources = (*gridded.sources, f"decimals={self.decimals}")
        matrix = accept(rounded, replace(gridded, sources=sources), floor).matrix
        return Found(matrix, unit * distance(matrix, target, weights), least, optimum, unit)


def distance(matrix: FloatArray, target: FloatArray, weights: FloatArray | None = None) -> float:
    """Sum over a few rows at a time, so that no further matrix is needed."""
    squares = 0.0
    for start in range(0, len(matrix), _ROWS):
        change = matrix[start : start + _ROWS] - target[start : start + _ROWS]
        squares += np.vdot(change, change if weights is None else weights[start : start + _ROWS] * change)
    return math.sqrt(squares)


def read_target(
    target: Any, name: str = "target", *, stack: bool = False, gaps: bool = False, labels: Labels | None = None
) -> tuple[FloatArray, Labels | None]:
    """Return a symmetric copy with a unit diagonal, and its labels."""
    values, labels = as_unit_diagonal(target, name, stack=stack, gaps=gaps, labels=labels)
    if values.size and max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None)) > _LARGEST_ENTRY:
        index, entry = first_entry(np.abs(values) > _LARGEST_ENTRY, labels)
        raise InputError(f"{name} is {values[index]:g} at {entry}, which is too far from any correlation. Correct it.")
    return values, labels
