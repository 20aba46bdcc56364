"""Fit a Gaussian copula to daily stock returns, and compare it with the plain correlations.

Give a file with a column of prices for each stock, or else prices are simulated. Returns have heavy tails, so a
few days sway the plain correlations. The copula sees only ranks.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from common import Example, panels, show
from scipy import stats

import elliptope as el

example = Example(
    __doc__,
    {
        "file": {"nargs": "?", "type": Path, "help": "prices, with a row for each day"},
        "--days": {"type": int, "default": 750, "help": "use the last so many days on which every stock has a return"},
    },
)


def simulated_prices():
    """Three sectors, with a Gaussian copula and Student margins."""
    names = [f"{sector} {number}" for sector in ("Bank", "Oil", "Tech") for number in (1, 2, 3, 4)]
    centre = 0.25 + 0.35 * np.kron(np.eye(3), np.ones((4, 4))) + 0.4 * np.eye(12)
    scores = el.simulate(el.Around(centre, df=150).sample(rng=1), 1000, rng=2)
    return pd.DataFrame(100 * np.exp(np.cumsum(0.01 * stats.t(2.5).ppf(stats.norm.cdf(scores)), axis=0)), columns=names)


try:
    prices = simulated_prices() if example.options.file is None else el.read_data(example.options.file)
    if (prices <= 0).any(axis=None):
        example.fail("the file must hold prices, which are positive, and not returns.")
    prices = prices.sort_index() if isinstance(prices.index, pd.DatetimeIndex) else prices
    returns = np.log(prices).diff().dropna().tail(example.options.days)
    fit, student = el.fit_copula(returns), el.fit_copula(returns, family="t")
except el.ElliptopeError as error:
    example.fail(str(error))

plain = returns.corr()
figure, [fitted, gap] = panels("22", width=6.2, height=5.2)
source = "simulated returns" if example.options.file is None else "returns"
el.plot.heatmap(fit.matrix, ax=fitted).set_title(f"Gaussian copula of {len(returns)} daily {source}")
el.plot.changes(plain, fit.matrix, annotate=False, ax=gap).set_title("Copula minus plain correlation")
example.save(figure, "stock_copula")

above = np.triu(np.ones(plain.shape, dtype=bool), 1).ravel()
pairs = pd.DataFrame({"copula": fit.matrix.stack(), "standard error": fit.stderr.stack(), "plain": plain.stack()})[
    above
]
print(f"Log-likelihood {fit.loglik:.1f}, or {student.loglik:.1f} for a t copula with df = {student.df:.1f}.")
print(f"Average correlation {pairs['copula'].mean():.3f}, against {pairs['plain'].mean():.3f} for the plain ones.\n")
show("The largest differences", pairs.loc[(pairs["copula"] - pairs["plain"]).abs().nlargest(5).index])
