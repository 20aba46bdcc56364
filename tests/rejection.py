"""LKJ conditioned on entries and bounds by brute force, as an oracle for small cases."""

import numpy as np


def rejection_sample(low, high, eta, count, seed=0):
    """Draw uniformly between the bounds, and keep a definite matrix with a chance that follows det^(eta - 1)."""
    rng, dim, kept = np.random.default_rng(seed), len(low), []
    rows, columns = np.triu_indices(dim, 1)
    while sum(map(len, kept)) < count:
        stack = np.ones((dim, dim, 50_000))
        draws = rng.uniform(low[rows, columns, None], high[rows, columns, None], (len(rows), 50_000))
        stack[rows, columns] = stack[columns, rows] = draws
        det, rest = np.ones(50_000), stack
        for _ in range(dim):  # Gaussian elimination: a definite matrix has positive pivots.
            det = np.where(rest[0, 0] > 0, det * rest[0, 0], 0)
            rest = rest[1:, 1:] - rest[1:, :1] * rest[:1, 1:] / rest[0, 0]
        stack, det = stack[..., det > 0], det[det > 0]
        # Below eta = 1 the weight has no bound. Its cap moves about one draw in a thousand.
        chance = det ** (eta - 1) if eta >= 1 else (det / 1e-4) ** (eta - 1)
        kept.append(np.moveaxis(stack[..., rng.random(len(det)) < chance], -1, 0))
    return np.concatenate(kept)[:count]
