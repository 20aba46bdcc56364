"""C-vines in which every entry has the same mean, and the closed-form rules for their Beta shapes."""

import itertools
import math
from collections.abc import Callable, Iterator

from elliptope.core.checks import as_positive, as_real
from elliptope.core.errors import InfeasibleError, InputError
from elliptope.core.types import Dim, FloatArray
from elliptope.distributions.cvine import CVine
from elliptope.distributions.engine.base import Distribution
from elliptope.distributions.engine.trees import BetaTree
from elliptope.distributions.engine.variates import LARGEST_SHAPE, SMALLEST_SHAPE, as_shape

_SMALLEST_SD = 1e-12


class FixedExpectation(CVine):
    """A C-vine with Beta trees in which every entry has a given mean.

    The default rule reaches every mean in (-1/(p - 1), 1), and is ``LKJ(dim)`` at mean 0. Only the
    expectation is fixed: to fix each draw's own average, use `FixedAverage`.

    Parameters
    ----------
    dim : int or list of labels
        The number of variables.
    expectation : float
        The mean of every entry.
    sd : float, optional
        The standard deviation of every entry. It can be at most about 1 / sqrt(p - 1).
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
            trees = _trees_with_sd(self.dim, mean, sd)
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
        return self._shapes


def _default_rule(dim: int, mean: float) -> Iterator[BetaTree]:
    """LKJ's shapes, skewed to the mean, and narrowed for a negative mean so that later trees have room."""
    room = 1 + (dim - 1) * mean
    for later in range(dim - 2, -1, -1):
        shape = (1 + later / 2) / min(1, room)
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


def _trees_with_sd(dim: int, mean: float, sd: float) -> tuple[BetaTree, ...]:
    if sd < _SMALLEST_SD:
        raise InputError(f"sd must be at least {_SMALLEST_SD:g}, got {sd:g}.")
    trees = _first(_fixed_sd_rule(mean, sd), dim)
    if len(trees) < dim - 1:
        largest = _limit(lambda value: _fixed_sd_rule(mean, value), dim, 0, 1)
        raise InfeasibleError(
            f"With expectation {mean:g}, sd = {sd:g} allows at most {len(trees) + 1} variables in a C-vine. "
            f"For {dim} variables sd can be at most {largest:g}.",
            (_SMALLEST_SD, largest),
        )
    return trees
