"""Left open by van der Brug (2025): do the entries follow a Beta law once the variables are permuted?

The distance is Kolmogorov's, from the draws of one entry to the most likely Beta law on (-1, 1).
"""

import numpy as np
from common import Example, fit_beta, panels, show
from scipy import stats

import elliptope as el

example = Example(__doc__)
count, grid, table = example.size(100_000, 1000), np.linspace(-1, 1, 401)[1:-1], []

figure, *rows = panels("222", "222", width=3.8)
for row, dim in zip(rows, [5, 15], strict=True):
    laws = {
        "Tuitman, permuted": el.Tuitman(dim, 0.4, permute=True),
        "FixedExpectation": el.FixedExpectation(dim, 0.4),
        "FixedAverage": el.FixedAverage(dim, 0.4),
    }
    for ax, (name, law) in zip(row, laws.items(), strict=True):
        draws = law.sample(count, rng=1)[:, :2, :2]
        beta = fit_beta(draws[:, 0, 1])
        a, b = beta.args[:2]
        el.plot.pooled(draws, ax=ax).set_title(f"{name}, p = {dim}", fontsize="medium")
        ax.plot(grid, beta.pdf(grid), "k:", scaley=False, label=f"Beta({a:.2f}, {b:.2f})")
        ax.legend(loc="upper left", fontsize="small", frameon=False)
        table.append(
            {"law": name, "p": dim, "a": a, "b": b, "distance": stats.kstest(draws[:, 0, 1], beta.cdf).statistic}
        )
example.save(figure, "open_permuted_marginals")
show(f"Beta fits at average 0.4. A true Beta law would stay below {1.63 / count**0.5:.3f} in 99 runs of 100", table)
