"""Święchowicz and Xiang, figures 1 to 3: Newton's method, homotopy continuation and the likelihood.

Corrections: the cubic of figure 1 has no global maximum, and Newton's method finds its local minimum as readily
as its local maximum. The likelihood lives on the valid matrices, not on the cube, and can have several maxima.
"""

import numpy as np
from common import THREE, Example, panels
from numpy.polynomial import Polynomial
from pandas import DataFrame
from scipy.optimize import linear_sum_assignment

import elliptope as el

example = Example(__doc__)


def labelled(scatter, n):
    return DataFrame(np.array(scatter) / n, index=THREE[: len(scatter)], columns=THREE[: len(scatter)])


figure, [left, right, paths] = panels("222", width=4.2, height=3.6)
cubic, grid = Polynomial([3, -6, -2.5, 1]), np.linspace(-2.6, 5.3, 200)
left.plot(grid, cubic(grid), color="0.2")
right.plot(grid, cubic.deriv()(grid), color="0.2")
right.axhline(0, color="0.7", linewidth=0.8)
for start, colour in [(5, "#0072B2"), (-2, "#D55E00")]:
    steps = [start]
    for _ in range(6):
        steps.append(steps[-1] - cubic.deriv()(steps[-1]) / cubic.deriv(2)(steps[-1]))
    kind = "minimum" if cubic.deriv(2)(steps[-1]) > 0 else "maximum"
    left.plot(steps, cubic(np.array(steps)), "o", color=colour, label=f"from {start} to the {kind} at {steps[-1]:.3f}")
    right.plot(np.repeat(steps, 2), np.outer(cubic.deriv()(np.array(steps)), [0, 1]).ravel(), color=colour)
left.set(title="Figure 1: f(x) = x³ − 2.5x² − 6x + 3", xlabel="x")
left.legend(fontsize="small", frameon=False)
right.set(title="Newton's steps on f′", xlabel="x")

# Equation 12 for A = [[1, 2], [2, 6]] and n = 17, reached from the cube roots of 1.
target, easy = Polynomial([-2 / 17, 7 / 17 - 1, -2 / 17, 1]), Polynomial([-1, 0, 0, 1])
roots = [easy.roots()]
for t in np.linspace(0, 1, 400)[1:]:
    found = ((1 - t) * easy + (0.6 + 0.8j) * t * target).roots()
    roots.append(found[linear_sum_assignment(np.abs(roots[-1][:, None] - found))[1]])
paths.plot(np.real(roots), np.imag(roots), color="0.4")
paths.plot(roots[0].real, roots[0].imag, "o", color="#0072B2", label="roots of x³ − 1")
paths.plot(roots[-1].real, roots[-1].imag, "s", color="#D55E00", label="critical points")
paths.set(title="Figure 2: homotopy paths", xlabel="real part", ylabel="imaginary part", xticks=[-0.5, 0, 0.5, 1])
paths.legend(fontsize="small", frameon=False)
example.save(figure, "likelihood_1_2_methods")

moments = labelled([[83.99, 39.91, 2.66], [39.91, 70.46, -28.02], [2.66, -28.02, 84.40]], 100)
figure, [held, free] = panels("22", width=5.6, height=5)
el.plot.likelihood(moments, 100, entries=[(1, 2), (2, 3)], third=-0.23, newton=False, ax=held)
el.plot.likelihood(moments, 100, entries=[(1, 2), (2, 3)], ax=free)
held.set_title("Figure 3: C(1, 3) held at −0.23")
free.set_title("C(1, 3) at its most likely value")
example.save(figure, "likelihood_3_surface")

figure, axes = panels("222", width=4.8, height=4.6)
cases = [([[1, 2], [2, 6]], 17), ([[7, -2, 4], [-2, 1, -1], [4, -1, 3]], 4), ([[3, 1, 0], [1, 4, 1], [0, 1, 5]], 20)]
for ax, (scatter, n) in zip(axes, cases, strict=True):
    el.plot.likelihood(labelled(scatter, n), n, ax=ax).set_title(f"A = {scatter}, n = {n}", fontsize="medium")
example.save(figure, "likelihood_several_maxima")
