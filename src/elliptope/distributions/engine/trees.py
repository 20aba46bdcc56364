"""The law of the partial correlations in one tree of a C-vine: a Beta, or any SciPy distribution."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from elliptope.core.checks import is_ordered
from elliptope.core.errors import InputError
from elliptope.core.types import FloatArray
from elliptope.distributions.engine.variates import as_shape


class Moments(NamedTuple):
    """What the entries' means and variances need to know about a tree's partial correlation X."""

    mean: float
    square: float
    """E X²."""
    sine: float
    """E sqrt(1 - X²)."""
    mixed: float
    """E X sqrt(1 - X²)."""


def _log_gamma_ratio(x: float) -> float:
    """Return log h(x), where h(x) = Γ(x + ½)² / (x Γ(x)²)."""
    if x <= 50:
        return 2 * (math.lgamma(x + 0.5) - math.lgamma(x)) - math.log(x)
    y = 1 / x  # The difference of log-gamma values would cancel here.
    return y * (-1 / 4 + y * y * (1 / 96 + y * y * (-1 / 320 + y * y * 17 / 7168)))


class BetaTree(NamedTuple):
    """2W - 1, where W is Beta(a, b)."""

    a: float
    b: float

    @property
    def log_shrink(self) -> float:
        """The log of (E sqrt(1 - X²))² / (1 - (E X)²)."""
        return _log_gamma_ratio(self.a) + _log_gamma_ratio(self.b)

    def moments(self) -> Moments:
        a, b = self
        mean, spread = (a - b) / (a + b), 4 * (a / (a + b)) * (b / (a + b))
        sine = math.sqrt(spread * math.exp(self.log_shrink))
        return Moments(mean, mean**2 + spread / (a + b + 1), sine, sine * (a - b) / (a + b + 1))


@dataclass(frozen=True)
class ScipyTree:
    """A frozen SciPy distribution, or one of SciPy's newer random variables."""

    law: Any

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Any:
        if hasattr(self.law, "rvs"):
            return self.law.rvs(size=shape, random_state=rng)
        return self.law.sample(shape, rng=rng)

    def logpdf(self, partials: FloatArray) -> Any:
        # SciPy's newer random variables all have both methods, and a discrete one has an infinite density.
        if hasattr(self.law, "pmf") and self.law.pmf(self.law.median()) > 0:
            raise InputError("A C-vine with a discrete tree has no density. Use continuous laws.")
        return self.law.logpdf(partials)

    def moments(self) -> Moments:
        def sine(x: Any) -> Any:
            return np.sqrt(np.maximum(1 - x * x, 0))

        mean = float(self.law.mean())
        return Moments(mean, self._expect(np.square), self._expect(sine), self._expect(lambda x: x * sine(x)))

    def _expect(self, function: Callable[[Any], Any]) -> float:
        from scipy.integrate import cubature

        if not hasattr(self.law, "logpdf"):
            return float(self.law.expect(function))
        # Over the quantiles, a narrow peak or an infinite density is no harder than a flat one.
        quantile = self.law.ppf if hasattr(self.law, "ppf") else self.law.icdf

        def integrand(levels: FloatArray) -> Any:
            return function(quantile(levels[:, 0]))

        return float(cubature(integrand, [0], [1], rtol=0, atol=1e-12).estimate)


class ScipyLaw(Protocol):
    def support(self) -> object: ...


Tree: TypeAlias = BetaTree | ScipyTree
TreeLaw: TypeAlias = Sequence[float] | FloatArray | ScipyLaw
"""What a caller gives for a tree: two Beta shapes, or a SciPy distribution."""


def as_trees(partials: Any, dim: int) -> tuple[Tree, ...]:
    """Return the p - 1 trees, from one law for all or from a list with a law for each."""
    if hasattr(partials, "support") or not is_ordered(partials):
        return (_as_tree(partials, "partials"),) * (dim - 1)
    laws = list(partials)
    if laws and not any(np.iterable(law) or hasattr(law, "support") for law in laws):
        return (_as_tree(laws, "partials"),) * (dim - 1)
    if len(laws) != dim - 1:
        raise InputError(
            f"partials lists {len(laws)} laws, but {dim} variables have {dim - 1} trees. "
            "Give one law for each tree, or a single pair (a, b) for all."
        )
    return tuple(_as_tree(law, f"tree {number} of partials") for number, law in enumerate(laws, 1))


def _as_tree(law: Any, name: str) -> Tree:
    try:
        if not hasattr(law, "support"):
            a, b = law if is_ordered(law) else []
        else:
            low, high = map(float, law.support())
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be a pair (a, b) of Beta shapes or one SciPy distribution with its parameters, got {law!r}."
        ) from None
    if not hasattr(law, "support"):
        return BetaTree(as_shape(a, f"a in {name}"), as_shape(b, f"b in {name}"))
    if not -1 - 1e-12 <= low <= high <= 1 + 1e-12:
        raise InputError(
            f"{name} ranges over [{low:g}, {high:g}], but partial correlations lie in [-1, 1]. "
            "Scale or truncate it, as in scipy.stats.beta(a, b, loc=-1, scale=2)."
        )
    return ScipyTree(law)
