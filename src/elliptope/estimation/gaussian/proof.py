"""Prove, in any dimension, that a stationary point is the one global maximum.

Let W = R⁻¹S at the stationary point, D = tr W - log det W - p, and w the smallest eigenvalue of W.
Let u ≤ 1 solve u - 1 - log u = D. No other matrix is as likely as R if

    1 - w < h(w / u),   where h(x) = (x log x - x + 1) / (x - 1)².

docs/methods/likelihood.md derives this. It holds whenever D < log 2 - 1/2, and whenever w ≥ 1.
"""

import math

import numpy as np

from elliptope.core.types import BoolArray, FloatArray

CONCAVE_WITHIN = math.log(2) - 0.5
"""Every matrix of smaller divergence lies in R ≺ 2S, where the likelihood is strictly concave."""
_MARGIN = 1e-6


def proves_global(divergence: FloatArray, smallest: FloatArray) -> BoolArray:
    """Whether stationary points with these D and w are global maxima."""
    log_u = -1 - divergence
    for _ in range(8):  # This rises toward the root, so stopping early errs on the safe side.
        log_u = np.exp(log_u) - 1 - divergence
    # h falls, and is written in log x so that it neither overflows nor cancels.
    log_x = np.maximum(np.log(np.maximum(smallest, 0.25)) - log_u, 0.01)
    shrink = np.exp(-log_x)
    return np.asarray(1 - smallest + _MARGIN < shrink * (log_x - 1 + shrink) / (1 - shrink) ** 2)
