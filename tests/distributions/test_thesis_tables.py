"""The examples and tables of van der Brug (2025), as printed or, where those are wrong, as recomputed."""

import itertools

import numpy as np
import pytest
from scipy import special, stats
from support import reference, upper

import elliptope as el

DRAWS = 100_000


def cases(prefix):
    return pytest.mark.parametrize("case", reference("sampling", prefix), ids=lambda case: case["id"])


def assert_close(found, case, field):
    tolerance = case["atol"][field] if isinstance(case["atol"], dict) else case["atol"]
    np.testing.assert_allclose(found, case["expected"][field], rtol=0, atol=tolerance)


def assert_summary_table(law, case):
    entries = upper(law.sample(DRAWS, rng=1))
    assert_close(entries.mean(axis=0), case, "mean")
    assert_close(entries.var(axis=0), case, "variance")
    assert_close(upper(np.corrcoef(entries.T)), case, "entry_correlation")


def partials_of(case):
    trees = case["inputs"]["partials_by_tree"]
    partials = np.zeros((len(trees) + 1,) * 2)
    for k, tree in enumerate(trees):
        partials[k + 1 :, k] = tree
    return partials


@cases("gram_example")
def test_the_gram_example(case):
    from elliptope.core.linalg.factors import triangular_root
    from elliptope.core.linalg.products import multiply_factors

    rows = np.array(case["inputs"]["rows"])
    stack = triangular_root(rows / np.linalg.norm(rows, axis=1, keepdims=True))[None].copy()
    multiply_factors(stack)
    assert_close(upper(stack[0]), case, "upper")


@cases("table_2_2")
def test_table_2_2(case):
    assert_summary_table(el.Gram(3), case)


@cases("gram_law")
def test_gram_is_lkj(case):
    law = el.Gram(case["inputs"]["p"], case["inputs"]["vector_dimension"])
    draws = law.sample(DRAWS, rng=2)
    assert_close(law.eta, case, "lkj_eta")
    assert_close(upper(draws).var(axis=0), case, "entry_variance")
    assert_close(np.linalg.det(draws).mean(), case, "mean_determinant")


@cases("table_2_5_printed")
def test_table_2_5(case):
    assert_summary_table(el.Tuitman(3, case["inputs"]["average"]), case)


@cases("table_2_5_exact")
def test_each_entry_of_three_variables_comes_from_a_uniform_length(case):
    low, high = case["expected"]["l2_interval"]
    entries = upper(el.Tuitman(3, case["inputs"]["average"]).sample(DRAWS, rng=3))
    assert stats.ks_1samp(np.sqrt(2 + 2 * entries), stats.uniform(low, high - low).cdf).pvalue.min() > 1e-5
    np.testing.assert_allclose(entries.var(axis=0), case["expected"]["variance"], rtol=0.015)


@cases("table_2_4")
def test_table_2_4(case):
    # The fitted Beta shapes solve these two likelihood equations.
    shares = (el.Tuitman(3, case["inputs"]["average"]).sample(DRAWS, rng=4)[:, 0, 1] + 1) / 2
    a, b = case["expected"]["population_fit"]
    for logs, shape in [(np.log(shares), a), (np.log1p(-shares), b)]:
        assert logs.mean() == pytest.approx(special.digamma(shape) - special.digamma(a + b), abs=4 * stats.sem(logs))


@cases("table_2_6")
def test_tables_2_6_and_a_1(case):
    entries = upper(el.Tuitman(5, case["inputs"]["average"]).sample(3 * DRAWS, rng=5))
    names = [f"C{i}{j}" for i, j in itertools.combinations(range(1, 6), 2)]
    correlations = np.corrcoef(entries.T)
    for pair, expected in case["expected"]["entry_correlation"].items():
        assert correlations[tuple(map(names.index, pair.split(",")))] == pytest.approx(expected, abs=case["atol"])
    if "entry_means_upper" in case["expected"]:
        assert_close(entries.mean(axis=0), case, "entry_means_upper")


@pytest.mark.parametrize("case", reference("sampling", "cvine_3") + reference("sampling", "cvine_4"))
def test_the_c_vine_examples(case):
    assert_close(upper(el.from_partials(partials_of(case))), case, "upper")


@cases("cvine_jacobian")
def test_the_jacobian_of_equation_3_3(case):
    density = np.exp(el.CVine(4, (1, 1)).logpdf(el.from_partials(partials_of(case))))
    assert_close(density * 2**6, case, "det_dpartials_by_dcorrelations")


@cases("lkj_tree_parameters")
def test_the_trees_of_lkj(case):
    dim = case["inputs"]["p"]
    vine = el.CVine(dim, [(a, a) for a in case["expected"]["a_equals_b"]])
    assert_close(upper(vine.var()), case, "entry_variance")
    assert_close(upper(el.LKJ(dim).var()), case, "entry_variance")


@pytest.mark.parametrize("case", reference("sampling", "table_3") + reference("sampling", "beta_2_5"))
def test_tables_3_1_and_3_2(case):
    def quantiles(permute):
        draws = el.CVine(3, case["inputs"]["beta_by_tree"], permute=permute).sample(DRAWS, rng=6)
        return np.quantile(upper(draws), case["inputs"]["levels"], axis=0).T

    assert_close(quantiles(case["inputs"].get("permute", False)), case, "quantiles")
    if "permuted_quantiles" in case["expected"]:
        assert_close(quantiles(True)[2], case, "permuted_quantiles")


@cases("entry_moments")
def test_the_moment_recursions(case):
    trees = case["inputs"]["beta_by_tree"]
    law = el.CVine(len(trees) + 1, trees)
    assert_close(law.mean()[:-1, -1], case, "mean_by_row")
    assert_close(law.var()[:-1, -1], case, "variance_by_row")
    assert_close(el.average_correlation(law.mean()), case, "expected_average")


@cases("polar_cholesky")
def test_the_polar_cholesky_factor(case):
    angles = np.zeros((3, 3))
    angles[np.tril_indices(3, -1)] = [case["inputs"][name] for name in ("theta21", "theta31", "theta32")]
    assert_close(upper(el.from_angles(angles)), case, "upper")
