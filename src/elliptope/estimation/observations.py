"""Turn tables of observations into second moments."""

from typing import Any

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import align_vector, is_frame, name_variables, split_vector
from elliptope.core.observations import split_table, table_fault
from elliptope.core.types import FloatArray, Labels
from elliptope.estimation.moments import Moments, require_rows
from elliptope.runtime.memory import require_memory
from elliptope.runtime.threads import run_tasks

_PIECE_ENTRIES = 2**16


def standardised_moments(data: Any, mean: Any, sd: Any, *, lenient: bool = False) -> Moments:
    """Return the moments of (data - mean) / sd. With `lenient`, those of a faulty table are NaN."""
    tables, moments = _read(data)
    n, dim = tables.shape[1:]
    centres, scales = (per_variable(*pair, dim, moments.labels) for pair in [(mean, "mean"), (sd, "sd")])
    if (scales <= 0).any():
        names = name_variables(moments.labels, np.flatnonzero(scales <= 0))
        raise InputError(f"sd must be positive, but is {scales.min():g} for {names}.")
    # Pieces stay in the cache, and rows that are tiled flat spare NumPy an inner loop of length p.
    rows = min(n, max(_PIECE_ENTRIES // dim, 8 * dim))
    shift, stretch = np.tile(centres, (rows, 1)), np.tile(scales, (rows, 1))
    count = max(1, _PIECE_ENTRIES // (n * dim))

    def accumulate(task: int) -> None:
        chosen = slice(task * count, (task + 1) * count)
        with np.errstate(invalid="ignore", over="ignore"):
            for start in range(0, n, rows):
                piece = tables[chosen, start : start + rows] - shift[: n - start]
                piece /= stretch[: n - start]
                moments.stack[chosen] += piece.mT @ piece

    if len(tables) > count:
        run_tasks(accumulate, -(-len(tables) // count))
    else:
        accumulate(0)
    _finish(moments, tables, data, lenient)
    return moments


def score_moments(data: Any, *, check_scale: bool = True, lenient: bool = False) -> Moments:
    """Return the moments of the normal scores Φ⁻¹(rank / (n + 1)). Tied values share their average rank."""
    from scipy.special import ndtri

    tables, moments = _read(data)
    n, dim = tables.shape[1:]
    require_rows(n, dim, spare=1)  # Scores are centred, which costs a row.
    score_of_twice_rank = ndtri(np.arange(2, 2 * n + 1) / (2 * n + 2))
    scores = np.array(tables.mT, order="C")
    columns = scores.reshape(-1, n)
    count = max(1, _PIECE_ENTRIES // n)
    run_tasks(
        lambda task: _replace_by_scores(columns[task * count : (task + 1) * count], score_of_twice_rank),
        -(-len(columns) // count),
    )
    np.matmul(scores, scores.mT, out=moments.stack)
    _finish(moments, tables, data, lenient)
    losses = 1 - moments.stack.diagonal(axis1=1, axis2=2) / np.mean(score_of_twice_rank[::2] ** 2)
    # A correlation is inflated by up to about half the share of variance that is lost, and its standard error
    # is about 1 / sqrt(n). So this allows a bias of two standard errors, or else of 0.025.
    if check_scale and (coarse := losses > np.clip(4 / np.sqrt(n), 0.05, 0.5)).any():
        if not lenient:
            index = int(np.argmax(coarse.any(axis=1)))
            raise InputError(
                f"In {moments.where(index)}, column {name_variables(moments.labels, np.flatnonzero(coarse[index]))} "
                f"has so many ties that its scores lose up to {losses[index].max():.0%} of their variance, which would "
                "inflate its correlations. The copula needs continuous margins: give unrounded values, or drop the "
                "column. To fit it as it is, pass check_scale=False (--no-check-scale)."
            )
        moments.stack[coarse.any(axis=1)] = np.nan
    return moments


def _replace_by_scores(columns: FloatArray, score_of_twice_rank: FloatArray) -> None:
    n = columns.shape[1]
    order = np.argsort(columns, axis=1) + n * np.arange(len(columns))[:, None]
    flat = columns.reshape(-1)
    ordered = flat[order]
    new = np.ones(columns.shape, bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=new[:, 1:])
    if new.all():
        flat[order] = score_of_twice_rank[::2]
    else:
        firsts = np.flatnonzero(new)
        lengths = np.diff(firsts, append=new.size)
        flat[order.ravel()] = np.repeat(score_of_twice_rank[2 * (firsts % n) + lengths - 1], lengths)
    columns[~np.isfinite(ordered[:, [0, -1]]).all(axis=1)] = np.nan


def _read(data: Any) -> tuple[FloatArray, Moments]:
    """Return the tables as a (k, n, p) stack, and moments of zero to be filled in."""
    values, labels = split_table(data)
    if values.ndim < 2 or 0 in values.shape[-2:]:
        raise InputError(
            f"data must be a table with a row per observation and a column per variable, got shape {values.shape}."
        )
    n, dim = values.shape[-2:]
    require_rows(n, dim)
    tables = values.reshape(-1, n, dim)
    require_memory(2 * tables.itemsize * len(tables) * dim**2, "These fits", "Fit fewer tables at a time.")
    return tables, Moments(np.zeros((len(tables), dim, dim)), n, labels, values.shape[:-2], "data")


def per_variable(value: Any, name: str, dim: int, labels: Labels | None) -> FloatArray:
    """Return a finite number for each variable. A lone number stands for all."""
    values, _ = split_vector(value, name)
    values = np.full(dim, values) if values.ndim == 0 else align_vector(value, name, dim, labels)
    if value is None or not np.isfinite(values).all():
        raise InputError(f"{name} must be one finite number, or one for each column. If it is not known, fit a copula.")
    return values


def _finish(moments: Moments, tables: FloatArray, data: Any, lenient: bool) -> None:
    """Turn sums of products into moments, and look into the few tables that a quick screen suspects."""
    stack = moments.stack
    stack /= 2 * moments.n
    # A constant column repeats its first value, and a duplicate repeats another column's.
    ends = tables[:, [0, moments.n // 2, -1]]
    with np.errstate(invalid="ignore", over="ignore"):
        stack += stack.mT
        keys = np.sort(ends[:, 0] + 2.718 * ends[:, 1] + 3.141 * ends[:, 2], axis=1)
    suspect = ((ends[:, 0] == ends[:, 1]) & (ends[:, 0] == ends[:, 2])).any(axis=1)
    suspect |= (keys[:, 1:] == keys[:, :-1]).any(axis=1) | ~np.isfinite(stack).all(axis=(1, 2))
    for index in np.flatnonzero(suspect).tolist():
        if fault := table_fault(tables[index], moments.labels, data.index if is_frame(data) else None):
            if not lenient:
                raise InputError(f"In {moments.where(index)}, {fault}")
            stack[index] = np.nan
