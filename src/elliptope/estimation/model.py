"""What a fit is asked for."""

from typing import Literal, NamedTuple, TypeAlias

from elliptope.core.types import BoolArray, FloatArray

Estimator: TypeAlias = Literal["gaussian", "scores", "t", "likelihood", "moments"]
"""The Gaussian law itself, from rows or from moments, or one of the three fits of a copula."""


class Model(NamedTuple):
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
        return self.sd is not None or self.estimator in ("likelihood", "moments")
