"""What the samplers that fill a matrix row by row share: short calls to their kernel, and a check of each draw."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from elliptope.core.checks import as_real
from elliptope.core.errors import ConvergenceError, InputError
from elliptope.core.linalg.stacked_cholesky import Status, correlation_factors
from elliptope.core.types import BoolArray, FloatArray
from elliptope.distributions.conditioning.ellipsoid import Places
from elliptope.distributions.engine.variates import as_shape
from elliptope.runtime.threads import stop_if_cancelled

_BLOCK_FLOPS = 2e7  # A few milliseconds, so that a handful of draws already keeps several threads busy.
_CALL_FLOPS = 1e9  # Under a second, so that Ctrl-C is prompt.
_ATTEMPTS = 50


def as_row_eta(eta: float, law: str) -> float:
    """Return an eta at which rows can be redrawn: smaller ones make the matrix too often singular to rounding."""
    if as_real(eta, "eta") < 0.5:
        raise InputError(f"{law} needs eta of at least 0.5, got {eta:g}. Below that, draws are too close to singular.")
    return as_shape(eta, "eta")


class Work(NamedTuple):
    """One call of a kernel: steps `first` to `stop` on each matrix of `stack`, and the room to take them in."""

    first: int
    stop: int
    stack: FloatArray
    inverses: FloatArray
    """Each matrix's state between calls, or one array to reuse if there is only one call."""
    factor: FloatArray
    vectors: FloatArray
    places: Places
    status: Status


@dataclass(frozen=True, eq=False, kw_only=True)
class RowSampler(ABC):
    """Fills the free entries of copies of `start`, one row per step."""

    start: FloatArray
    """A positive definite matrix that meets the constraints."""
    free: BoolArray
    eta: float

    @property
    def steps(self) -> int:
        """The number of steps in one draw."""
        return len(self.start)

    @abstractmethod
    def _advance(self, rng: np.random.Generator, work: Work) -> None:
        """Take the steps that `work` names on each of its matrices."""

    @cached_property
    def step_flops(self) -> float:
        return float(np.mean(self.free.sum(axis=1) ** 3.0) / 3 + 6 * len(self.free) ** 2 + 2000)

    @property
    def block_size(self) -> int:
        return max(1, int(_BLOCK_FLOPS / (self.steps * self.step_flops)))

    def draw(self, rng: np.random.Generator, out: FloatArray) -> None:
        """Fill a block with positive definite draws. One that rounding has spoilt is drawn again."""
        spoilt = self._attempt(rng, out)
        for _ in range(_ATTEMPTS):
            if not len(spoilt):
                return
            again = np.empty_like(out[spoilt])
            still_spoilt = self._attempt(rng, again)
            out[spoilt] = again
            spoilt = spoilt[still_spoilt]
        raise ConvergenceError(
            "The constraints leave only matrices that are singular to rounding. Loosen them.", out[spoilt[:1]]
        )

    def _attempt(self, rng: np.random.Generator, stack: FloatArray) -> NDArray[np.intp]:
        self._fill(rng, stack)
        return np.flatnonzero(~correlation_factors(stack)[1])

    def _fill(self, rng: np.random.Generator, stack: FloatArray) -> None:
        stack[...] = self.start
        self.run(rng, stack, self.steps)

    def run(self, rng: np.random.Generator, stack: FloatArray, steps: int) -> None:
        """Take `steps` steps on each matrix, in place."""
        stride = max(1, int(_CALL_FLOPS / (len(stack) * self.step_flops)))
        inverses = np.empty_like(stack[:1] if stride >= steps else stack)
        dim = len(self.free)
        room = np.empty((dim, dim)), np.empty((9, dim)), np.empty(dim, np.uint32), np.zeros(1, np.int32)
        for first in range(0, steps, stride):
            stop_if_cancelled()
            self._advance(rng, Work(first, min(first + stride, steps), stack, inverses, *room))
