"""Work through a stack of matrices in cache-sized pieces, on threads."""

import math
from collections.abc import Callable

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.runtime.memory import require_memory
from elliptope.runtime.threads import run_tasks

_PIECE_ENTRIES = 2**17


def pieces(stack: FloatArray) -> list[slice]:
    """Cut a (k, p, p) stack into pieces that stay in the cache."""
    step = max(1, _PIECE_ENTRIES // stack.shape[-1] ** 2)
    return [slice(start, start + step) for start in range(0, len(stack), step)]


def map_stack(function: Callable[[FloatArray], FloatArray], stack: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    """Apply `function` to pieces of shape (k, p, p) of a matrix or a stack. Each matrix gives a result of `shape`."""
    dim = stack.shape[-1]
    size = 8 * math.prod(stack.shape[:-2]) * math.prod(shape)
    require_memory(size, "The result for this stack", "Pass it in parts.")
    flat = stack.reshape(-1, dim, dim)
    out = np.empty((len(flat), *shape))
    cuts = pieces(flat)

    def apply(index: int) -> None:
        out[cuts[index]] = function(flat[cuts[index]])

    run_tasks(apply, len(cuts))
    return out.reshape(stack.shape[:-2] + shape)
