import numba
import numpy as np
import pytest
from scipy import special, stats
from support import FALSE_ALARM

from elliptope.distributions.engine.variates import chi, gamma_pair, permutations
from elliptope.distributions.polygon.tilted_cosine import acceptance_table, log_acceptance, tilted_cosine

COUNT = 400_000


@numba.njit
def draw(rng, a, b, kappa):
    out = np.empty((3, COUNT))
    r = np.sqrt(b * b + kappa * kappa)
    for n in range(COUNT):
        first, second = gamma_pair(rng, a, b)
        out[0, n], out[1, n] = chi(rng, a), first / second
        out[2, n] = tilted_cosine(rng, b, kappa, r, kappa / (b + r))[1]
    return out


@numba.njit
def tabulated(table, x):
    return log_acceptance(table, x)[0]


@pytest.mark.parametrize(
    ("a", "b", "kappa"),
    [(0.05, 0.6, 1.0), (0.5, 1.0, -3.0), (1.0, 1.5, 40.0), (1.2, 4.0, 0.0), (7.0, 60.0, 90.0), (1e6, 3.0, -2.0)],
)
def test_variates_follow_their_laws(a, b, kappa):
    chis, ratios, one_minus = draw(np.random.default_rng(1), a, b, kappa)
    assert stats.kstest(chis, stats.chi(2 * a).cdf).pvalue > FALSE_ALARM
    assert stats.kstest(chis, stats.chi(2 * a * 1.03).cdf).pvalue < FALSE_ALARM
    assert stats.kstest(ratios, stats.betaprime(a, b).cdf).pvalue > FALSE_ALARM

    angles = np.linspace(0, np.pi, 100_001)
    middles = (angles[1:] + angles[:-1]) / 2
    mass = np.cumsum(np.r_[0, np.sin(middles) ** (2 * b - 1) * np.exp(kappa * np.cos(middles))])
    assert stats.kstest(one_minus, lambda x: np.interp(x, 1 - np.cos(angles), mass / mass[-1])).pvalue > FALSE_ALARM


@pytest.mark.parametrize("b", [0.5, 0.51, 1.0, 1.5, 5.0, 50.0])
def test_the_table_reproduces_the_bessel_normalising_constant(b):
    for kappa in b * np.geomspace(0.03, 1e3, 60):
        r = np.hypot(b, kappa)
        order = b - 0.5
        exact = special.gammaln(order + 1) - order * np.log(kappa / 2) + np.log(special.ive(order, kappa)) + kappa
        ours = r - b - b * np.log((b + r) / (2 * b)) + tabulated(acceptance_table(b), kappa / (b + r))
        assert ours == pytest.approx(exact, abs=1e-9)


def test_permutations_are_uniform():
    _, counts = np.unique(permutations(np.random.default_rng(1), 48_000, 4), axis=0, return_counts=True)
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > FALSE_ALARM
