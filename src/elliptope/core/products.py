"""Turn stacks of Cholesky factors into correlation matrices, and reorder them, in place."""

import numpy as np

from elliptope.core.blas import PLAIN, TRANSPOSED, routine
from elliptope.core.jit import kernel
from elliptope.core.types import FloatArray, IntArray

_dgemm = routine("blas", "dgemm")
_LARGEST_BY_LOOPS = 8


def multiply_factors(stack: FloatArray) -> None:
    """Replace each lower factor L, with rows of length 1, by an exactly symmetric LL' within [-1, 1]."""
    dim = stack.shape[-1]
    if dim <= _LARGEST_BY_LOOPS:
        _multiply_by_loops(stack)
    else:
        width = dim if dim <= 24 else 16 if dim <= 200 else 64
        _multiply_by_panels(stack, np.empty((dim, width)))


@kernel
def _multiply_by_loops(stack: FloatArray) -> None:
    dim = stack.shape[1]
    for n in range(len(stack)):
        # From the last row up, each product overwrites an entry that no later product reads.
        for i in range(dim - 1, -1, -1):
            for j in range(i - 1, -1, -1):
                total = 0.0
                for k in range(j + 1):
                    total += stack[n, i, k] * stack[n, j, k]
                stack[n, i, j] = stack[n, j, i] = min(max(total, -1.0), 1.0)
            stack[n, i, i] = 1.0


@kernel
def _multiply_by_panels(stack: FloatArray, panel: FloatArray) -> None:
    """A panel of columns needs only the factor's columns up to its own, which saves 5/6 of the flops."""
    dim, width = panel.shape
    for n in range(len(stack)):
        matrix = stack[n]
        for start in range((dim - 1) // width * width, -1, -width):
            columns, rows = min(width, dim - start), dim - start
            below = matrix[start]
            _dgemm((TRANSPOSED, PLAIN, columns, rows, start + columns, 1.0, below, dim, below, dim, 0.0, panel, width))
            for i in range(rows):
                target = matrix[start + i, start:]
                for j in range(columns):
                    target[j] = panel[i, j] = min(max(panel[i, j], -1.0), 1.0)
            for j in range(columns):
                target = matrix[start + j, start + j :]
                source = panel[j:]
                for i in range(rows - j):
                    target[i] = source[i, j]
                target[0] = 1.0


def reorder(stack: FloatArray, orders: IntArray) -> None:
    """Replace each matrix by ``matrix[order][:, order]``. One order may serve the whole stack."""
    dim = stack.shape[-1]
    _reorder(stack, orders.reshape(-1, dim).astype(np.uint32), np.empty(dim), np.empty(dim, np.bool_))


@kernel
def _reorder(stack: FloatArray, orders: IntArray, spare: FloatArray, placed: IntArray) -> None:
    dim = stack.shape[1]
    for n in range(len(stack)):
        which = min(n, len(orders) - 1)
        for i in range(dim):
            placed[i] = False
        # Following each cycle of the permutation needs one spare row, not a second matrix.
        for first in range(dim):
            if placed[first]:
                continue
            for j in range(dim):
                spare[j] = stack[n, first, orders[which, j]]
            row = first
            while orders[which, row] != first:
                source = orders[which, row]
                for j in range(dim):
                    stack[n, row, j] = stack[n, source, orders[which, j]]
                row = source
                placed[row] = True
            for j in range(dim):
                stack[n, row, j] = spare[j]
