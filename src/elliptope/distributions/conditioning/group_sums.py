"""Where a table of group averages puts the groups' weighted sums of unit vectors.

Divide each sum by the group's total weight. Its length then follows from the average within the group,
and the inner product of two sums is the average between them.
"""

from typing import Any

import numpy as np

from elliptope.core.averages import END_TOLERANCE, Weighting
from elliptope.core.checks import as_real
from elliptope.core.errors import InfeasibleError, InputError
from elliptope.core.groups import Groups
from elliptope.core.labels import align_matrix, is_frame, listing
from elliptope.core.matrices import first_entry, symmetrised
from elliptope.core.types import FloatArray, IntArray


def as_table(average: Any, groups: Groups, weights: FloatArray) -> FloatArray:
    """Return the table of averages, with NaN where no pair of variables has weight."""
    count = len(groups)
    if not np.iterable(average) or getattr(average, "ndim", 1) == 0:
        table = np.full((count, count), as_real(average, "average"))
    else:
        # A table with pandas' default labels is in order, unless those numbers are the groups' names.
        numbered = is_frame(average) and np.array_equal(average.columns, range(count))
        plain = numbered and set(groups.names) != set(range(count))
        try:
            given = align_matrix(np.asarray(average) if plain else average, "average", count, groups.names)
        except InputError as error:
            raise InputError(
                f"With groups, average is a table with a row and a column for each of {listing(groups.names)}. "
                f"But {str(error).replace('variables', 'groups')}"
            ) from None
        table = symmetrised(given, "average", groups.names)
    sizes = np.bincount(groups.index, weights != 0)
    defined = np.outer(sizes, sizes) > np.diag(sizes)
    if (gaps := defined & ~np.isfinite(table)).any():
        raise InputError(f"average has no number for the groups {first_entry(gaps, groups.names)[1]}. Give it one.")
    return np.where(defined, table, np.nan)


def place_sums(table: FloatArray, groups: Groups, weights: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the groups whose sums are not zero, and a unit vector along each of those sums."""
    lengths = np.array(
        [_length(table[k, k], weights[members], groups.names[k]) for k, members in enumerate(groups.members)]
    )
    products, reach = np.nan_to_num(table), np.outer(lengths, lengths)
    np.fill_diagonal(products, lengths**2)
    if (faults := np.abs(products) > reach + END_TOLERANCE).any():
        index, pair = first_entry(faults, groups.names)
        raise InfeasibleError(
            f"No correlation matrix has the average {table[index]:.15g} between the groups {pair}. Given the averages "
            f"within them, it must be from {-reach[index]:z.15g} to {reach[index]:.15g}. "
            "Bring it nearer to 0, or raise those.",
            (-float(reach[index]), float(reach[index])),
        )
    placed = np.flatnonzero(lengths > 0)
    if (axes := _axes(products, lengths, placed)) is None:
        conflict = [groups.names[k] for k in _conflict(products, lengths, placed)]
        raise InfeasibleError(
            f"No correlation matrix has these averages for the groups {listing(conflict, 20)}. "
            "Without any one of them, the rest of those are possible. Bring the averages between them nearer to 0, "
            "or raise those within them."
        )
    return placed, axes


def _length(average: float, weights: FloatArray, name: object) -> float:
    if np.count_nonzero(weights) < 2:
        return float(weights.any())
    weighting = Weighting.of(weights[weights != 0])
    try:
        return float(weighting.length(weighting.attainable(average))[0]) / (1 + weighting.others)
    except InfeasibleError as error:
        raise InfeasibleError(f"In the group {listing([name])}: {error}", error.attainable) from None


def _cosines(products: FloatArray, lengths: FloatArray, chosen: IntArray) -> FloatArray:
    return products[np.ix_(chosen, chosen)] / np.outer(lengths[chosen], lengths[chosen])


def _axes(products: FloatArray, lengths: FloatArray, chosen: IntArray) -> FloatArray | None:
    """Return unit vectors that give the chosen groups their averages, if there are any."""
    eigenvalues, vectors = np.linalg.eigh(_cosines(products, lengths, chosen))
    axes = vectors * np.sqrt(np.maximum(eigenvalues, 0))
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    sums = axes * lengths[chosen, None]
    return axes if np.abs(sums @ sums.T - products[np.ix_(chosen, chosen)]).max(initial=0) <= END_TOLERANCE else None


def _conflict(products: FloatArray, lengths: FloatArray, chosen: IntArray) -> IntArray:
    """Return groups whose averages are impossible together, but possible without any one of them."""
    involved = chosen[np.argsort(-np.abs(np.linalg.eigh(_cosines(products, lengths, chosen))[1][:, 0]))]
    count = 3
    while count < len(involved) and _axes(products, lengths, involved[:count]) is not None:
        count *= 2
    kept = involved[:count]
    for group in kept[::-1]:
        if _axes(products, lengths, rest := kept[kept != group]) is None:
            kept = rest
    return np.sort(kept)
