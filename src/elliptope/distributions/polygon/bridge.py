"""Draw the angles of a closed polygon whose sides point in independent uniform directions.

In m dimensions each cosine has density proportional to (1 - c²)^(b - 1), with b = (m - 1)/2. The walk
is conditioned to close, exactly, by rejection. Step i is tilted by exp(-θ_i length²) so that it follows a
guide. The log of the tilted step's normalising constant is concave in the length² before it; its tangent
at the guide is absorbed in θ_(i-1), and the gap to the tangent is paid for by a survival test. A last
test weighs the chance that the remaining two sides close the polygon. Any guide gives the same law.
"""

import math

import numpy as np

from elliptope.core.errors import ConvergenceError
from elliptope.core.types import FloatArray
from elliptope.distributions.polygon.partial_sums import COSINE, SINE, WEIGHT
from elliptope.distributions.polygon.quadrilaterals import draw_quadrilaterals
from elliptope.distributions.polygon.tilted_cosine import (
    acceptance_table,
    log_acceptance,
    log_less_linear,
    tilted_cosine,
)
from elliptope.distributions.polygon.walks import LEAD, LONGEST, SLACK, advance, closing_angle, guide_walk
from elliptope.runtime.jit import kernel, lean_helper

_MOST_PROPOSALS = 10**6
_LOOSENESS = 1e-3
"""How far the closing bound may be above its peak, in logs. It costs that share of the proposals."""

# A plan has a column for each step. The guide's values are those before the step.
_LENGTH, _DEFICIT, _SHAPE, _PULL, _R, _LOG_P, _SLOPE, _CURVATURE = range(8)
# Its last column describes the closing test instead.
_TILT, _PEAK, _HEADROOM, _NARROWED = range(_SHAPE, _SHAPE + 4)


def draw_angles(rng: np.random.Generator, eta: float, closures: FloatArray, steps: FloatArray) -> int:
    """Fill in the angles of `steps`, whose weights are the ascending sides, for vectors as in LKJ(eta).

    `closures` has one row for all draws, or one for each. Return the number of proposals.
    """
    dim = steps.shape[1]
    if dim == 3 and eta <= 0.5:
        return draw_quadrilaterals(rng, eta, closures, steps)
    b = eta + (dim - 2) / 2
    plans = np.zeros((len(closures), 8, dim))
    tables = np.zeros((2, 1, 4)) if dim == 2 else np.stack([acceptance_table(b), acceptance_table(b - 0.5)])
    if dim > 2:
        _plan(b, tables, closures, np.ascontiguousarray(steps[: len(closures), :, WEIGHT]), plans)
    proposals = _draw(rng, b, tables, closures, plans, steps)
    if proposals < 0:
        raise ConvergenceError(
            f"No draw was accepted in {_MOST_PROPOSALS} proposals. Bring eta nearer to 1, or the weights together."
        )
    return proposals


@kernel
def _plan(b: float, tables: FloatArray, closures: FloatArray, all_sides: FloatArray, plans: FloatArray) -> None:
    last = all_sides.shape[1] - 1
    for n in range(len(plans)):
        sides, closure, plan = all_sides[n], closures[n], plans[n]
        if closure[SLACK] <= 0:
            continue
        # This multiple of the guide's gradient is the best tilt when the polygon is nearly straight.
        theta = -(b - 1 / last) * guide_walk(sides, closure, plan[_LENGTH, 1:], plan[_DEFICIT, 1:])
        narrowed = _plan_closing(b - 1, theta, sides, closure, plan)
        for i in range(last - 1, 0, -1):
            which = int(narrowed and i == last - 1)
            shape, pull = b - which / 2, -2 * theta * sides[i]
            kappa = pull * plan[_LENGTH, i]
            r = math.sqrt(shape * shape + kappa * kappa)
            log_p, derivative = log_acceptance(tables[which], kappa / (shape + r))
            slope = derivative * 2 * shape / ((shape + r) * (shape + r))
            curvature = (r / (shape + r) + slope) / (2 * r)
            plan[_SHAPE, i], plan[_PULL, i], plan[_R, i] = shape, pull, r
            plan[_LOG_P, i], plan[_SLOPE, i], plan[_CURVATURE, i] = log_p, slope, curvature
            theta -= curvature * pull * pull


@lean_helper
def _plan_closing(a: float, theta: float, sides: FloatArray, closure: FloatArray, plan: FloatArray) -> bool:
    """Bound the closing weight (1 - c²)^a exp(θ length²) / length, as a function of u = length² - lead².

    All but 1 / length is log-concave. That factor is bounded by a chord in logs or, where lead is too
    small for that, by narrowing the step before: drawn in one dimension fewer, it brings a factor
    sine / length, which is at most 1 / side. Return whether it is narrowed.
    """
    lead, slack = closure[LEAD], closure[SLACK]
    floor, span = lead * lead, 4 * closure[LONGEST] * sides[-1]
    reach = min(span, slack * (slack + 2 * lead))
    length, before = plan[_LENGTH, -1], plan[_LENGTH, -2]
    typical = (slack - plan[_DEFICIT, -1]) * (length + lead)
    chord = -0.5 * math.log1p(reach / floor) / reach
    overshoot = max(plan[_DEFICIT, -1] - plan[_DEFICIT, -2], 0.0)
    _, sine = closing_angle(before, overshoot, sides[-2], length - sides[-2])
    narrowed = not chord * typical + 0.5 * math.log1p(typical / floor) < math.log(length / (sides[-2] * sine))

    tilt = theta if narrowed else theta + chord
    low, high, gradient = 1e-30 * reach, reach, 0.0
    for _ in range(64):
        u = math.sqrt(low * high)
        slope = a * (floor / (u * (u + floor)) - 1 / (span - u)) + tilt
        low, high, gradient = (u, high, slope) if slope > 0 else (low, u, gradient)
        if high < 2 * low and gradient * (high - low) < _LOOSENESS:
            break
    plan[_TILT, -1], plan[_PEAK, -1], plan[_NARROWED, -1] = theta, low, narrowed
    plan[_HEADROOM, -1] = gradient * (high - low) + (tilt - theta) * low
    return narrowed


@kernel
def _draw(
    rng: np.random.Generator, b: float, tables: FloatArray, closures: FloatArray, plans: FloatArray, steps: FloatArray
) -> int:
    last = steps.shape[1] - 1
    proposals = 0
    for n in range(len(steps)):
        closure, plan, walk = closures[min(n, len(plans) - 1)], plans[min(n, len(plans) - 1)], steps[n]
        if closure[SLACK] <= 0:
            for i in range(last + 1):
                walk[i, COSINE], walk[i, SINE] = 1.0, 0.0
            continue
        limit = proposals + _MOST_PROPOSALS
        while not _propose(rng, b, tables, closure, plan, walk):
            proposals += 1
            if proposals == limit:
                return -1
        proposals += 1
    return proposals


@lean_helper
def _propose(
    rng: np.random.Generator, b: float, tables: FloatArray, closure: FloatArray, plan: FloatArray, walk: FloatArray
) -> bool:
    """Walk once. One exponential variate pays for every test, each of which has the chance exp(-cost)."""
    last = len(walk) - 1
    allowance = rng.standard_exponential()
    squared, length, deficit = walk[0, WEIGHT] ** 2, walk[0, WEIGHT], 0.0
    for i in range(1, last):
        shape, pull, guide_r = plan[_SHAPE, i], plan[_PULL, i], plan[_R, i]
        kappa = pull * length
        r = math.sqrt(shape * shape + pull * pull * squared)  # This need not wait for the root in length.
        x = kappa / (shape + r)
        if i > 1:
            # The gap to the tangent, in terms that are all of second order in the distance from the guide.
            off = pull * pull * (length + plan[_LENGTH, i]) * (plan[_DEFICIT, i] - deficit) / (r + guide_r)
            log_p, _ = log_acceptance(tables[int(shape < b)], x)
            allowance -= (plan[_CURVATURE, i] * off + plan[_SLOPE, i]) * off - (log_p - plan[_LOG_P, i])
            allowance -= shape * log_less_linear(off / (shape + guide_r))
            if allowance < 0:
                return False
        plus, minus = tilted_cosine(rng, shape, kappa, r, x)
        walk[i, COSINE], walk[i, SINE] = (plus - minus) / 2, math.sqrt(plus * minus)
        squared, length, deficit = advance(length, deficit, walk[i, WEIGHT], plus, minus)

    side, lead = walk[last, WEIGHT], closure[LEAD]
    overshoot = closure[SLACK] - deficit
    if last > 1:
        floor, span, peak = lead * lead, 4 * closure[LONGEST] * side, plan[_PEAK, last]
        u = overshoot * (length + lead)
        if not 0 < u < span:
            return False
        allowance += (b - 1) * math.log(u * (span - u) * (peak + floor) / (peak * (span - peak) * (u + floor)))
        allowance += plan[_TILT, last] * (u - peak) - plan[_HEADROOM, last]
        if plan[_NARROWED, last]:
            allowance += math.log(walk[last - 1, WEIGHT] * walk[last - 1, SINE] / length)
        else:
            allowance -= 0.5 * math.log(1 + u / floor)
        if not allowance > 0:
            return False
    walk[last, COSINE], walk[last, SINE] = closing_angle(length, overshoot, side, lead)
    return True
