"""Turn a proof of infeasibility into a message: the cause, what is attainable, and the variables to blame."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from elliptope.core.errors import ConvergenceError, InfeasibleError
from elliptope.core.labels import listing
from elliptope.core.types import FloatArray, IntArray
from elliptope.solvers.projection.constraints import Constraints, Total, in_words
from elliptope.solvers.projection.problem import Problem, Unattainable
from elliptope.solvers.projection.solve import solve

_LARGEST_BLAME = 48
"""Variables. No one can act on a longer list, and each takes a solve."""


@contextmanager
def explained(constraints: Constraints, floor: float | None) -> Iterator[None]:
    """Turn a proof of infeasibility inside the block into the error that users see."""
    try:
        yield
    except Unattainable as proof:
        raise _explain(constraints, floor, proof) from None


def _explain(constraints: Constraints, floor: float | None, proof: Unattainable) -> InfeasibleError:
    """Find the one argument that asks too much, if there is one, or else the variables in conflict."""
    total, floor = constraints.total, floor or 0.0
    constraints = replace(constraints, total=None)
    if total is not None:
        try:
            return InfeasibleError(_mean_out_of_reach(constraints, total, floor))
        except Unattainable as deeper:
            proof = deeper
    if floor > 0 and proof.ceiling >= 0:
        deeper_proof = _refutation(constraints, 0.0)
        if deeper_proof is None:
            return InfeasibleError(_floor_out_of_reach(constraints, floor, proof))
        proof = deeper_proof
    culprits = _culprits(constraints, proof.involvement)
    where = "" if culprits is None else f": those among {_names(constraints, culprits)} cannot hold together"
    return InfeasibleError(
        f"No correlation matrix meets {in_words(constraints.sources)}{where}. Change or free one of those entries."
    )


def largest_sum(constraints: Constraints, gain: FloatArray, floor: float, tol: float) -> tuple[float, FloatArray]:
    """Return the largest ``sum(gain * C)`` under the constraints, and a valid matrix that attains it."""
    matrix = solve(Problem.linear(constraints, gain), floor, tol).matrix
    return float(np.vdot(gain, matrix)), matrix


def _mean_out_of_reach(constraints: Constraints, total: Total, floor: float) -> str:
    asked = f"{total.name}={total.low / total.entries:.10g} cannot be met"
    under = in_words(constraints.sources + (f"min_eigenvalue={floor:g}",) * (floor > 0))
    try:
        highest = largest_sum(constraints, total.counts, floor, 1e-6)[0] / total.entries
        if total.name == "min_edge_mean":
            return f"{asked}: under {under}, the mean over the edges can be at most {_figure(highest)}. Ask for less."
        lowest = -largest_sum(constraints, -total.counts, floor, 1e-6)[0] / total.entries
    except ConvergenceError:
        return f"{asked} under {under}. Ask for less, or loosen the constraints."
    return f"{asked}: under {under}, the average lies between {_figure(lowest)} and {_figure(highest)}."


def _floor_out_of_reach(constraints: Constraints, floor: float, proof: Unattainable) -> str:
    attained, ceiling = 0.0, proof.ceiling
    for _ in range(24 if constraints.dim <= 100 else 6):
        if ceiling - attained < max(2e-5 * ceiling, 1e-7):
            break
        trial = attained + 0.7 * (ceiling - attained)
        better = _refutation(constraints, trial)
        attained, ceiling = (trial, ceiling) if better is None else (attained, better.ceiling)
    limit = "0, since only singular matrices meet them" if ceiling < 1e-12 else f"{ceiling:.4g}"
    return (
        f"min_eigenvalue={floor:g} cannot be met: under {in_words(constraints.sources)}, the smallest eigenvalue "
        f"can be at most {limit}. Ask for less."
    )


def _refutation(constraints: Constraints, floor: float) -> Unattainable | None:
    """Return a proof that no matrix meets the constraints and the floor, if one is found."""
    try:
        solve(Problem.distance(constraints, np.eye(constraints.dim)), floor, 1e-8)
    except Unattainable as proof:
        return proof
    except ConvergenceError:
        pass
    return None


def _culprits(constraints: Constraints, involvement: FloatArray) -> IntArray | None:
    """Return variables whose constraints conflict, with none to spare, unless that takes too many."""
    ranked, size = np.argsort(-involvement, kind="stable"), 3
    while size < constraints.dim and _refutation(constraints.among(ranked[:size]), 0.0) is None:
        size = math.ceil(1.4 * size)
        if min(size, constraints.dim) > _LARGEST_BLAME:
            return None
    culprits = ranked[:size]
    for variable in culprits[::-1]:
        others = culprits[culprits != variable]
        if len(others) > 2 and _refutation(constraints.among(others), 0.0) is not None:
            culprits = others
    return np.sort(culprits)


def _names(constraints: Constraints, variables: IntArray) -> str:
    if constraints.labels is None:
        return f"the variables {listing(variables, _LARGEST_BLAME)} (counted from 0)"
    return listing((constraints.labels[variable] for variable in variables), _LARGEST_BLAME)


def _figure(value: float) -> str:
    return f"{round(value, 5) + 0.0:g}"
