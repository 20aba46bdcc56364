"""Join groups of unit vectors: turn each group's sum onto its axis, and spin the group uniformly about that.

The vectors lie in m = p - 1 + 2 eta dimensions, which need not be whole. The axes take the first
coordinates. A group's uniform frame is an orthonormalised Gaussian one. It has normal variates in the
coordinates already in use, and Bartlett's triangle stands for all the others, so p coordinates suffice.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from elliptope.core.linalg.blas import PLAIN, TRANSPOSED, UPPER, routine
from elliptope.core.linalg.products import dot
from elliptope.core.linalg.triangles import mirror
from elliptope.core.types import FloatArray, IntArray
from elliptope.distributions.engine.factored import FactoredDistribution
from elliptope.distributions.engine.variates import chi
from elliptope.runtime.jit import kernel, lean_helper

_dgemm, _dsyrk, _dtrsm = (routine("blas", name) for name in ("dgemm", "dsyrk", "dtrsm"))
_dpotrf = routine("lapack", "dpotrf")
_RIGHT = ord("R")
_LENGTH_ERROR = 1e-14  # A frame that leaves a vector's squared length further from 1 is orthonormalised again.
_MOST_PASSES = 3
_LARGEST_BY_LOOPS = 24  # For smaller frames, a call to BLAS costs more than its work, and takes a lock.


@dataclass(frozen=True, eq=False)
class Part:
    """Variables that are drawn together, in the same m dimensions as all others."""

    members: IntArray
    law: FactoredDistribution
    axis: int
    """Which axis their weighted sum lies along, or -1 if it has no direction to keep."""


@dataclass(frozen=True, eq=False)
class Spin:
    parts: tuple[Part, ...]
    axes: FloatArray
    weights: FloatArray
    eta: float

    def draw(self, rng: np.random.Generator, out: FloatArray, *, roots: bool) -> None:
        """Fill `out` with matrices, or with square roots of them whose rows are the variables' vectors."""
        count, dim = out.shape[:2]
        sizes = np.array([len(part.members) for part in self.parts])
        factors, variables, start = np.empty(count * int(sizes @ sizes)), [], 0
        for part, size in zip(self.parts, sizes.tolist(), strict=True):
            rows = part.law._draw_factors(
                rng, factors[start : (start := start + count * size**2)].reshape(count, size, size)
            )
            variables.append(part.members if rows is None else part.members[np.argsort(rows)])
        order, which = np.concatenate(variables), np.array([part.axis for part in self.parts])
        scratch, root = np.empty((3, sizes.max(), dim)), np.empty((dim, dim))
        _join(rng, self.eta, factors, sizes, which, self.axes, order, self.weights[order], scratch, root, roots, out)


@kernel
def _join(
    rng: np.random.Generator,
    eta: float,
    factors: FloatArray,
    sizes: IntArray,
    which: IntArray,
    axes: FloatArray,
    order: IntArray,
    weights: FloatArray,
    scratch: FloatArray,
    spare: FloatArray,
    roots: bool,
    out: FloatArray,
) -> None:
    count, dim = out.shape[:2]
    frame, gram, turned, info = scratch[0], scratch[1], scratch[2], np.zeros(1, np.int32)
    for n in range(count):
        root = out[n] if roots else spare
        used, first, start = len(axes), 0, 0
        for part in range(len(sizes)):
            size, axis = sizes[part], which[part]
            factor = factors[start + n * size * size : start + (n + 1) * size * size].reshape(size, size)
            spun = size - (axis >= 0)
            if axis >= 0:
                _turn_sum_to_last(factor, weights[first:], gram[0])
            width, passes = used + spun, 0
            while spun and passes < _MOST_PASSES:
                if passes == 0:
                    _gaussian_frame(rng, eta, axes, axis, used, spun, frame)
                if not _orthonormalise(frame, spun, width, gram, info):  # About one in 1e8 is singular to rounding.
                    passes = 0
                    continue
                _dgemm((PLAIN, PLAIN, width, size, spun, 1.0, frame, dim, factor, size, 0.0, turned, dim))
                error = 0.0
                for i in range(size):
                    error = max(error, abs(dot(turned[i], turned[i], width) - dot(factor[i], factor[i], spun)))
                passes = passes + 1 if error > _LENGTH_ERROR else _MOST_PASSES
            for i in range(size):
                row = root[order[first + i]]
                filled = width if spun else 0
                for j in range(filled):
                    row[j] = turned[i, j]
                row[filled:] = 0.0
                for j in range(len(axes) * (axis >= 0)):
                    row[j] += factor[i, size - 1] * axes[axis, j]
            used, first, start = width, first + size, start + count * size * size
        if not roots:
            _dsyrk((UPPER, TRANSPOSED, dim, dim, 1.0, root, dim, 0.0, out[n], dim))
            for i in range(dim):
                for j in range(i):
                    out[n, i, j] = min(max(out[n, i, j], -1.0), 1.0)
                out[n, i, i] = 1.0
            mirror(out[n])


@lean_helper
def _orthonormalise(frame: FloatArray, count: int, width: int, gram: FloatArray, info: NDArray[np.int32]) -> bool:
    """Apply Gram and Schmidt's process to the first rows, and return whether they were independent."""
    dim = frame.shape[1]
    if count > _LARGEST_BY_LOOPS:
        _dsyrk((UPPER, TRANSPOSED, count, width, 1.0, frame, dim, 0.0, gram, dim))
        _dpotrf((UPPER, count, gram, dim, info))
        _dtrsm((_RIGHT, UPPER, PLAIN, PLAIN, width, count, 1.0, gram, dim, frame, dim))
        return bool(info[0] == 0)
    for i in range(count):
        row = frame[i]
        square = dot(row, row, width)
        if not square > 0:
            return False
        scale = 1 / math.sqrt(square)
        for j in range(width):
            row[j] *= scale
        for later in range(i + 1, count):
            other = frame[later]
            overlap = dot(row, other, width)
            for j in range(width):
                other[j] -= overlap * row[j]
    return True


@lean_helper
def _turn_sum_to_last(factor: FloatArray, weights: FloatArray, normal: FloatArray) -> None:
    """Reflect the rows so that their weighted sum points along the last coordinate."""
    size = len(factor)
    for j in range(size):
        normal[j] = 0.0
    for i in range(size):
        for j in range(i + 1):
            normal[j] += weights[i] * factor[i, j]
    length = math.copysign(math.sqrt(dot(normal, normal, size)), normal[size - 1])
    normal[size - 1] += length
    scale = 1 / (length * normal[size - 1]) if length != 0 else 0.0
    for i in range(size):
        shift = scale * dot(factor[i], normal, size)
        for j in range(size):
            factor[i, j] -= shift * normal[j]
        factor[i, size - 1] *= -math.copysign(1.0, length)


@lean_helper
def _gaussian_frame(
    rng: np.random.Generator, eta: float, axes: FloatArray, axis: int, used: int, count: int, frame: FloatArray
) -> None:
    """Draw `count` Gaussian vectors that are perpendicular to the axis."""
    dim = frame.shape[1]
    for i in range(count):
        for j in range(used + i):
            frame[i, j] = rng.standard_normal()
        frame[i, used + i] = chi(rng, eta + (dim - 1 - used - i) / 2)
        for j in range(used + i + 1, used + count):
            frame[i, j] = 0.0
        if axis >= 0:
            for _ in range(2):  # Once is not enough for a vector that lies nearly along the axis.
                along = dot(frame[i], axes[axis], len(axes))
                for j in range(len(axes)):
                    frame[i, j] -= along * axes[axis, j]
