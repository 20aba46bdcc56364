"""Laws in which every entry has the same mean, and the closed-form rules for the Beta shapes of their C-vines."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from elliptope.core.checks import as_positive, as_real
from elliptope.core.errors import InfeasibleError, InputError
from elliptope.core.linalg.products import reorder
from elliptope.core.types import Dim, FloatArray, MatrixLike
from elliptope.distributions.cvine import CVine
from elliptope.distributions.engine.base import Distribution
from elliptope.distributions.engine.blend import Blend, largest_sd, vine_mean
from elliptope.distributions.engine.trees import BetaTree, TreeLaw
from elliptope.distributions.engine.variates import LARGEST_SHAPE, SMALLEST_SHAPE, as_shape, permutations

_SMALLEST_SD = 1e-12
_SAFE_SHAPE = 0.5
"""With a smaller Beta shape, over one partial correlation in ten million is ±1 to rounding."""


class FixedExpectation(CVine):
    """Matrices in which every entry has a given mean and, if you wish, a given standard deviation.

    The law is a C-vine with Beta trees. Where `sd` is too wide for trees that give each entry the same
    variance, at about 1 / sqrt(p), a narrower vine is blended with a random one-factor matrix.
    Such a blend has no `betas` and no density.

    The default rule reaches every mean in (-1/(p - 1), 1), and is ``LKJ(dim)`` at mean 0. Only the
    expectation is fixed: to fix each draw's own average, use `FixedAverage`.

    Parameters
    ----------
    dim : int or list of labels
        The number of variables.
    expectation : float
        The mean of every entry.
    sd : float, optional
        The standard deviation of every entry. No law can exceed sqrt(1 - expectation²), and this one
        reaches 99.99% of that, or less for an odd p with an expectation below -1/p.
    beta_a : float, optional
        Use van der Brug's rule instead, in which every tree has this first shape.
    permute : bool
        Shuffle the variables in each draw, so that the entries share their whole law.

    Raises
    ------
    InfeasibleError
        If the rule cannot reach the request. The message says what it can reach.

    References
    ----------
    Van der Brug (2025), Generating random correlation matrices with constraints, section 3.2.

    Examples
    --------
    >>> FixedExpectation(3, 0.4, beta_a=2).betas.round(3)
    array([[2.   , 0.857],
           [2.   , 0.802]])
    """

    expectation: float
    sd: float | None
    beta_a: float | None
    _blend: Blend | None = None
    _parameter_names = ("expectation", "sd", "beta_a", "permute")

    def __init__(
        self,
        dim: Dim,
        expectation: float,
        *,
        sd: float | None = None,
        beta_a: float | None = None,
        permute: bool = True,
    ) -> None:
        Distribution.__init__(self, dim)
        mean = as_real(expectation, "expectation")
        if sd is not None and beta_a is not None:
            raise InputError("sd and beta_a each fix the trees' shapes. Give only one of them.")
        lowest = -1 / max(self.dim - 1, 1)
        if not lowest < mean < 1 or 1 + (self.dim - 1) * mean <= 0:
            raise InfeasibleError(
                f"The expectation {mean:.15g} is out of reach. For {self.dim} variables it must be above "
                f"{lowest:.15g} and below 1. At those ends every draw has that average: use FixedAverage there.",
                (lowest, 1.0),
            )
        if sd is not None:
            sd = as_positive(sd, "sd")
            trees, blend = _trees_with_sd(self.dim, mean, sd)
            self._set(_blend=blend)
        elif beta_a is not None:
            beta_a = as_shape(beta_a, "beta_a")
            trees = _trees_with_beta_a(self.dim, mean, beta_a)
        else:
            trees = tuple(_default_rule(self.dim, mean))
        self._set(expectation=mean, sd=sd, beta_a=beta_a)
        self._set_trees(trees, permute)

    @property
    def betas(self) -> FloatArray:
        """The Beta shapes (a, b) of each tree, with shape (p - 1, 2)."""
        self._require_vine("Beta shapes")
        return self._shapes

    @property
    def partials(self) -> tuple[TreeLaw, ...]:
        """The Beta shapes of each tree, as pairs."""
        self._require_vine("Beta shapes")
        return super().partials

    def logpdf(self, matrix: MatrixLike) -> float | FloatArray:
        """Return the normalised log density, as `CVine.logpdf` does."""
        self._require_vine("density")
        return super().logpdf(matrix)

    def _require_vine(self, what: str) -> None:
        if self._blend is not None:
            raise InputError(
                f"{self!r} has no {what}: so wide an sd is drawn as a blend of a C-vine and a factor model. "
                "Lower sd, or choose the trees yourself with CVine."
            )

    def _draw_matrices(self, rng: np.random.Generator, out: FloatArray) -> None:
        super()._draw_matrices(rng, out)
        if self._blend is not None:
            if not self.permute:  # Only a shuffled vine has one variance for all its entries.
                reorder(out, permutations(rng, len(out), self.dim))
            self._blend.mix_into(rng, out)

    def _draw_cholesky(self, rng: np.random.Generator, out: FloatArray) -> None:
        (CVine if self._blend is None else Distribution)._draw_cholesky(self, rng, out)

    def _entry_moments(self) -> tuple[FloatArray, FloatArray]:
        if self._blend is None or self.sd is None:
            return super()._entry_moments()
        return np.full(self.dim, self.expectation), np.full(self.dim, self.sd**2)


def _default_rule(dim: int, mean: float, eta: float = 1.0) -> Iterator[BetaTree]:
    """LKJ's shapes, skewed to the mean, and narrowed for a negative mean so that later trees have room."""
    room = 1 + (dim - 1) * mean
    for later in range(dim - 2, -1, -1):
        shape = (eta + later / 2) / min(1, room)
        one_plus = room - later * mean if mean < 0 else 1 + mean
        odds = one_plus / (1 - mean)
        tree = BetaTree(shape * odds, shape) if mean >= 0 else BetaTree(shape, shape / odds)
        yield tree
        log_shrink = tree.log_shrink
        divisor = one_plus * math.exp(log_shrink)
        # room is 1 + later * mean, which would cancel if it were computed that way.
        mean, room = mean / divisor, (room + one_plus * math.expm1(log_shrink)) / divisor


def _fixed_a_rule(mean: float, a: float) -> Iterator[BetaTree]:
    """Yield trees for as long as they exist."""
    while -1 < mean < 1:
        tree = BetaTree(a, a * (1 - mean) / (1 + mean))
        if not SMALLEST_SHAPE <= tree.b <= LARGEST_SHAPE:
            return
        yield tree
        mean /= (1 + mean) * math.exp(tree.log_shrink)


def _fixed_sd_rule(mean: float, sd: float) -> Iterator[BetaTree]:
    """Yield trees for as long as they exist."""
    variance = sd * sd
    # At the limit itself a tree is a coin toss between ±1, and rounding must not let that through.
    while 0 < variance < (1 - 1e-9) * (spread := (1 - mean) * (1 + mean)):
        size = spread / variance - 1
        tree = BetaTree(size * (1 + mean) / 2, size * (1 - mean) / 2)
        yield tree
        # The recursion for E X², rewritten for the variance so that a small one does not cancel.
        log_shrink = tree.log_shrink
        shrink, kept = math.exp(log_shrink), size / (size + 1)
        following = mean / ((1 + mean) * shrink)
        sine_variance = spread * (-math.expm1(log_shrink) - variance / spread)
        inherited = (
            variance * (2 * mean**2 + variance)
            - 2 * following * mean**2 * spread * shrink * (1 + kept) / (size + 1)
            + following**2 * sine_variance * spread * (kept + shrink)
        )
        mean, variance = following, (variance - inherited) / (spread * kept) ** 2


def _first(trees: Iterator[BetaTree], dim: int) -> tuple[BetaTree, ...]:
    return tuple(itertools.islice(trees, dim - 1))


def _limit(rule: Callable[[float], Iterator[BetaTree]], dim: int, inside: float, outside: float) -> float:
    """Bisect for the value at which a rule stops reaching `dim` variables, rounded inward to 4 digits."""
    while abs(outside - inside) > 1e-7 * abs(outside) + 1e-300:
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if len(_first(rule(middle), dim)) == dim - 1 else (inside, middle)
    unit = 10.0 ** (math.floor(math.log10(abs(inside))) - 3) if inside else 1.0
    return math.trunc(inside / unit) * unit


def _trees_with_beta_a(dim: int, mean: float, a: float) -> tuple[BetaTree, ...]:
    trees = _first(_fixed_a_rule(mean, a), dim)
    if len(trees) < dim - 1:
        low, high = (_limit(lambda value: _fixed_a_rule(value, a), dim, 0, end) for end in (-1, 1))
        raise InfeasibleError(
            f"With beta_a = {a:g}, the expectation {mean:g} allows at most {len(trees) + 1} variables: tree "
            f"{len(trees) + 1} would need a mean outside (-1, 1). For {dim} variables this rule reaches "
            f"expectations from {low:g} to {high:g}. Raise beta_a, or leave it out.",
            (low, high),
        )
    return trees


def _safe_trees(dim: int, mean: float, sd: float) -> tuple[BetaTree, ...] | None:
    """Return the trees that give every entry this mean and sd, if they exist and keep away from ±1."""
    trees = _first(_fixed_sd_rule(mean, sd), dim)
    return trees if len(trees) == dim - 1 and all(min(tree) >= _SAFE_SHAPE for tree in trees) else None


def _trees_with_sd(dim: int, mean: float, sd: float) -> tuple[tuple[BetaTree, ...], Blend | None]:
    if sd < _SMALLEST_SD:
        raise InputError(f"sd must be at least {_SMALLEST_SD:g}, got {sd:g}.")
    if (safe := _safe_trees(dim, mean, sd)) is not None:
        return safe, None
    if sd > (largest := largest_sd(dim, mean)):
        raise InfeasibleError(
            f"With expectation {mean:.15g} and {dim} variables, this law cannot reach sd = {sd:g}. No entry with that "
            f"mean can exceed sqrt(1 - mean²) = {math.sqrt(1 - mean**2):g}, and here sd can be at most {largest:g}.",
            (_SMALLEST_SD, largest),
        )
    eta = float(dim)  # This keeps the vine's eigenvalues near those of a constant matrix.
    while eta < _SMALLEST_SD**-3:
        vine = CVine(dim, trees := tuple(_default_rule(dim, vine_mean(dim, mean, sd), eta)), permute=True)
        if (variance := float(vine._entry_moments()[1][0])) <= sd**2 / 4:
            return trees, Blend.of(dim, mean, sd, variance)
        eta *= 8 * variance / sd**2
    return trees, Blend.of(dim, mean, sd, 0.0)
