"""Turn stacks of Cholesky factors into correlation matrices, and reorder them, in place."""

import numpy as np

from elliptope.core.linalg.blas import PLAIN, TRANSPOSED, routine
from elliptope.core.types import FloatArray, IntArray
from elliptope.runtime.jit import kernel, reduction

_dgemm = routine("blas", "dgemm")
_LARGEST_BY_LOOPS = 17
_LARGEST_PACKED = 600  # Up to here, BLAS's kernels for small products are faster on untransposed operands.
_MIRRORED_ROWS = 128


@reduction
def dot(first: FloatArray, second: FloatArray, size: int) -> float:
    """Return the inner product of the first `size` entries of two rows, inside a kernel."""
    total = 0.0
    for k in range(size):
        total += first[k] * second[k]
    return total


def multiply_factors(stack: FloatArray) -> None:
    """Replace each lower factor L, with rows of length 1, by an exactly symmetric LL' within [-1, 1]."""
    dim = stack.shape[-1]
    if dim <= _LARGEST_BY_LOOPS:
        _multiply_by_loops(stack)
    else:
        width = 16 if dim <= _LARGEST_PACKED else 64
        _multiply_by_panels(stack, np.empty((dim, width)), np.empty((dim, width)))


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
def _multiply_by_panels(stack: FloatArray, panel: FloatArray, packed: FloatArray) -> None:
    """A panel of columns needs only the factor's columns up to its own, which saves 5/6 of the flops."""
    dim, width = panel.shape
    for n in range(len(stack)):
        matrix = stack[n]
        for start in range((dim - 1) // width * width, -1, -width):
            below, columns, rows = matrix[start:], min(width, dim - start), dim - start
            depth = start + columns
            if dim > _LARGEST_PACKED:
                _dgemm((TRANSPOSED, PLAIN, columns, rows, depth, 1.0, below, dim, below, dim, 0.0, panel, width))
            else:
                for j in range(columns):
                    for k in range(depth):
                        packed[k, j] = below[j, k]
                _dgemm((PLAIN, PLAIN, columns, rows, depth, 1.0, packed, width, below, dim, 0.0, panel, width))
            # The panel goes above the diagonal, which later panels do not read.
            for j in range(columns):
                above = below[j, start:]
                for i in range(rows):
                    above[i] = min(max(panel[i, j], -1.0), 1.0)
        for start in range(0, dim, _MIRRORED_ROWS):
            for i in range(start, dim):
                row, column = matrix[i, start:], matrix[start:, i]
                for j in range(min(_MIRRORED_ROWS, i - start)):
                    row[j] = column[j]
        for i in range(dim):
            matrix[i, i] = 1.0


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
