"""Sectors: which group each variable is in."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elliptope.core.checks import is_ordered
from elliptope.core.errors import InputError
from elliptope.core.labels import as_labels, is_frame, is_series, listing, name_variables
from elliptope.core.types import IntArray, Labels, Series

GroupsLike: TypeAlias = Sequence[Hashable] | NDArray[Any] | Series | Mapping[Any, Any]
"""Each variable's group: in order, by label, or as a mapping from each group to a list of its variables."""


@dataclass(frozen=True, eq=False)
class Groups:
    names: Labels
    """In the order in which they first appear among the variables."""
    index: IntArray
    """For each variable, the position of its group in `names`."""

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def sizes(self) -> IntArray:
        return np.bincount(self.index)

    @cached_property
    def members(self) -> list[IntArray]:
        """The positions of each group's variables, ascending."""
        return np.split(np.argsort(self.index, kind="stable"), self.sizes.cumsum()[:-1])

    def position(self, name: Hashable) -> int:
        """Return where a group stands in `names`."""
        if name not in self.names:
            raise InputError(f"There is no group {listing([name])}. The groups are {listing(self.names, 20)}.")
        return self.names.index(name)


def as_groups(groups: GroupsLike, dim: int, labels: Labels | None) -> Groups:
    """Return the groups of `dim` variables. A Series or a mapping is aligned by label, or else by position from 0.

    >>> found = as_groups({"Bond": "Rates", "Bank": "Equity", "Oil": "Equity"}, 3, ("Bank", "Bond", "Oil"))
    >>> found.names, found.index
    (('Equity', 'Rates'), array([0, 1, 0]))
    """
    given, own = _split(groups)
    if own is not None:
        variables = tuple(range(dim)) if labels is None else labels
        known = set(variables)
        if unknown := [label for label in own if label not in known]:
            raise InputError(
                f"groups has labels ({listing(own, 3)}) but the variables have none to match them with. "
                "Label both, or pass groups as a plain list."
                if labels is None
                else f"groups has {listing(unknown)}, not among the variables {listing(labels)}. "
                "Mend the spelling, or leave out what is not a variable."
            )
        given = list(map(dict(zip(own, given, strict=True)).get, variables))
    if len(given) != dim:
        raise InputError(f"groups must name one group for each of {dim} variables, but it has {len(given)} entries.")
    if not all(isinstance(name, Hashable) for name in given):
        raise InputError("groups must give each variable one name or number, as in ['Equity', 'Equity', 'Rates'].")
    if homeless := [position for position, name in enumerate(given) if _is_blank(name)]:
        raise InputError(
            f"groups gives no group to {name_variables(labels, homeless)}. "
            "Every variable needs one, and may be alone in it."
        )
    position: dict[Hashable, int] = {}
    index = np.array([position.setdefault(name, len(position)) for name in given], np.int64)
    return Groups(tuple(position), index)


def _split(groups: Any) -> tuple[list[Any], Labels | None]:
    """Return the group of each variable, and the variables' labels if there are any."""
    if isinstance(groups, Mapping):
        if groups and all(isinstance(value, list | set | range | np.ndarray) for value in groups.values()):
            names = [name for name, members in groups.items() for _ in members]
            return names, as_labels((member for members in groups.values() for member in members), "groups")
        return list(groups.values()), tuple(groups)
    if is_frame(groups) or not is_ordered(groups):
        raise InputError(f"groups must be a list, a Series or a mapping, got a {type(groups).__name__}.")
    names = groups.tolist() if hasattr(groups, "tolist") else list(groups)
    return names, as_labels(groups.index, "groups") if is_series(groups) else None


def _is_blank(name: Any) -> bool:
    # NaN differs from itself, and pandas' NA refuses to be compared.
    return name is None or type(name).__name__ == "NAType" or name != name or name == ""
