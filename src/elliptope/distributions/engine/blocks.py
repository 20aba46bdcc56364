"""The sampling engine: cut a run into fixed blocks, give each its own stream, and fill them on threads.

A block's draws depend only on the run's entropy and on the block's index and length. That is why
neither the number of workers nor streaming nor a cluster can change them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from elliptope.core.checks import as_count
from elliptope.core.types import FloatArray
from elliptope.runtime.memory import require_memory
from elliptope.runtime.progress import progress
from elliptope.runtime.streams import DrawBlock, Entropy, fill_from_stream
from elliptope.runtime.threads import run_tasks, worker_count

_BATCH_BYTES = 2**24


@dataclass(frozen=True, eq=False)
class Draws:
    """A run of `count` draws that are fixed but not yet computed."""

    draw_block: DrawBlock
    dim: int
    count: int
    block_size: int
    entropy: Entropy

    def whole(self, workers: int | None) -> FloatArray:
        """Compute every draw."""
        if self.count <= self.block_size:
            return self.part(0, self.count, workers)
        with progress("Drawing", self.count) as advance:
            return self.part(0, self.count, workers, advance)

    def part(
        self, start: int, stop: int, workers: int | None, advance: Callable[[int], None] | None = None
    ) -> FloatArray:
        """Compute the draws from `start` to `stop`. Each must be a block's edge or the end of the run."""
        out = self._allocate(stop - start)

        def fill(offset: int) -> None:
            block = out[offset * self.block_size : (offset + 1) * self.block_size]
            fill_from_stream(self.draw_block, self.entropy, start // self.block_size + offset, block)
            if advance is not None:
                advance(len(block))

        run_tasks(fill, -(-len(out) // self.block_size), workers)
        return out

    def reduced(self, statistic: Callable[[FloatArray], FloatArray], workers: int | None) -> FloatArray:
        """Return one number for each draw. Each thread holds one block of draws at a time."""
        require_memory(8 * self.count, f"A number for each of {self.count} draws", "Ask for fewer.")
        out = np.empty(self.count)
        with progress("Drawing", self.count) as advance:

            def fill(index: int) -> None:
                part = out[index * self.block_size : (index + 1) * self.block_size]
                fill_from_stream(
                    self.draw_block, self.entropy, index, block := np.empty((len(part), self.dim, self.dim))
                )
                part[:] = statistic(block)
                advance(len(part))

            run_tasks(fill, -(-self.count // self.block_size), workers)
        return out

    def whole_blocks(self, size: int) -> int:
        """Return the number of draws in about `size` bytes of whole blocks."""
        return self.block_size * max(1, size // (8 * self.dim**2 * self.block_size))

    def chunk_size(self, size: int) -> int:
        """Return the draws in a cluster's task: at most about `size` bytes, and fewer in a short run."""
        return min(self.whole_blocks(size), self.block_size * max(16, self.count // (self.block_size * 256)))

    def batches(self, batch_size: int | None, workers: int | None) -> Iterator[FloatArray]:
        """Return an iterator over the run, after checking the arguments."""
        step = max(self.whole_blocks(_BATCH_BYTES), worker_count(workers) * self.block_size)
        if batch_size is None:
            return self._parts(step, workers)
        batch_size = as_count(batch_size, "batch_size", minimum=1)
        self._require_room(min(batch_size, self.count))
        return self._recut(self._parts(step, workers), batch_size)

    def _parts(self, step: int, workers: int | None) -> Iterator[FloatArray]:
        for start in range(0, self.count, step):
            yield self.part(start, min(start + step, self.count), workers)

    def _recut(self, parts: Iterator[FloatArray], batch_size: int) -> Iterator[FloatArray]:
        left = self._allocate(0)
        for start in range(0, self.count, batch_size):
            unfilled = batch = self._allocate(min(batch_size, self.count - start))
            while len(unfilled):
                left = left if len(left) else next(parts)
                taken = min(len(left), len(unfilled))
                unfilled[:taken] = left[:taken]
                unfilled, left = unfilled[taken:], left[taken:]
            yield batch

    def _require_room(self, count: int) -> None:
        require_memory(
            8 * count * self.dim**2,
            f"{count} draws of {self.dim} variables",
            "Stream them with .batches(n), in batches that fit.",
        )

    def _allocate(self, count: int) -> FloatArray:
        self._require_room(count)
        return np.empty((count, self.dim, self.dim))
