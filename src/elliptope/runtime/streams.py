"""Independent random streams, numbered within a run, so that the order of the work cannot change a result."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elliptope.core.checks import as_generator
from elliptope.core.types import FloatArray, Seed

DrawBlock: TypeAlias = Callable[[np.random.Generator, FloatArray], None]
Entropy: TypeAlias = NDArray[np.uint64]

# Resetting a used Generator takes a tenth of the time of making one and handing it to Numba.
_idle_generators: list[np.random.Generator] = []


def entropy_from(rng: Seed) -> Entropy:
    """Draw a run's entropy off the caller's generator, which advances it."""
    # Some bit generators give only 32 bits at a time.
    return as_generator(rng).bit_generator.random_raw(8).astype(np.uint32).view(np.uint64)


def fill_from_stream(draw_block: DrawBlock, entropy: Entropy, index: int, out: FloatArray) -> None:
    """Fill `out` from a run's stream number `index`."""
    try:
        rng = _idle_generators.pop()
    except IndexError:
        rng = np.random.Generator(np.random.SFC64(0))
    # The entropy is itself random, so the first stream needs no hashing.
    state = np.random.SeedSequence(entropy, spawn_key=(index,)).generate_state(4, np.uint64) if index else entropy
    rng.bit_generator.state = {"bit_generator": "SFC64", "state": {"state": state}, "has_uint32": 0, "uinteger": 0}
    draw_block(rng, out)
    _idle_generators.append(rng)
