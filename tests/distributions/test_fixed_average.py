import numpy as np
import pandas as pd
import pytest
from baselines import numpy_lkj
from scipy import stats
from support import FALSE_ALARM, assert_valid, same_law, upper

import elliptope as el
from elliptope.distributions import fixed_average
from elliptope.distributions.polygon import bridge

WEIGHTS = {
    "equal": lambda dim: np.ones(dim),
    "descending": lambda dim: np.arange(dim, 0.0, -1),
    "dominant": lambda dim: np.r_[3.0 * dim, np.ones(dim - 1)],
    "overwhelming": lambda dim: np.r_[np.full(dim - 1, 1e-9), 1],
    "two large": lambda dim: np.r_[1, np.full(dim - 2, 1e-6), 1],
}


def weighted_average(matrices, weights):
    pairs = upper(np.outer(weights, weights))
    return upper(matrices) @ pairs / pairs.sum()


def averages_across_the_range(dim, weights):
    low, _ = el.average_bounds(dim, weights)
    return [max(low, value) for value in (low, low + 1e-12, low + 1e-6, -1 / dim, 0, 0.4, 1 - 1e-6, 1 - 1e-12, 1)]


def nearest_lkj_draws(weights, average, eta, total, kept):
    """Condition by brute force: keep the LKJ draws whose average is closest."""
    draws = numpy_lkj(len(weights), total, np.random.default_rng(1), eta)
    return draws[np.argpartition(np.abs(weighted_average(draws, weights) - average), kept)[:kept]]


BRUTE_FORCE = [
    ((1, 1, 1), 0.3, 1.0),
    ((1, 1, 1), -1 / 3, 2.0),  # The closing weight is unbounded.
    ((3, 1, 2), 0.2, 0.3),  # Drawn as a quadrilateral,
    ((2, 3, 2), -0.25, 0.5),  # also with the sum among the shorter sides.
    ((1, 1, 1, 1), -0.25, 0.7),
    ((1, 5, 1, 2), -0.2, 1.0),
    ((1, 1, 1, 1, 1), -0.15, 1.0),
    ((2, 1, 4, 3, 1), 0.2, 1.5),
]


@pytest.mark.parametrize(("weights", "average", "eta"), BRUTE_FORCE)
def test_it_matches_lkj_conditioned_by_brute_force(weights, average, eta):
    expected = nearest_lkj_draws(weights, average, eta, 600_000, 6000)

    def matches(eta):
        return same_law(
            el.FixedAverage(len(weights), average, weights=weights, eta=eta).sample(30_000, rng=2), expected
        )

    assert matches(eta)
    assert not matches(1.35 * eta)


@pytest.mark.parametrize("weights", [(1, 1, 1), (1, 1, 1, 1), (3, 1, 2), (6, 1, 2, 2), tuple(range(1, 9))])
@pytest.mark.parametrize("eta", [0.05, 0.6, 4.0])
def test_mixing_over_the_averages_of_lkj_gives_lkj_back(weights, eta):
    dim, count = len(weights), 20_000
    averages = weighted_average(numpy_lkj(dim, count, np.random.default_rng(3), eta), weights)
    law = el.FixedAverage(dim, 0, weights=weights, eta=eta)
    factors = np.empty((count, dim, dim))
    law._draw_given(np.random.default_rng(4), averages.clip(*el.average_bounds(dim, weights)), factors)
    rows = factors[:, np.argsort(np.argsort(weights, kind="stable"))]
    assert same_law(rows @ rows.mT, numpy_lkj(dim, count, np.random.default_rng(5), eta))


@pytest.mark.parametrize(
    ("dim", "count"), [(12, 40_000), (30, 15_000), pytest.param(100, 15_000, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("average", ["negative", 0.1, 0.7])
def test_the_first_and_the_last_variables_have_the_same_joint_law(dim, count, average):
    draws = el.FixedAverage(dim, -0.5 / dim if average == "negative" else average).sample(count, rng=6)
    third = dim // 3
    first, last = draws[::2, :third, :third], draws[1::2, -third:, -third:]
    assert same_law(first[:, :4, :4], last[:, -4:, -4:])
    assert stats.ks_2samp(first.sum(axis=(1, 2)), last.sum(axis=(1, 2))).pvalue > FALSE_ALARM


@pytest.mark.parametrize("pattern", ["equal", "descending", "dominant"])
@pytest.mark.parametrize("average", [-0.05, 0.5, 0.999])
def test_integration_by_parts_recovers_eta_far_from_the_typical_average(pattern, average):
    # The field C - E is tangent to the slice and has divergence d - 1, so E[(eta - 1) tr(C⁻¹(C - E))] = 1 - d.
    dim, eta = 14, 4.0
    draws = el.FixedAverage(dim, average, weights=WEIGHTS[pattern](dim), eta=eta).sample(20_000, rng=7)
    equicorrelated = average + (1 - average) * np.eye(dim)
    terms = np.einsum("nij,nij->n", np.linalg.inv(draws), draws - equicorrelated)
    exact = (1 - dim * (dim - 1) / 2) / (eta - 1)
    assert abs(terms.mean() - exact) < 4 * stats.sem(terms) < 0.02 * abs(exact)


@pytest.mark.parametrize("pattern", WEIGHTS)
@pytest.mark.parametrize("dim", [2, 3, 4, 40])
def test_every_average_is_met_in_few_proposals(dim, pattern, monkeypatch):
    proposals = []
    monkeypatch.setattr(fixed_average, "draw_angles", lambda *args: proposals.append(bridge.draw_angles(*args)))
    weights = WEIGHTS[pattern](dim)
    for eta in (1e-100, 0.01, 0.5, 0.51, 1, 1e9):
        for average in averages_across_the_range(dim, weights):
            draws = el.FixedAverage(dim, average, weights=weights, eta=eta).sample(20, rng=8)
            assert_valid(draws)
            assert np.abs(weighted_average(draws, weights) - average).max() < 1e-12
    assert max(proposals) < 20 * 6 * np.sqrt(dim)


def test_the_ends_of_the_range():
    assert np.array_equal(el.FixedAverage(4, 1).sample(rng=1), np.ones((4, 4)))
    opposed = el.FixedAverage(3, el.average_bounds(3, [1, 5, 1])[0], weights=[1, 5, 1]).sample(rng=1)
    assert np.array_equal(opposed, np.outer([1, -1, 1], [1, -1, 1]))
    np.testing.assert_allclose(el.FixedAverage(5, -0.25).sample(9, rng=1).sum(axis=-1), 0, atol=1e-8)


def test_an_interval_spreads_the_average_uniformly_and_keeps_the_conditional_law():
    draws = el.FixedAverage(5, (-0.25, 1)).sample(150_000, rng=9)
    averages = el.average_correlation(draws)
    assert_valid(draws[:5000])
    assert stats.kstest(averages, stats.uniform(-0.25, 1.25).cdf).pvalue > FALSE_ALARM
    assert same_law(draws[np.abs(averages - 0.3) < 0.015], el.FixedAverage(5, 0.3).sample(20_000, rng=10))


def test_weights_are_aligned_by_label():
    law = el.FixedAverage(list("abc"), 0.2, weights=pd.Series({"c": 3, "a": 1, "b": 2}))
    assert np.array_equal(law.sample(rng=1), el.FixedAverage(3, 0.2, weights=[1, 2, 3]).sample(rng=1))


def test_the_mean_is_known_for_equal_weights_only():
    assert upper(el.FixedAverage(4, (0.1, 0.3)).mean()) == pytest.approx(0.2)
    with pytest.raises(el.InputError, match="no mean"):
        el.FixedAverage(3, 0.1, weights=[1, 2, 3]).mean()


@pytest.mark.parametrize("law", [el.FixedAverage, el.Tuitman])
@pytest.mark.parametrize(
    ("dim", "average", "weights", "error", "message"),
    [
        (5, -0.3, None, el.InfeasibleError, r"at least -0\.25 and at most 1"),
        (5, 1.01, None, el.InfeasibleError, "at most 1"),
        (3, -0.9, [1, 1, 5], el.InfeasibleError, r"with these weights it must be at least -0\.818"),
        (5, np.nan, None, el.InputError, "finite"),
        (3, (0.3, 0.1), None, el.InputError, "average must be"),
        (1, 0.2, None, el.InputError, "at least 2 variables"),
        (3, 0.2, [0, 1, 0], el.InputError, "at least 2 weights that are not 0"),
        (3, 0.2, [1, np.nan, 1], el.InputError, "variable 1 has nan"),
        (3, 0.2, [1, 1e-13, 1], el.InputError, "factor of 1e"),
        (3, 0.2, [1, 1], el.InputError, "each of 3 variables"),
        (list("ab"), 0.2, {"a": 1, "c": 1}, el.InputError, "'b' missing"),
    ],
)
def test_bad_input_names_its_cause(law, dim, average, weights, error, message):
    with pytest.raises(error, match=message):
        law(dim, average, weights=weights)
