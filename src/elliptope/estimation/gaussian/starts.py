"""Starting points for a likelihood that may have several maxima.

Maxima multiply when the diagonal of S falls short of 1. The estimate then makes up the shortfall
with a term close to vv', where vᵢ = ±√(1 - Sᵢᵢ), and each pattern of signs can have its own maximum.
"""

from collections.abc import Iterator

import numpy as np

from elliptope.core.matrices import unit_diagonal
from elliptope.core.types import FloatArray, IntArray


def canonical_order(moments: FloatArray) -> IntArray:
    """Return an order of the variables that depends neither on their given order nor on their signs."""
    return np.lexsort((np.abs(moments).sum(axis=1), moments.diagonal().round(12)))


def starting_points(moments: FloatArray) -> Iterator[FloatArray]:
    """Yield correlation matrices. They follow S through any reordering or change of signs of the variables."""
    dim = len(moments)
    count = 32 if dim <= 14 else 8 if dim <= 60 else 4 if dim <= 300 else 2
    diagonal = moments.diagonal()
    order = canonical_order(moments)
    sizes = np.sqrt(np.maximum(1 - diagonal, 0.05)) * np.where(moments[order[0]] < 0, -1, 1)
    rng = np.random.default_rng(0)
    signs = rng.choice([-1.0, 1.0], (4 * count, dim))[:, np.argsort(order)]
    cheap = _cheapest_signs(np.linalg.inv(moments) * sizes * sizes[:, None], signs.copy())
    patterns = np.concatenate([cheap[: count // 2], signs])[:count]
    for k, vector in enumerate(patterns * sizes):
        if k >= count // 2 and k % 2:
            noise = rng.standard_normal((dim, dim))[np.argsort(order)] * sizes[:, None] / np.sqrt(dim)
            yield unit_diagonal(moments + noise @ noise.T)
        else:
            yield unit_diagonal(moments + vector * vector[:, None])


def _cheapest_signs(form: FloatArray, signs: FloatArray) -> FloatArray:
    """Flip signs while that lowers v'S⁻¹v, the cost of the term vv'. Return the distinct results, best first."""
    rows, fields = np.arange(len(signs)), signs @ form
    for _ in range(2 * len(form)):
        gains = signs * fields - form.diagonal()
        flips = gains.argmax(axis=1)
        changes = np.where(gains[rows, flips] > 0, -2 * signs[rows, flips], 0)
        if not changes.any():
            break
        signs[rows, flips] += changes
        fields += changes[:, None] * form[flips]
    costs = np.vecdot(signs @ form, signs)
    costs = np.ldexp(costs, -np.frexp(costs.max())[1])  # Into the range of single precision, whose rounding finds ties.
    return signs[np.unique(costs.astype(np.float32), return_index=True)[1]]
