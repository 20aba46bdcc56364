"""Check the draws and the entries that a picture is asked to show."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from elliptope.core.checks import as_floats
from elliptope.core.errors import InputError
from elliptope.core.labels import in_order, listing, split_dim, split_matrix
from elliptope.core.matrices import ROUNDING, first_entry, require_finite
from elliptope.core.types import Dim, FloatArray, Labels, MatrixLike, Numbers
from elliptope.plot.text import shown

NamedDraws: TypeAlias = MatrixLike | Mapping[Any, MatrixLike]
"""A stack of matrices, or several under their names."""
Entries: TypeAlias = Iterable[Iterable[Hashable]]
"""Pairs of variables."""


def as_draws(draws: MatrixLike, labels: Dim | None = None, name: str = "draws") -> tuple[FloatArray, Labels | None]:
    """Return one matrix or a stack as an (n, p, p) array, which must not be written to, and its labels."""
    if hasattr(draws, "sample_cholesky"):
        raise InputError(f"{name} is a distribution. Pass its draws, such as law.sample(1000).")
    values, own = split_matrix(draws, name, stack=True)
    dim = values.shape[-1]
    if dim < 2 or not values.size:
        raise InputError(f"{name} must hold at least one matrix of at least 2 variables, got shape {values.shape}.")
    if not max(values.max(), -values.min()) <= 1 + ROUNDING:
        require_finite(values, name, own)
        index, entry = first_entry(np.abs(values) > 1 + ROUNDING, own)
        raise InputError(f"{name} has {values[index]:g} at {entry}. Convert covariances with from_covariance.")
    if labels is not None:
        count, labels = split_dim(labels)
        if count != dim:
            raise InputError(f"There are {count} labels, but {name} has {dim} variables.")
    return in_order(values, own, labels, name).reshape(-1, dim, dim), labels or own


def named_draws(draws: NamedDraws, labels: Dim | None = None) -> tuple[list[tuple[str, FloatArray]], Labels | None]:
    """Return the stacks of a mapping with their names, or a lone stack with an empty name, and the labels."""
    if not isinstance(draws, Mapping):
        stack, labels = as_draws(draws, labels)
        return [("", stack)], labels
    if not draws:
        raise InputError("draws is an empty mapping. Give it a name and a stack of matrices.")
    checked = [(shown(key, 48), *as_draws(value, labels, f"draws[{key!r}]")) for key, value in draws.items()]
    return [(name, stack) for name, stack, _ in checked], checked[0][2]


def as_entries(entries: Entries, dim: int, labels: Labels | None) -> list[tuple[int, int]]:
    """Return the positions of pairs of variables, which are named by label if there are labels."""
    position = {label: index for index, label in enumerate(labels or range(dim))}
    try:
        pairs = [(position[first], position[second]) for first, second in entries]
    except (KeyError, TypeError, ValueError):
        pairs = []
    if not pairs or any(first == second for first, second in pairs):
        raise InputError(
            f"entries must list pairs of different variables, got {entries!r}. The variables are {listing(position)}."
        )
    return pairs


def as_levels(values: float | Numbers, name: str, low: float, high: float) -> list[float]:
    """Return one number or several, each from `low` to `high`."""
    levels = as_floats(values, name).ravel()
    if not ((low <= levels) & (levels <= high)).all():
        raise InputError(f"{name} must lie between {low:g} and {high:g}, got {listing(levels)}.")
    return list(levels.tolist())
