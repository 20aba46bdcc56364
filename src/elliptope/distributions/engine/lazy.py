"""A run of draws as a Dask array."""

import uuid
from dataclasses import dataclass

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from elliptope.core.errors import InputError
from elliptope.core.types import FloatArray
from elliptope.distributions.engine.blocks import Draws
from elliptope.runtime.cluster import require_release, this_release

_MOST_CHUNKS = 10**7


@dataclass(frozen=True, eq=False)
class _Chunks:
    """The one callable that every task shares, so that the graph holds the law once."""

    draws: Draws
    size: int
    release: str

    def __call__(self, block_id: tuple[int, ...]) -> FloatArray:
        require_release(self.release)
        start = block_id[0] * self.size
        # The scheduler already runs a task on each core.
        return self.draws.part(start, min(start + self.size, self.draws.count), workers=1)


def lazy_array(draws: Draws) -> da.Array:
    """Return an array of shape (n, p, p) whose chunks are whole blocks of `draws`."""
    size = draws.chunk_size(parse_bytes(dask.config.get("array.chunk-size")))
    whole, rest = divmod(draws.count, size)
    if whole > _MOST_CHUNKS:
        raise InputError(
            f"{draws.count} draws would make {whole} Dask chunks, and the limit is {_MOST_CHUNKS}. "
            "Raise Dask's array.chunk-size, or split the study into runs with different seeds."
        )
    lengths = (size,) * whole + (rest,) * (rest > 0 or whole == 0)
    array: da.Array = da.map_blocks(
        _Chunks(draws, size, this_release()),
        chunks=(lengths, (draws.dim,), (draws.dim,)),
        meta=np.empty((0, 0, 0)),
        dtype=np.float64,
        name=f"elliptope-{uuid.uuid4().hex}",
    )
    return array
