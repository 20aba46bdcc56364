"""Święchowicz and Xiang, tables 1 to 4: estimates of three correlations.

Corrections: the printed critical points belong to the faulty formula of appendix 7.3, not to the likelihood. The
equations have 15 complex solutions. Newton's method finds the maximum when it starts at the sample correlation.
One printed matrix is indefinite, and the errors of table 4 do not follow from its own columns.
"""

import numpy as np
from common import Example, show

import elliptope as el

example = Example(__doc__)
ABOVE = np.triu_indices(3, 1)
SCATTERS = [  # The table, n, and a11, a12, a13, a22, a23, a33.
    (1, 100, [83.99, 39.91, 2.66, 70.46, -28.02, 84.40]),
    (1, 1000, [1064.31, 664.34, -56.65, 1046.01, -374.37, 1014.02]),
    (1, 10000, [10211.43, 6450.77, -639.90, 10207.43, -3581.70, 10037.0]),
    (2, 100, [121.06, 77.21, -18.45, 104.54, -37.06, 87.23]),
    (2, 1000, [1107.01, 729.04, -23.55, 1058.10, -277.14, 924.09]),
    (2, 10000, [10097.48, 6332.98, -657.10, 10323.37, -3703.83, 10272.4]),
    (3, 100, [106.45, 52.56, 19.55, 74.70, -22.25, 108.49]),
    (3, 1000, [990.01, 645.61, -62.66, 645.61, 1022.90, 1011.59]),
    (3, 10000, [10133.35, 6273.80, -623.43, 10219.34, -3655.68, 10036.5]),
]
TABLE_4 = [  # n, the true correlations and the sample correlations.
    (10, [0.61, -0.35, -0.05], [0.76, -0.44, -0.24]),
    (20, [-0.85, 0.45, -0.51], [-0.90, 0.45, -0.47]),
    (50, [-0.31, -0.02, -0.44], [-0.34, 0.15, -0.47]),
    (100, [0.32, 0.68, 0.53], [0.19, 0.60, 0.46]),
    (200, [0.10, 0.50, -0.77], [0.05, 0.48, -0.81]),
]


def symmetric(values, offset):
    matrix, (rows, columns) = np.eye(3), np.triu_indices(3, offset)
    matrix[rows, columns] = matrix[columns, rows] = values
    return matrix


rows = []
for table, n, values in SCATTERS:
    moments = symmetric(values, 0) / n
    if np.linalg.eigvalsh(moments)[0] < 0:
        print(f"Table {table}, n = {n}: no data give this matrix, which has a negative eigenvalue.\n")
        continue
    found = el.critical_points(moments, n)
    best = found.points[0]
    rows.append(
        {
            "table": table,
            "n": n,
            **dict(zip(["r12", "r13", "r23"], best.matrix[ABOVE], strict=True)),
            "log-likelihood": best.loglik,
            "solutions": len(found.solutions),
            "valid": len(found.points),
            "Newton from the sample": el.newton_raphson(moments, n).outcome,
            "from the paper's start": el.newton_raphson(moments, n, symmetric([-0.993, 0.993, -0.993], 1)).outcome,
        }
    )
show("Tables 1 to 3", rows, decimals=4)

rows, rng = [], np.random.default_rng(1)
for n, truth, printed in TABLE_4:
    data = el.simulate(np.tile(symmetric(truth, 1), (example.size(2000, 10), 1, 1)), n, rng=rng)
    centred = data - data.mean(axis=1, keepdims=True)
    estimates = {
        "sample correlation": el.from_covariance(centred.mT @ centred),
        "maximum likelihood": el.fit(data, mean=0, sd=1).matrix,
    }
    errors = {name: np.mean((stack[:, *ABOVE] - truth) ** 2) for name, stack in estimates.items()}
    rows.append({"n": n, "the printed sample": np.mean(np.subtract(printed, truth) ** 2), **errors})
show(f"Table 4: mean square errors. The last two columns are over {len(data)} samples", rows, decimals=4)
