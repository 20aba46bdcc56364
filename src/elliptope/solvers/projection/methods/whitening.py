"""Solve beside known blocks that are nearly singular, in coordinates where they are not.

A block's small eigenvalue λ confines the other variables' correlations with its eigenvector to ±√λ, and gives the
cone a multiplier of about 1/√λ. The plain splitting crawls between such different scales. So each block is rotated
to its eigenvectors, and those are stretched. That maps the cone onto itself, and moves the spread into the weights.
"""

from dataclasses import replace

import numpy as np

from elliptope.core.linalg.arrays import meets_floor, symmetric_part
from elliptope.core.types import FloatArray
from elliptope.runtime.devices import to_numpy
from elliptope.solvers.projection.certificate import check_certificate
from elliptope.solvers.projection.cone import Cone, KnownBlock, block_noise
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.methods.splitting import solve_by_splitting
from elliptope.solvers.projection.outcome import Outcome, Task
from elliptope.solvers.projection.problem import Problem

_POWER = 0.375
"""Stretching by λ to minus this power gives the block's entry and its multiplier the same size."""


class Stretch:
    """Outside the blocks, the matrix is ``rotation (shrink * S) rotation'`` for a stretched matrix S ⪰ 0.

    Attributes
    ----------
    scales : ndarray
        `shrink` is their outer product. A null vector of a block has the scale 0.
    diagonal : ndarray
        That of S, less the floor.
    tol : float
        The tolerance and the margin for S, which has to fit under that diagonal.
    linked : ndarray
        False on the diagonal and inside a block.
    """

    def __init__(self, task: Task, blocks: list[KnownBlock]) -> None:
        dim = task.problem.constraints.dim
        self.rotation, self.scales, self.linked = np.eye(dim), np.ones(dim), ~np.eye(dim, dtype=bool)
        self.diagonal = np.diagonal(task.problem.constraints.low) - task.floor
        for block in blocks:
            inside, room = np.ix_(block.members, block.members), block.values - task.floor
            null = room <= block_noise(block.values, dim)
            room = np.where(null, 1.0, room)
            scales = np.minimum(room, 1) ** _POWER
            self.rotation[inside], self.linked[inside] = block.vectors, False
            self.scales[block.members], self.diagonal[block.members] = np.where(null, 0, scales), room / scales**2
        self.shrink = np.outer(self.scales, self.scales)
        self.tol = min(task.tol, float(self.diagonal.min()) / 1000)


def rotates_freely(problem: Problem, blocks: list[KnownBlock]) -> bool:
    """Whether the entries between each block and the rest have no bounds, and one weight for each other variable."""
    constraints = problem.constraints
    for block in blocks:
        across = np.ix_(block.members, np.setdiff1d(np.arange(constraints.dim), block.members))
        weights = np.broadcast_to(problem.weights, problem.pull.shape)[across]
        if (
            (constraints.low[across] > -1).any()
            or (constraints.high[across] < 1).any()
            or (weights != weights[0]).any()
        ):
            return False
    return True


def solve_whitened(blocks: list[KnownBlock], task: Task) -> Outcome:
    """Return the optimum, given blocks that share no variable and rotate freely."""
    problem, stretch, old = task.problem, Stretch(task, blocks), task.problem.constraints
    kept = np.ix_(stretch.scales > 0, stretch.scales > 0)
    rotation, scales = stretch.rotation[:, stretch.scales > 0], stretch.scales[stretch.scales > 0]
    shrink, linked, diagonal = stretch.shrink[kept], stretch.linked[kept], np.diag(stretch.diagonal)[kept]

    def rotated(matrix: FloatArray) -> FloatArray:
        return np.asarray(symmetric_part(rotation.T @ (matrix * stretch.linked) @ rotation) * linked)

    lengths = np.sqrt(np.diagonal(diagonal))
    reach, untouched = np.outer(lengths, lengths), stretch.linked.sum(axis=0)[stretch.scales > 0] == old.dim - 1
    low, high = (
        np.where(linked, np.where(np.outer(untouched, untouched), bound[kept], sign * reach), diagonal)
        for bound, sign in ((old.low, -1), (old.high, 1))
    )
    total = old.total
    if total is not None:
        inside = float(np.vdot(total.counts * ~stretch.linked, old.low))
        total = replace(total, counts=rotated(total.counts) * shrink, low=total.low - inside, high=total.high - inside)
    weights = np.broadcast_to(problem.weights, old.low.shape)[kept] * shrink**2
    target = np.clip(rotated(problem.target) / shrink, low, high)
    stretched = Problem(Constraints(low, high, total), target, weights, rotated(problem.pull) * shrink, problem.model)
    found = solve_by_splitting(
        Task(stretched, Cone(task.cone.xp, stretch.tol), 0.0, stretch.tol, task.budget, task.advance)
    )

    def multiplier(matrix: FloatArray) -> FloatArray:
        return np.asarray(symmetric_part((rotation / scales) @ matrix @ (rotation / scales).T))

    if found.proof and found.proof.matrix is not None:
        proof = check_certificate(old, task.cone, problem.on_device(multiplier(found.proof.matrix)))
        return Outcome.refuted(proof, found.iterations) if proof else Outcome("stalled", problem.target, np.inf)
    matrix = symmetric_part(rotation @ (to_numpy(found.matrix) * linked * shrink) @ rotation.T)
    matrix = np.clip(matrix, old.low, old.high)
    if not (found.solved and meets_floor(np, matrix, task.floor)):
        return Outcome("stalled", matrix, found.residual, found.iterations)
    return replace(found, matrix=matrix, dual=multiplier(to_numpy(found.dual)) if stretch.scales.all() else None)
