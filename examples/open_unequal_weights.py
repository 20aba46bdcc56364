"""Left open by van der Brug (2025): what unequal weights do to matrices with a fixed average.

The slice tilts, the entry between the heaviest variables is held near the average, and the others go free.
"""

from common import THREE, Example, panels, show

import elliptope as el

example = Example(__doc__)
figure, top, bottom = panels("333", "222", width=3.6, height=3.2)
table = []
for weights, body, flat in zip([(1, 1, 1), (1, 2, 3), (1, 10, 10)], top, bottom, strict=True):
    draws = el.FixedAverage(3, 0.3, weights=weights).sample(example.size(200_000, 1000), rng=1)
    el.plot.elliptope(draws[:1000], labels=THREE, view=(22, -20), ax=body).set_title(f"weights {weights}")
    el.plot.marginals(draws, labels=THREE, bins=40, ax=flat)
    plain = el.average_correlation(draws)
    table.append(
        {
            "weights": weights,
            "lowest possible average": el.average_bounds(3, weights)[0],
            "unweighted average: least": plain.min(),
            "greatest": plain.max(),
        }
    )
example.save(figure, "open_unequal_weights")
show("Draws with the weighted average 0.3", table)
