"""How much does an insurer's capital depend on the correlations, if only their plain average is agreed?

The capital is √(w'Cw), for the stand-alone charges w. The matrix is that of Solvency II's market risk module, and
the charges are invented. Give your own with: insurer_capital.py MATRIX --charges 120 480 ...
"""

from pathlib import Path

import numpy as np
from common import Example, panels, show

import elliptope as el

example = Example(
    __doc__,
    {
        "file": {"nargs": "?", "type": Path, "default": Path(__file__).with_name("solvency2_market.csv")},
        "--charges": {"nargs": "+", "type": float, "default": [120, 480, 150, 310, 40, 90], "help": "one per row"},
    },
)
charges = np.array(example.options.charges)
try:
    standard = el.read_matrix(example.options.file)
    el.average_correlation(standard, charges)  # Refuses charges that do not fit the matrix.
    average = el.average_correlation(standard)
    draws = el.FixedAverage(len(standard), average).sample(example.size(500_000, 1000), rng=1)
except el.ElliptopeError as error:
    example.fail(str(error))


def capital(matrices):
    return np.sqrt(np.maximum(np.asarray(matrices) @ charges @ charges, 0))


def extreme(sign):
    """The matrix nearest to a target far out along ww' has the largest w'Cw, to within p² max(w)² / 20,000."""
    target = standard * 0 + sign * 1e4 * np.outer(charges / charges.max(), charges / charges.max())
    return el.nearest(target.mask(np.eye(len(target), dtype=bool), 1), average=average, min_eigenvalue=0).matrix


best, worst, capitals = extreme(-1), extreme(1), capital(draws)
marks = {"best case": capital(best), "given matrix": capital(standard), "worst case": capital(worst)}
figure, [spread, matrix] = panels("22", width=5.6, height=4.4)
spread.hist(capitals, 80, density=True, color="#0072B2", alpha=0.6, label="all such matrices, equally likely")
for (name, value), dashes in zip(marks.items(), [":", "-", "--"], strict=True):
    spread.axvline(value, color="#D55E00", linestyle=dashes, label=f"{name}: {value:.4g}")
spread.set(xlabel="capital", ylabel="density", title=f"Average correlation {average:.3f}")
spread.legend(fontsize="small", edgecolor="none")
el.plot.heatmap(worst, ax=matrix).set_title("The worst case")
example.save(figure, "insurer_capital")

quantiles = {f"{share:.1%}": np.quantile(capitals, share) for share in (0.005, 0.5, 0.995)}
show("Capital", [marks | quantiles | {"no diversification": charges.sum()}], decimals=1)
