"""Turn a proof of infeasibility into a message: the cause, what is attainable, and the variables to blame."""

from dataclasses import replace

import numpy as np

from elliptope.core.errors import ConvergenceError, InfeasibleError
from elliptope.core.labels import listing
from elliptope.core.types import IntArray
from elliptope.solvers.conflicts import thin_out
from elliptope.solvers.projection.constraints import Constraints, Total, in_words
from elliptope.solvers.projection.outcome import Effort, Outcome, Proof
from elliptope.solvers.projection.problem import Problem
from elliptope.solvers.projection.solve import solve

_LARGEST_BLAME = 48
"""Variables. No one can act on a longer list, and each takes a solve."""
_RANGE_TOL = 1e-6
"""For the ends of a range in a message, which shows five decimals."""


def solved(outcome: Outcome, constraints: Constraints, floor: float | None = None) -> Outcome:
    """Return an outcome that is solved, and turn any other into the error that users see."""
    if outcome.proof:
        raise _explain(constraints, floor or 0.0, outcome.proof)
    if not outcome.solved:
        remedy = outcome.remedy or "The constraints may leave almost no room: loosen them slightly."
        raise ConvergenceError(f"The solver stopped at a residual of {outcome.residual:.2g}. {remedy}", outcome.matrix)
    return outcome


def _explain(constraints: Constraints, floor: float, proof: Proof) -> InfeasibleError:
    """Find the one argument that asks too much, if there is one, or else the variables in conflict."""
    total, constraints = constraints.total, replace(constraints, total=None)
    if total is not None:
        highest = solve(Problem.linear(constraints, total.counts), floor, Effort(_RANGE_TOL))
        if highest.proof is None:
            return _mean_out_of_reach(constraints, total, floor, highest)
        proof = highest.proof
    if floor > 0 and proof.ceiling >= 0:
        if (deeper := _refutation(constraints, 0.0)) is None:
            return _floor_out_of_reach(constraints, floor, proof)
        proof = deeper

    def conflict(members: IntArray) -> bool:
        return len(members) > _LARGEST_BLAME or _refutation(constraints.among(members), 0.0) is not None

    culprits = np.sort(thin_out(np.argsort(-proof.involvement, kind="stable"), conflict, _LARGEST_BLAME))
    where = f": those among {_names(constraints, culprits)} cannot hold together" * (len(culprits) <= _LARGEST_BLAME)
    return InfeasibleError(
        f"No correlation matrix meets {in_words(constraints.sources)}{where}. Change or free one of those entries."
    )


def _mean_out_of_reach(constraints: Constraints, total: Total, floor: float, highest: Outcome) -> InfeasibleError:
    asked = f"{total.name}={total.low / total.entries:.10g} cannot be met"
    under = in_words(constraints.sources + (f"min_eigenvalue={floor:g}",) * (floor > 0))
    one_sided = total.name == "min_edge_mean"  # Any lower bound up to the highest mean can be met.
    lowest = highest if one_sided else solve(Problem.linear(constraints, -total.counts), floor, Effort(_RANGE_TOL))
    if not (lowest.solved and highest.solved):
        return InfeasibleError(f"{asked} under {under}. Ask for less, or loosen the constraints.")
    low, high = (float(np.vdot(total.counts, end.matrix)) / total.entries for end in (lowest, highest))
    if one_sided:
        limit = f"the mean over the edges can be at most {_figure(high)}. Ask for less."
        return InfeasibleError(f"{asked}: under {under}, {limit}", (-1.0, high))
    limit = f"the average lies between {_figure(low)} and {_figure(high)}."
    return InfeasibleError(f"{asked}: under {under}, {limit}", (low, high))


def _floor_out_of_reach(constraints: Constraints, floor: float, proof: Proof) -> InfeasibleError:
    attained, ceiling = 0.0, proof.ceiling
    for _ in range(24 if constraints.dim <= 100 else 6):
        if ceiling - attained < max(2e-5 * ceiling, 1e-7):
            break
        trial = attained + 0.7 * (ceiling - attained)  # Above the middle, since a proof lowers the ceiling further.
        better = _refutation(constraints, trial)
        attained, ceiling = (trial, ceiling) if better is None else (attained, better.ceiling)
    limit = "0, since only singular matrices meet them" if ceiling < 1e-12 else f"{ceiling:.4g}"
    return InfeasibleError(
        f"min_eigenvalue={floor:g} cannot be met: under {in_words(constraints.sources)}, the smallest eigenvalue "
        f"can be at most {limit}. Ask for less.",
        (0.0, attained),
    )


def _refutation(constraints: Constraints, floor: float) -> Proof | None:
    """Return a proof that no matrix meets the constraints and the floor, if one is found."""
    return solve(Problem.distance(constraints, np.eye(constraints.dim)), floor).proof


def _names(constraints: Constraints, variables: IntArray) -> str:
    if constraints.labels is None:
        return f"the variables {listing(variables, _LARGEST_BLAME)} (counted from 0)"
    return listing((constraints.labels[variable] for variable in variables), _LARGEST_BLAME)


def _figure(value: float) -> str:
    return f"{round(value, 5) + 0.0:g}"
