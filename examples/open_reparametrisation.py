"""Appendix 7.3 of Święchowicz and Xiang: the likelihood in terms of r12, r23 and the partial correlation r13;2.

The paper finds this form unbounded. It has two wrong coefficients, and is twice the log-likelihood. Corrected, it
is the same bounded function in other coordinates.
"""

import numpy as np
from common import Example, panels, show

import elliptope as el

example = Example(__doc__)
n, scatter = 100, np.array([[83.99, 39.91, 2.66], [39.91, 70.46, -28.02], [2.66, -28.02, 84.40]])  # Its table 1.
(a11, a12, a13), (_, a22, a23), (_, _, a33) = scatter


def corrected(x, z, w):
    """Return the log-likelihood at r12 = x, r23 = z and r13;2 = w."""
    root = np.sqrt((1 - x**2) * (1 - z**2))
    squares = (a11 - 2 * x * a12 + x**2 * a22) / (1 - x**2) + (a33 - 2 * z * a23 + z**2 * a22) / (1 - z**2)
    cross = (a13 - z * a12 - x * a23 + x * z * a22) / root
    return (
        -(3 * n * np.log(2 * np.pi) + n * np.log(root**2 * (1 - w**2)) + a22 + (squares - 2 * w * cross) / (1 - w**2))
        / 2
    )


def printed(x, z, w):
    """Return half of the paper's formula, which has (x - z)² for x² + z² - 2x²z², and lacks an x beside a23."""
    root = np.sqrt((1 - x**2) * (1 - z**2))
    slips = a22 * ((x - z) ** 2 - (x**2 + z**2 - 2 * x**2 * z**2)) / root**2 + 2 * a23 * (1 - x) * w / root
    return corrected(x, z, w) - slips / (1 - w**2) / 2


x, z, w = np.meshgrid(*[np.tanh(np.linspace(-4, 4, example.size(61, 11)))] * 3)
partials = np.zeros((*x.shape, 3, 3))
partials[..., 1, 0], partials[..., 2, 0], partials[..., 2, 1] = x, z, w  # A C-vine with variable 2 first.
direct = el.loglik(el.from_partials(partials), scatter[np.ix_([1, 0, 2], [1, 0, 2])] / n, n)
best = el.fit_moments(scatter / n, n)
facts = {
    "maximum": f"{best.loglik:.3f}",
    "corrected, highest on a grid": f"{corrected(x, z, w).max():.3f}",
    "its relative error": f"{np.abs(corrected(x, z, w) / direct - 1).max():.0e}",
    "printed, highest on the grid": f"{printed(x, z, w).max():.3g}",
}
show("Log-likelihoods", [facts])

figure, axes = panels("22", width=4.8, height=3.5)
grid, worst = np.linspace(-0.995, 0.995, 400), np.argmax(printed(x, z, w))
places = [(best.matrix[0, 1], best.matrix[1, 2]), (0.7 * np.sign(x.flat[worst]), 0.7 * np.sign(z.flat[worst]))]
for ax, (r12, r23) in zip(axes, places, strict=True):
    ax.plot(grid, corrected(r12, r23, grid), color="#0072B2", label="corrected")
    ax.plot(grid, printed(r12, r23, grid), "--", color="#D55E00", label="as printed")
    ax.axhline(best.loglik, color="0.4", linestyle=":", label="the true maximum")
    ax.set(
        xlabel="r13;2",
        ylabel="log-likelihood",
        ylim=(-800, -200),
        xticks=[-1, 0, 1],
        title=f"r12 = {r12:.2f}, r23 = {r23:.2f}",
    )
    ax.legend(fontsize="small", frameon=False)
example.save(figure, "open_reparametrisation")
