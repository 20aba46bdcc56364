import itertools
import re

import numpy as np
import pytest
from scipy import stats
from support import FALSE_ALARM, reference, same_law, upper

import elliptope as el
from elliptope.distributions.fixed_expectation import _fixed_sd_rule


def cases(prefix):
    return pytest.mark.parametrize("case", reference("sampling", prefix), ids=lambda case: case["id"])


def assert_largest_dimension(largest, mean, **rule):
    law = el.FixedExpectation(largest or 1000, mean, **rule)
    if largest is not None:
        with pytest.raises(el.InfeasibleError, match=f"at most {largest} variables|must be above {mean}"):
            el.FixedExpectation(largest + 1, mean, **rule)
    return law


@cases("fixed_a_mean")
def test_the_thesis_settings(case):
    mean, a = case["inputs"]["mean"], case["inputs"]["a"]
    if case["expected"].get("feasible", True):
        betas = el.FixedExpectation(3, mean, beta_a=a).betas
        np.testing.assert_allclose(betas[:, 1], case["expected"]["b"], rtol=case.get("rtol", 0), atol=case["atol"])
        assert np.all(betas[:, 0] == a)
    else:
        with pytest.raises(el.InfeasibleError, match="reaches expectations from"):
            el.FixedExpectation(3, mean, beta_a=a)


@cases("fixed_a_limit")
def test_how_far_the_thesis_rule_reaches(case):
    expected = case["expected"]
    law = assert_largest_dimension(expected["max_dimension"], case["inputs"]["mean"], beta_a=case["inputs"]["a"])
    np.testing.assert_allclose(law.betas[: len(expected["first_b"]), 1], expected["first_b"], rtol=case["rtol"])


@cases("mean_sd")
def test_how_far_trees_of_equal_variance_reach(case):
    mean, sd, first = case["inputs"]["mean"], case["inputs"]["sd"], case["expected"]["first_beta_by_tree"]
    trees = list(itertools.islice(_fixed_sd_rule(mean, sd), 999))
    assert len(trees) + 1 == (case["expected"]["max_dimension"] or 1000)
    np.testing.assert_allclose(trees[: len(first)], first, rtol=case["rtol"])
    law = el.CVine(len(trees) + 1, trees)
    np.testing.assert_allclose(upper(law.mean()), mean, rtol=0, atol=1e-13)
    np.testing.assert_allclose(upper(law.var()), sd**2, rtol=0, atol=1e-13)
    if min(first[0]) >= 0.5:
        np.testing.assert_allclose(el.FixedExpectation(2, mean, sd=sd).betas[0], first[0], rtol=case["rtol"])


def assert_moments(values, mean, sd):
    """Each column is independent draws of one entry, or of an average over entries."""
    for sample, expected in ((values, mean), ((values - mean) ** 2, sd**2)):
        sample = sample if sample.shape[1] < 30 else sample.mean(axis=1, keepdims=True)
        assert np.all(np.abs(sample.mean(axis=0) - expected) <= 4.5 * stats.sem(sample) + 1e-12)


@pytest.mark.parametrize(
    ("dim", "mean", "sd"),
    [
        (2, 0, 0.9),
        (6, 0.3, 0.5),
        (5, 0.9, 0.43),
        (4, -0.2, 0.8),
        (4, -0.333, 0.9),
        (5, -0.1, 0.7),
        (3, -0.4, 0.5),
        (3, -0.45, 0.01),
    ],
)
def test_a_wide_spread_is_exact_in_every_entry(dim, mean, sd):
    draws = el.FixedExpectation(dim, mean, sd=sd, permute=False).sample(200_000, rng=1)
    np.linalg.cholesky(draws)
    assert_moments(upper(draws), mean, sd)


@pytest.mark.parametrize(("mean", "sd"), [(0, 0.5), (0.3, 0.13), (0.6, 0.3), (0, 0.3)])
@pytest.mark.parametrize(("dim", "count"), [(100, 300), (1000, 12)])
def test_large_matrices_reach_a_wide_spread_and_are_well_conditioned(dim, count, mean, sd):
    draws = el.FixedExpectation(dim, mean, sd=sd).sample(count, rng=2)
    np.linalg.cholesky(draws - 0.01 * np.eye(dim))
    assert_moments(upper(draws), mean, sd)


def test_a_blend_has_moments_and_factors_but_no_trees():
    law = el.FixedExpectation(20, 0.2, sd=0.5)
    factors = law.sample_cholesky(3, rng=1)
    np.testing.assert_allclose(factors @ factors.mT, law.sample(3, rng=1), atol=1e-14)
    assert (law.mean()[0, 5], law.var()[7, 5]) == (0.2, 0.25)
    for call in (lambda: law.betas, lambda: law.partials, lambda: law.logpdf(np.eye(20))):
        with pytest.raises(el.InputError, match="blend"):
            call()


@cases("default_rule")
def test_the_default_rule(case):
    betas, expected = el.FixedExpectation(case["inputs"]["p"], case["inputs"]["mean"]).betas, case["expected"]
    if "beta_by_tree" in expected:
        np.testing.assert_allclose(betas, expected["beta_by_tree"], rtol=case["rtol"])
    else:
        np.testing.assert_allclose(betas[[0, -1]], [expected["first_tree"], expected["last_tree"]], rtol=case["rtol"])


@pytest.mark.parametrize("dim", [2, 3, 10, 300])
def test_the_default_rule_covers_the_whole_range(dim):
    lowest = -1 / (dim - 1)
    for mean in [lowest * (1 - 1e-15), lowest * (1 - 1e-9), lowest / 2, 0, 0.3, 0.99, 1 - 1e-15]:
        law = el.FixedExpectation(dim, mean, permute=False)
        np.testing.assert_allclose(upper(law.mean()), mean, rtol=0, atol=1e-12)
        assert np.isfinite(law.sample(rng=1)).all()


def test_mean_zero_is_uniform():
    draws = el.FixedExpectation(5, 0).sample(30_000, rng=1)
    assert same_law(draws, el.LKJ(5).sample(30_000, rng=2))
    assert not same_law(draws, el.LKJ(5, 1.1).sample(30_000, rng=2))


def test_draws_have_the_mean_and_the_sd():
    entries = upper(el.FixedExpectation(6, 0.4, sd=0.2, permute=False).sample(200_000, rng=3))
    np.testing.assert_allclose(entries.mean(axis=0), 0.4, atol=0.002)
    np.testing.assert_allclose(entries.std(axis=0), 0.2, atol=0.002)


@pytest.mark.parametrize("law", [el.FixedExpectation, el.FixedAverage])
def test_a_thousand_variables_are_exchangeable_and_positive_definite(law):
    draws = law(1000, 0.4).sample(12, rng=4)
    np.linalg.cholesky(draws)
    # Disjoint pairs of variables are nearly independent.
    neighbours = np.diagonal(draws, 1, 1, 2)[:, ::2]
    opposites = np.diagonal(draws[:, ::-1], 0, 1, 2)[:, :100]
    for other in (neighbours[:, -100:], opposites):
        assert stats.ks_2samp(neighbours[:, :100].ravel(), other.ravel()).pvalue > FALSE_ALARM
    assert draws[:, 0, 1:].mean() == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize(("dim", "mean"), [(50, 0.2), (1000, 0), (50, -0.02), (3, -0.45)])
def test_the_limits_in_messages_can_be_used(dim, mean):
    with pytest.raises(el.InfeasibleError) as error:
        el.FixedExpectation(dim, mean, sd=1)
    largest = float(re.search(r"sd can be at most ([\d.]+)\.$", str(error.value))[1])
    assert largest == error.value.attainable[1]
    assert dim == 3 or largest > 0.999 * np.sqrt(1 - mean**2)
    np.linalg.cholesky(el.FixedExpectation(dim, mean, sd=largest).sample(3, rng=1))


def test_bad_input_names_its_cause():
    for mean in (-0.3, -0.25, 1):
        with pytest.raises(el.InfeasibleError, match=r"above -0\.25 and below 1"):
            el.FixedExpectation(5, mean)
    with pytest.raises(el.InputError, match="finite"):
        el.FixedExpectation(5, np.nan)
    with pytest.raises(el.InputError, match="only one"):
        el.FixedExpectation(5, 0.1, sd=0.1, beta_a=2)
    assert el.FixedExpectation(1, 0.3).betas.shape == (0, 2)
