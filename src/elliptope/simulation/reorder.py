"""Give existing samples their rank correlations, by Iman and Conover's method."""

from typing import Any, cast

import numpy as np

from elliptope.core.checks import as_flag
from elliptope.core.errors import InputError
from elliptope.core.labels import in_order, is_frame, name_variables
from elliptope.core.linalg.arrays import cholesky
from elliptope.core.matrices import as_unit_diagonal
from elliptope.core.observations import split_table
from elliptope.core.types import FloatArray, IntArray, Kind, MatrixLike, Numbers, Seed
from elliptope.runtime.jit import kernel
from elliptope.runtime.memory import require_memory
from elliptope.runtime.streams import entropy_from, fill_from_stream
from elliptope.runtime.threads import run_tasks, serial_blas
from elliptope.simulation.copula import Latent
from elliptope.simulation.margins import Observed
from elliptope.simulation.simulate import fill_normals, mixing_matrices
from elliptope.simulation.targets.convert import copula_matrix

_BLOCK_ENTRIES, _FEWEST_BLOCK_ROWS = 2**16, 256
_FEWEST_THREADED = 2**16  # With fewer entries, starting threads costs more than it saves.


def reorder(
    data: Kind | Numbers, matrix: MatrixLike, *, rng: Seed = None, repair: bool = False, workers: int | None = None
) -> Kind:
    """Reorder the values within each column, so that the columns have given Spearman correlations.

    Each column takes the order of Gaussian scores whose sample correlations are set exactly. The target
    is then met to about 0.3 / sqrt(n) for n rows. Ties are allowed for, with average ranks.

    Parameters
    ----------
    data : array_like or DataFrame
        A column of values for each variable, without gaps.
    matrix : array_like or DataFrame
        The Spearman correlations. Labels are aligned with the columns.
    rng : int or numpy.random.Generator, optional
        The seed.
    repair : bool
        If no Gaussian copula has these correlations, use the nearest one instead of raising.
    workers : int, optional
        Threads to use. By default, one per core. They do not change the result.

    Returns
    -------
    ndarray, or a DataFrame with the same columns and types, and rows numbered from 0

    Raises
    ------
    InfeasibleError
        If ties put a correlation out of reach, or no Gaussian copula has them all.

    References
    ----------
    Iman and Conover (1982), Communications in Statistics - Simulation and Computation 11, 311-334.

    Examples
    --------
    >>> rows = reorder([[1, 10], [2, 20], [3, 30]], [[1, -1], [-1, 1]], rng=1)
    >>> sorted(rows.tolist())
    [[1.0, 30.0], [2.0, 20.0], [3.0, 10.0]]
    """
    (values, labels), (target, own) = split_table(data), as_unit_diagonal(matrix, "matrix")
    target = in_order(target, own, labels, "matrix")
    if values.ndim != 2 or values.shape[1] != len(target):
        raise InputError(f"data must have a column for each of {len(target)} variables, got shape {values.shape}.")
    require_memory(3 * values.nbytes, f"Reordering {len(values)} rows", "Reorder them in parts.")
    (count, dim), names, entropy, repair = values.shape, labels or own, entropy_from(rng), as_flag(repair, "repair")
    workers = workers if values.size >= _FEWEST_THREADED or workers is not None else 1
    step = max(_BLOCK_ENTRIES // dim, _FEWEST_BLOCK_ROWS)
    blocks = [slice(start, start + step) for start in range(0, count, step)]
    # Each variable is a row of these, so that sorting reads memory in order.
    ascending, scores = np.empty((dim, count)), np.empty((dim, count))

    def prepare(index: int) -> None:
        ascending[:, blocks[index]] = values[blocks[index]].T

    run_tasks(prepare, len(blocks), workers)

    def sort_and_score(column: int) -> None:
        ascending[column].sort()
        fill_from_stream(fill_normals, entropy, column, scores[column])
        scores[column] -= scores[column].sum() / max(count, 1)

    run_tasks(sort_and_score, dim, workers)
    if count and len(faults := np.flatnonzero(~np.isfinite(ascending[:, [0, -1]]).all(axis=1))):
        raise InputError(
            f"Column {name_variables(names, faults)} of data has gaps or infinite values. Remove or fill them, "
            "or draw new rows with simulate(matrix, n, margins=data, measure='spearman')."
        )
    if count > 1:
        with serial_blas:
            latent = copula_matrix(target, names, list(map(Observed, ascending)), Latent(), "spearman", repair)
            mixing = mixing_matrices(latent, False).T
            # With no more rows than variables, the scores cannot be made uncorrelated first.
            if count > dim and (root := cholesky(np, scores @ scores.T / count)) is not None:
                mixing = np.linalg.solve(root.T, mixing.T).T

        def mix(index: int) -> None:
            scores[:, blocks[index]] = mixing @ scores[:, blocks[index]]

        def arrange(column: int) -> None:
            keys, bits = scores[column].view(np.int64), count.bit_length()
            _pack(keys, bits)
            keys.sort()
            arranged = np.empty(count)
            _scatter(keys, bits, ascending[column], arranged)
            ascending[column] = arranged

        run_tasks(mix, len(blocks), workers)
        run_tasks(arrange, dim, workers)
    return cast(Kind, _like(data, values, ascending.T) if is_frame(data) else ascending.T)


def _like(frame: Any, values: FloatArray, arranged: FloatArray) -> Any:
    """Return a DataFrame in which a column that is not of floats holds the very items that it had."""
    import pandas as pd

    result = pd.DataFrame(arranged, columns=frame.columns, copy=False)
    for column, kind in enumerate(frame.dtypes):
        if kind != np.float64:
            source = np.empty(len(frame), np.intp)
            source[np.argsort(arranged[:, column])] = np.argsort(values[:, column])
            result.isetitem(column, frame.iloc[:, column].array.take(source))
    return result


@kernel
def _pack(keys: IntArray, bits: int) -> None:
    """Make the bits of floats sort as integers, and put each one's position in its last bits.

    Sorting these is several times faster than an argsort.
    """
    for i in range(len(keys)):
        key = keys[i] ^ ((keys[i] >> 63) & 0x7FFFFFFFFFFFFFFF)
        keys[i] = (key >> bits << bits) | i


@kernel
def _scatter(keys: IntArray, bits: int, ascending: FloatArray, out: FloatArray) -> None:
    for rank in range(len(keys)):
        out[np.uint64(keys[rank] & ((1 << bits) - 1))] = ascending[rank]
