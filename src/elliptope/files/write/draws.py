"""Stream draws to a .npy file or to a tidy table."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.files.write.atomic import replacing, require_space, writable_target
from elliptope.files.write.tables import TABLE_SUFFIXES, require_suffix, row_writer

DRAW_SUFFIXES = (".npy", ".zarr", *TABLE_SUFFIXES)
_SHORTEST_ROW_BYTES = 10


def write_draws(batches: Iterable[FloatArray], count: int, labels: Sequence[Hashable], path: Path) -> None:
    """Write `count` draws, holding one batch at a time.

    A .npy file has the shape (n, p, p). A table has the columns draw, first, second and correlation,
    and a row for each pair of variables in each draw. Draws count from 0.
    """
    dim = len(labels)
    if require_suffix(path, DRAW_SUFFIXES) == ".npy":
        with replacing(path) as temporary, temporary.open("wb") as file:
            require_space(temporary, 8 * count * dim**2)
            header = {"descr": np.dtype(np.float64).str, "fortran_order": False, "shape": (count, dim, dim)}
            np.lib.format.write_array_header_1_0(file, header)
            for batch in batches:
                file.write(batch.data)
        return

    rows, columns = np.triu_indices(dim, 1)
    with row_writer(path, (1 + count * len(rows), 4), labels) as writer:
        require_space(writable_target(path), _SHORTEST_ROW_BYTES * count * len(rows))
        writer.write_row(["draw", "first", "second", "correlation"])
        entries = itertools.chain.from_iterable(batch[:, rows, columns] for batch in batches)
        writer.write_long(enumerate(entries), list(itertools.combinations(labels, 2)))
