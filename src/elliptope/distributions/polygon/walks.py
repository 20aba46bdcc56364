"""The geometry of a closed polygon that is walked from its shortest side to its longest.

A walk is at some `length` from its start, which is its `deficit` short of the sides' total. Both are
kept, because a nearly straight walk leaves a deficit far below the rounding error of its length.
An angle to the walk's direction is given by `plus` = 1 + cosine and `minus` = 1 - cosine.
"""

import math

from elliptope.core.types import FloatArray
from elliptope.distributions.engine.variates import cosine_and_sine
from elliptope.runtime.jit import lean_helper

LONGEST, LEAD, SLACK = range(3)
"""A closure: the longest side, its lead over the next longest, and how far it is below the sum of the others."""


@lean_helper
def advance(length: float, deficit: float, side: float, plus: float, minus: float) -> tuple[float, float, float]:
    """Return the squared length, the length and the deficit after one more side."""
    squared = (length - side) * (length - side) + 2 * length * side * plus
    reached = math.sqrt(squared)
    return squared, reached, deficit + 2 * length * side * minus / (length + side + reached)


@lean_helper
def closing_angle(length: float, overshoot: float, side: float, lead: float) -> tuple[float, float]:
    """Return the cosine and sine at which `side` takes a walk to the length ``side + lead``.

    `overshoot` is ``length - lead``. These are Heron's factors of the triangle.
    """
    plus = (lead + length) * max(2 * side - overshoot, 0.0)
    return cosine_and_sine(plus, max(overshoot, 0.0) * (length + 2 * side + lead))


@lean_helper
def guide_walk(sides: FloatArray, closure: FloatArray, lengths: FloatArray, deficits: FloatArray) -> float:
    """Fill in the walk of the matrix of largest determinant, and return d log(1 - c²) / d length² at its last angle.

    That matrix is diagonal plus rank one. Its walk has length² = S H (1 - H), where H adds up the small
    roots h of h (1 - h) = side² / S, and S = 4 longest² / (y (2 - y)) is fixed by the closure.
    """
    y = _solve_closure(sides, closure)
    longest, total = closure[LONGEST], 0.0
    length = deficit = cosine = sine_squared = 0.0
    for i in range(len(sides)):
        share = sides[i] / longest
        root = math.sqrt(_shortfall(sides, closure, i) * (1 + share) + (share * (y - 1)) ** 2)
        h = share * share * y * (2 - y) / (2 * (1 + root))
        if i == 0:
            length = sides[0]
        else:
            scale = 1 / ((1 - total) * (1 - h))
            cosine, sine_squared = math.copysign(math.sqrt(total * h * scale), y - 2), (1 - total - h) * scale
            if i == len(sides) - 1:
                sine_squared = y / 2 * scale
                break
            minus = sine_squared / (1 + cosine) if cosine > 0 else 1 - cosine
            _, length, deficit = advance(length, deficit, sides[i], 1 + cosine, minus)
        lengths[i], deficits[i] = length, deficit
        total += h
    return float(cosine / sine_squared * (1 / sides[-1] + cosine / length) / length)


@lean_helper
def _shortfall(sides: FloatArray, closure: FloatArray, i: int) -> float:
    """Return 1 - side / longest."""
    return float((closure[LEAD] + (sides[-1] - sides[i])) / closure[LONGEST])


@lean_helper
def _solve_closure(sides: FloatArray, closure: FloatArray) -> float:
    """Find the y at which the guide's deficit is the slack, by regula falsi in its Illinois form.

    The deficit falls from the sides' total at y = 0, and its reciprocal is nearly linear in y.
    """
    longest, slack = closure[LONGEST], closure[SLACK]
    low, low_miss, high, high_miss = 0.0, -longest / (longest + slack), math.inf, 0.0
    y, was_low = 2 * longest / (longest + slack), False
    for _ in range(100):
        deficit = 0.0
        for i in range(len(sides)):
            share, shortfall = sides[i] / longest, _shortfall(sides, closure, i)
            reach = share * (y - 1)
            root = math.sqrt(shortfall * (1 + share) + reach * reach)
            beyond = shortfall * (1 + share) / (root + reach) if reach > 0 else root - reach
            deficit += sides[i] * (shortfall + beyond) / (1 + root)
        miss = slack / max(deficit, 1e-3 * slack) - 1
        if abs(miss) < 1e-9 * longest / (longest + slack):
            break
        if miss < 0:
            low, low_miss, high_miss = y, miss, high_miss / 2 if was_low else high_miss
        else:
            high, high_miss, low_miss = y, miss, low_miss if was_low else low_miss / 2
        was_low = miss < 0
        y = 2 * y / (1 + miss) if high == math.inf else low + (high - low) * low_miss / (low_miss - high_miss)
    return float(y)
