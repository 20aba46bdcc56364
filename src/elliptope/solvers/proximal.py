"""The distance to the target, with every constraint but the cone: its proximal step, and that step's derivative."""

import numpy as np


class Step:
    def __init__(self, constraints, weights, pull, penalty):
        self.c = c = constraints
        self.keep = penalty / (penalty + weights)
        self.offset = pull / (penalty + weights)
        self.slope = None if c.total is None else c.total.counts * self.keep

    def __call__(self, point):
        c = self.c
        raw = self.keep * point + self.offset
        matrix = np.clip(raw, c.low, c.high)
        active = False
        if c.total is not None:
            total = np.vdot(c.total.counts, matrix)
            goal = min(max(total, c.total.low), c.total.high)
            if active := goal != total:
                shift, left, right = 0.0, -np.inf, np.inf
                for _ in range(200):
                    if abs(goal - total) < 1e-15 * c.total.entries:
                        break
                    left, right = (shift, right) if total < goal else (left, shift)
                    free = (matrix > c.low) & (matrix < c.high)
                    rate = np.vdot(c.total.counts, self.slope * free)
                    shift = shift + (goal - total) / rate if rate else shift + np.sign(goal - total) * (1 + abs(shift))
                    if not left < shift < right:
                        shift = (left + right) / 2
                    matrix = np.clip(raw + shift * self.slope, c.low, c.high)
                    total = np.vdot(c.total.counts, matrix)
        keep = self.keep * ((matrix > c.low) & (matrix < c.high))
        if active and (rate := np.vdot(c.total.counts**2, keep)):
            u = keep * c.total.counts / np.sqrt(rate)
            return matrix, lambda d: keep * d - np.vdot(u, d) * u
        return matrix, lambda d: keep * d
