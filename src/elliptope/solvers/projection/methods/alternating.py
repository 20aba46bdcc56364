"""Alternating projections with Dykstra's correction (Higham, 2002)."""

from dataclasses import replace

import numpy as np

from elliptope.core.linalg.arrays import norm, symmetric_part
from elliptope.solvers.projection.certificate import check_certificate, duality_gap
from elliptope.solvers.projection.cone import Eigensystem
from elliptope.solvers.projection.methods.proximal import Objective, ProximalStep
from elliptope.solvers.projection.outcome import Outcome, Task

_PROOF_INTERVAL = 25
"""A search for a proof costs about one iteration."""


def solve_by_projections(task: Task) -> Outcome:
    """Return a matrix within `tol` of the cone. Every free entry must have a weight of at least 1.

    The projections are in the plain Frobenius norm. Whatever weight an entry has beyond 1 joins the
    step onto the constraints, which is then a proximal step.
    """
    problem, cone, floor = task.problem, task.cone, task.floor
    xp, target = cone.xp, problem.on_device(problem.target)
    surplus = problem.weights - 1 if isinstance(problem.weights, float) else np.maximum(problem.weights - 1, 0)
    step = ProximalStep(Objective(replace(problem, weights=surplus, pull=surplus * problem.target)), 1.0)
    correction = xp.zeros_like(target)
    for iteration in range(1, task.budget + 1):
        stepped = step(target + correction)
        point = stepped.matrix - correction
        projection = Eigensystem.of(cone, point).split(point)
        mismatch, correction = stepped.matrix - projection.matrix, projection.push
        residual = norm(xp, mismatch)
        if residual <= task.tol and cone.vouches_for(stepped.matrix, floor):
            matrix = symmetric_part(stepped.matrix)
            gap = duality_gap(problem, floor, matrix, correction, stepped.shift)
            return Outcome("solved", matrix, residual, iteration, correction, gap)
        if iteration % _PROOF_INTERVAL == 0 and (proof := check_certificate(problem.constraints, cone, -mismatch)):
            return Outcome.refuted(proof, iteration)
        task.advance(1)
    remedy = "Alternating projections are slow here. Use the method newton."
    return Outcome("stalled", stepped.matrix, residual, task.budget, remedy=remedy)
