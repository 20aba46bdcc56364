"""What a fit is asked for, and what it finds for one table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from elliptope.core.types import BoolArray, FloatArray, IntArray

Estimator: TypeAlias = Literal["gaussian", "scores", "t", "likelihood"]
"""The Gaussian law itself, or one of the three fits of a copula."""


@dataclass(frozen=True, eq=False)
class Model:
    """The checked options of a fit."""

    estimator: Estimator = "gaussian"
    mean: FloatArray | None = None
    sd: FloatArray | None = None
    edges: BoolArray | None = None
    precision: bool = False
    shrinkage: bool | float | None = None
    check_scale: bool = True

    @property
    def unit_variances(self) -> bool:
        """Whether the likelihood is maximised with the variances held at 1."""
        return self.sd is not None or self.estimator == "likelihood"


@dataclass(frozen=True, eq=False)
class Spread:
    """The sampling law of each entry, on Fisher's scale atanh(r): normal, with a variance of about `unit` / `rows`."""

    centre: FloatArray
    """The correlation that an interval is built around."""
    unit: FloatArray
    rows: FloatArray
    """The number of complete and independent rows that would be as informative."""
    drag: FloatArray | float = 0.0
    """How far noise in the ranks draws the centre toward zero."""
    widened: tuple[str, ...] = ()
    """What the rows showed that the model does not allow for."""


@dataclass(eq=False)
class Estimate:
    """The fit of one table or matrix that needed more than the arithmetic that a stack shares."""

    matrix: FloatArray
    moments: FloatArray
    n: int
    loglik: float = 0.0
    proven: bool = False
    steps: int = 0
    shrinkage: float = 0.0
    repair: float = 0.0
    df: float | None = None
    mean: FloatArray | None = None
    sd: FloatArray | None = None
    overlap: IntArray | None = None
    """None if no row has a gap."""
    notes: list[str] = field(default_factory=list)
    spread: Callable[[bool], Spread] | None = None
    """Takes whether the rows may be autocorrelated. None for a shrunk estimate."""
