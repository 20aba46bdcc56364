"""Van der Brug (2025), figures 3.1 to 3.4 and tables 3.1 and 3.2: matrices from partial correlations.

Correction: the tables are said to come from Beta(2, 5) partials, but match Beta(2, 2) in the first tree and
Beta(5, 5) in the second. Both are shown.
"""

import numpy as np
import pandas as pd
from common import THREE, Example, entries, panels, show
from scipy import stats

import elliptope as el

example = Example(__doc__)
count, grid = example.size(200_000, 1000), np.linspace(-1, 1, 401)[1:-1]


def marginals_beside_beta(eta, ax):
    el.plot.marginals(el.LKJ(3, eta).sample(count, rng=2), labels=THREE, bins=40, ax=ax)
    ax.plot(grid, stats.beta(eta + 0.5, eta + 0.5, loc=-1, scale=2).pdf(grid), "k:", scaley=False)
    ax.set_title(f"dotted: Beta({eta + 0.5}, {eta + 0.5})", fontsize="medium")


figure, [first, second, flat] = panels("332", width=3.7, height=3.5)
el.plot.elliptope(el.LKJ(3).sample(1000, rng=1), labels=THREE, ax=first)
el.plot.elliptope(el.LKJ(3).sample(1000, rng=1), labels=THREE, view=(35.3, 45), ax=second)
marginals_beside_beta(1, flat)
example.save(figure, "thesis_3_1_uniform")

figure, top, bottom = panels("3333", "2222")
for eta, body, flat in zip([0.1, 2, 10, 50], top, bottom, strict=True):
    el.plot.elliptope(el.LKJ(3, eta).sample(1000, rng=1), labels=THREE, ax=body).set_title(f"eta = {eta}")
    marginals_beside_beta(eta, flat)
example.save(figure, "thesis_3_2_3_3_lkj")

readings = {"Beta(2, 5)": (2, 5), "Beta(2, 2), then Beta(5, 5)": [(2, 2), (5, 5)]}
figure, *rows = panels("22", "22", width=4.6)
for row, permute, table in zip(rows, [False, True], ["3.1", "3.2, permuted"], strict=True):
    quantiles = {}
    for ax, (name, partials) in zip(row, readings.items(), strict=True):
        draws = el.CVine(3, partials, permute=permute).sample(count, rng=3)
        el.plot.marginals(draws, labels=THREE, bins=40, ax=ax).set_title(name + ", permuted" * permute)
        quantiles[name] = entries(draws).quantile([0.05, 0.25, 0.5, 0.75, 0.95])
    show(f"Table {table}: quantiles", pd.concat(quantiles, axis=1))
example.save(figure, "thesis_3_4_asymmetric")

partials = np.zeros((4, 4))
partials[np.tril_indices(4, -1)] = [0.786, -0.166, 0.676, -0.312, 0.084, 0.468]
show(
    "The worked example of chapter 3", pd.DataFrame(el.from_partials(partials), index=range(1, 5), columns=range(1, 5))
)
