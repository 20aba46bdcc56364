"""Measure how many sweeps a Gibbs chain needs, by running one."""

import math
from dataclasses import replace

import numpy as np

from elliptope.core.errors import ConvergenceError
from elliptope.core.types import FloatArray, IntArray
from elliptope.distributions.conditioning.gibbs import Gibbs
from elliptope.runtime.progress import progress
from elliptope.runtime.threads import serial_blas

_FIRST_RUN = 32
_WATCHED_ENTRIES = 12
_TIMES_PER_RUN = 20
"""A run must last this many autocorrelation times before its estimate of them is trusted."""
_TIMES_PER_DRAW = 4
"""A geometric autocorrelation with integrated time t has fallen below exp(-8) after 4t sweeps."""
_FEWEST_SWEEPS, _LONGEST_RUN, _MOST_FLOPS = 8, 2**16, 1e12


def tuned(chain: Gibbs, sweeps: int | None) -> Gibbs:
    """Return the chain with a typical matrix as its start and, unless `sweeps` is given, the sweeps that forget it.

    The pilot doubles its runs until one is long beside the slowest autocorrelation time of the mean,
    the mean square, the determinant and the entries that were slowest in the run before.
    """
    rng = np.random.default_rng(0)  # Fixed, so that a law's draws depend only on its parameters and their seed.
    length, watched = _FIRST_RUN, np.empty(0, np.int64)
    with serial_blas:
        warm = np.empty_like(chain.start)
        chain.draw(rng, warm[None])
        chain = replace(chain, start=warm, warm_up=False)
        while True:
            chain, trace, watched = _run(chain, rng, length, watched)
            if sweeps is not None:
                return replace(chain, sweeps=sweeps)
            time = float(autocorrelation_times(trace).max())
            if length > _FIRST_RUN and length >= _TIMES_PER_RUN * time:
                return replace(chain, sweeps=max(_FEWEST_SWEEPS, math.ceil(_TIMES_PER_DRAW * time)))
            if length >= _LONGEST_RUN or (length >= 256 and length * len(chain.start) * chain.step_flops > _MOST_FLOPS):
                raise ConvergenceError(
                    f"The Markov chain had not mixed after {length} sweeps: the constraints tie some variables "
                    "almost exactly together. Loosen them, or make nearly perfect correlations exactly 1 or -1.",
                    chain.start,
                )
            length *= 2


def _run(chain: Gibbs, rng: np.random.Generator, length: int, watched: IntArray) -> tuple[Gibbs, FloatArray, IntArray]:
    """Return the chain at the end of `length` sweeps, its trace, and the entries that moved slowest."""
    entries, refusals = np.flatnonzero(np.triu(chain.free)), np.zeros(len(chain.start), np.int64)
    one_sweep = replace(chain, sweeps=1, refusals=refusals)
    state = chain.start.copy()
    origin = previous = state.take(entries)
    trace = np.empty((length, 3 + len(watched)))
    total, squares, jumps = np.zeros((3, len(entries)))
    with progress("Measuring the chain", length) as advance:
        for sweep in range(length):
            replace(one_sweep, start=state.copy()).draw(rng, state[None])
            values = state.take(entries)
            trace[sweep] = values.sum(), values @ values, np.linalg.slogdet(state)[1], *values[watched]
            total += values - origin
            squares += (values - origin) ** 2
            jumps += (values - previous) ** 2
            previous = values
            advance(1)
    slowness = (squares - total**2 / length) / (jumps + np.finfo(float).tiny)
    # A row that is pressed against its bounds wastes its joint move on bounces.
    joint = chain.joint & (refusals <= length / 2)[:, None]
    return replace(chain, start=state, joint=joint), trace, np.argsort(slowness)[-_WATCHED_ENTRIES:]


def autocorrelation_times(trace: FloatArray) -> FloatArray:
    """Return the integrated autocorrelation time of each column, by Geyer's (1992) initial monotone sequence."""
    length = len(trace) // 2 * 2
    power = np.abs(np.fft.rfft(trace - trace.mean(axis=0), 2 * len(trace), axis=0)) ** 2
    covariances = np.fft.irfft(power, axis=0)[:length]
    pairs = np.maximum(np.minimum.accumulate(covariances[::2] + covariances[1::2], axis=0), 0)
    moves = np.ptp(trace, axis=0) > 1e-14 * np.abs(trace).max(axis=0)
    return np.where(moves, 2 * pairs.sum(axis=0) / np.where(moves, covariances[0], 1) - 1, 1.0)
