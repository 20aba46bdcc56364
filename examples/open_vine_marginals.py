"""Left open by van der Brug (2025): the density of equation 3.8, and a C-vine's marginals above three variables."""

import numpy as np
from common import Example, panels, show
from scipy import stats

import elliptope as el

example = Example(__doc__)
count, partial = example.size(200_000, 1000), stats.beta(2, 5, loc=-1, scale=2)


def density_of_c23(values, nodes=200):
    """Integrate equation 3.8 over C12 and C13, by Gauss-Legendre quadrature."""
    x, weights = np.polynomial.legendre.leggauss(nodes)
    masses, roots = weights * partial.pdf(x), np.sqrt(np.outer(1 - x**2, 1 - x**2))
    return np.array([masses @ (partial.pdf((value - np.outer(x, x)) / roots) / roots) @ masses for value in values])


figure, [three, eight, box] = panels("222", width=4.2, height=3.6)
draws, grid = el.CVine(3, (2, 5)).sample(count, rng=1), np.linspace(-1, 1, example.size(101, 11))
el.plot.marginals(draws, entries=[(2, 3)], labels=[1, 2, 3], ax=three).set_title("p = 3; dotted: equation 3.8")
three.plot(grid, density_of_c23(grid), "k:")

# All entries in a row share a law, so one from each row shows them all.
law, one_per_row = el.CVine(range(1, 9), (2, 5)), [(row, 8) for row in range(1, 8)]
draws = law.sample(count, rng=2)
el.plot.marginals(draws, entries=one_per_row, labels=law.labels, ax=eight).set_title("p = 8")
el.plot.boxes(draws, entries=one_per_row, labels=law.labels, ax=box).set_title("p = 8")
example.save(figure, "open_vine_marginals")

last = draws[:, :7, 7]
table = {"exact mean": law.mean()[8][:7], "drawn": last.mean(axis=0), "exact sd": law.var()[8][:7] ** 0.5}
show("Beta(2, 5) partials: an entry of each row", table | {"drawn sd": last.std(axis=0)})
