"""Meet a total at the very end of its reach, by searching for its price.

There the multiplier of the total grows without limit, and the other methods crawl. For a fixed price the total joins
the objective, which leaves an ordinary problem. Its sum falls short of the highest by about the price's inverse square.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from elliptope.solvers.projection.certificate import check_certificate, duality_gap
from elliptope.solvers.projection.outcome import Outcome, Task
from elliptope.solvers.projection.problem import Problem

_FIRST_PRICE, _LARGEST_RAISE = 100.0, 1e3
"""Other methods cope with a price below the first. The second limits how far the search trusts its model."""
_LIMIT_TOL, _TIGHTEST_TOL = 5e-10, 1e-12
"""The first is well below the margin in `max_edge_mean`, so that the limit which that reports leaves some room."""
_TRIALS = 16
"""Near the limit it takes two or three."""


@dataclass(frozen=True, eq=False)
class _Trial:
    price: float
    surplus: float
    """By how much the mean passes its goal."""
    outcome: Outcome


def solve_by_pricing(solve: Callable[[Problem, float, float], Outcome], task: Task) -> Outcome:
    """Return the optimum for a mean within `tol` of the total's. `solve` takes a problem, a floor and a tolerance."""
    problem, total = task.problem, task.problem.constraints.total
    assert total is not None
    relaxed, spent = replace(problem, constraints=replace(problem.constraints, total=None)), 0
    free = solve(relaxed, task.floor, task.tol)
    if not free.solved or total.low <= (reached := float(np.vdot(total.counts, free.matrix))) <= total.high:
        return free
    gain, goal = (total.counts, total.low) if reached < total.low else (-total.counts, -total.high)

    def trial(price: float, outcome: Outcome) -> _Trial:
        nonlocal spent
        spent += outcome.iterations
        return _Trial(price, (float(np.vdot(gain, outcome.matrix)) - goal) / total.entries, outcome)

    if not (highest := solve(Problem.linear(relaxed.constraints, gain), task.floor, _LIMIT_TOL)).solved:
        return Outcome("stalled", free.matrix, highest.residual, free.iterations + highest.iterations)
    short, over = trial(0.0, free), trial(math.inf, highest)
    if (room := over.surplus) <= 0:
        proof = None if highest.dual is None else check_certificate(problem.constraints, task.cone, highest.dual)
        remedy = f"{total.name} is at the very end of what is attainable. Ask for a millionth less."
        return (
            Outcome.refuted(proof, spent) if proof else Outcome("stalled", highest.matrix, -room, spent, remedy=remedy)
        )

    tol, aim = min(max(room / 4, _TIGHTEST_TOL), task.tol), min(room, task.tol) / 2
    price, last = _FIRST_PRICE * float(np.median(problem.weights) or 1), short
    for _ in range(_TRIALS):
        # In units of the price the problem is nearly linear, and about as well scaled as a linear one.
        pull, weights = problem.pull / price + gain, problem.weights / price
        target = np.clip(np.divide(pull, weights, out=np.sign(pull), where=np.asarray(weights) > 0), -1, 1)
        if not (outcome := solve(replace(relaxed, target=target, weights=weights, pull=pull), task.floor, tol)).solved:
            break
        before, last = last, trial(price, outcome)
        short, over = (last, over) if last.surplus < 0 else (short, last)
        if 0 <= last.surplus <= task.tol:
            return replace(_blend(task, short, last, 1 if reached < total.low else -1), iterations=spent)
        first, second, wanted = (max(room - surplus, 1e-300) ** -0.5 for surplus in (before.surplus, last.surplus, aim))
        price += (wanted - second) * (last.price - before.price) / (second - first or 1.0)
        ceiling = min(over.price, _LARGEST_RAISE * last.price)
        if not short.price < price < ceiling:
            price = math.sqrt(max(short.price, ceiling / _LARGEST_RAISE) * ceiling)
    return Outcome("stalled", last.outcome.matrix, abs(last.surplus), spent)


def _blend(task: Task, short: _Trial, over: _Trial, sign: int) -> Outcome:
    """Meet the total exactly, with a mix of two valid matrices."""
    found, price, total = over.outcome, over.price, task.problem.constraints.total
    assert total is not None
    matrix = found.matrix + over.surplus / (over.surplus - short.surplus) * (short.outcome.matrix - found.matrix)
    residual = max(found.residual, over.surplus)
    if found.dual is None:
        return Outcome(
            "solved", matrix, residual, duality_gap=price * (found.duality_gap + 2 * over.surplus * total.entries)
        )
    gap = duality_gap(task.problem, task.floor, matrix, price * found.dual, sign * price)
    return Outcome("solved", matrix, residual, dual=price * found.dual, duality_gap=gap)
