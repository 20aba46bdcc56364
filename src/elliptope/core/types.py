"""Type aliases. Those for arguments load neither pandas nor NetworkX."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.int64]
BoolArray: TypeAlias = NDArray[np.bool_]

Labels: TypeAlias = tuple[Hashable, ...]
Dim: TypeAlias = int | Sequence[Hashable]
"""A number of variables, or their labels."""

Seed: TypeAlias = int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator | None


class DeviceArray(Protocol):
    """An array of another library, such as PyTorch or CuPy."""

    def __dlpack__(self) -> Any: ...


if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from typing_extensions import TypeVar

    Frame: TypeAlias = pd.DataFrame
    Series: TypeAlias = pd.Series[Any]
    Graph: TypeAlias = nx.Graph[Any]
    Kind = TypeVar("Kind", bound=FloatArray | Frame | DeviceArray, default=FloatArray)
    """The kind of a result. An argument typed ``Kind | Numbers`` makes it a DataFrame for one, and else an array."""
else:
    from typing import TypeVar

    Frame = Series = Graph = Any
    Kind = TypeVar("Kind")

HostNumbers: TypeAlias = NDArray[Any] | Sequence[Any]
"""Stands in for `Numbers` where a device array gives a result on its device."""
Numbers: TypeAlias = HostNumbers | DeviceArray
MatrixLike: TypeAlias = Numbers | Frame
VectorLike: TypeAlias = Numbers | Series | Mapping[Any, float]
