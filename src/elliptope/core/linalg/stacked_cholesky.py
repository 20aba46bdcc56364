"""Factor a stack of would-be correlation matrices, and tell which of them are positive definite ones."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elliptope.core.linalg.blas import UPPER, routine
from elliptope.core.matrices import ROUNDING
from elliptope.core.types import BoolArray, FloatArray
from elliptope.runtime.jit import kernel

Status: TypeAlias = NDArray[np.int32]
"""Room for LAPACK's return code."""

_dpotrf = routine("lapack", "dpotrf")
_LARGEST_BY_LOOPS = 12


def correlation_factors(stack: FloatArray, shift: float = 0.0) -> tuple[FloatArray, BoolArray]:
    """Return the lower factors of a (k, p, p) stack less `shift` times the identity, and which matrices have one.

    A matrix has none if it is not symmetric with a unit diagonal, to rounding, or not positive
    definite. The identity stands in its place.
    """
    factors, definite = np.array(stack, order="C"), np.empty(len(stack), np.bool_)
    _factor(factors, 1.0 - shift, definite, np.zeros(1, np.int32))
    if not definite.all():
        factors[~definite] = np.eye(stack.shape[-1])
    return factors, definite


@kernel
def _factor(stack: FloatArray, diagonal: float, definite: BoolArray, failed_at: Status) -> None:
    dim = stack.shape[1]
    for n in range(len(stack)):
        valid = True
        for i in range(dim):
            valid &= abs(stack[n, i, i] - 1) <= ROUNDING
            stack[n, i, i] = diagonal
            for j in range(i):
                valid &= abs(stack[n, i, j] - stack[n, j, i]) <= ROUNDING
                stack[n, j, i] = 0.0
        if dim > _LARGEST_BY_LOOPS:
            _dpotrf((UPPER, dim, stack[n], dim, failed_at))
            valid &= failed_at[0] == 0 and stack[n, -1, -1] > 0
        else:
            for j in range(dim):
                scale = 0.0
                for i in range(j, dim):
                    rest = stack[n, i, j]
                    for k in range(j):
                        rest -= stack[n, i, k] * stack[n, j, k]
                    if i == j:
                        valid &= rest > 0
                        scale = 1 / math.sqrt(rest)
                    stack[n, i, j] = rest * scale
        definite[n] = valid
