import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import assert_valid, same_law, upper

import elliptope as el

SHAPES = [(2, 5), (3, 1), (0.7, 1.5)]


def beta(a, b):
    return stats.beta(a, b, loc=-1, scale=2)


def by_recursion(laws, count):
    """Undo the conditioning one variable at a time, with no Cholesky factor."""
    dim, rng = len(laws) + 1, np.random.default_rng(1)
    matrices = np.tile(np.eye(dim), (count, 1, 1))
    partial = {(i, j): laws[i].rvs(count, random_state=rng) for i in range(dim) for j in range(i + 1, dim)}
    for (i, j), value in partial.items():
        for k in reversed(range(i)):
            x, y = partial[k, i], partial[k, j]
            value = x * y + value * np.sqrt((1 - x * x) * (1 - y * y))
        matrices[:, i, j] = matrices[:, j, i] = value
    return matrices


def test_beta_trees_match_the_recursion():
    expected = by_recursion([beta(*pair) for pair in SHAPES], 40_000)
    assert same_law(el.CVine(4, SHAPES).sample(40_000, rng=2), expected)
    assert not same_law(el.CVine(4, [*SHAPES[:2], (0.77, 1.5)]).sample(40_000, rng=2), expected)


def test_permuting_shuffles_the_variables_of_each_draw():
    plain = by_recursion([beta(*pair) for pair in SHAPES], 30_000)
    orders = np.random.default_rng(3).permuted(np.tile(np.arange(4), (30_000, 1)), axis=1)
    shuffled = plain[np.arange(30_000)[:, None, None], orders[:, :, None], orders[:, None, :]]
    draws = el.CVine(4, SHAPES, permute=True).sample(30_000, rng=4)
    assert same_law(draws, shuffled)
    assert not same_law(draws, plain)


def test_any_scipy_law_can_be_a_tree():
    laws = [stats.truncnorm(-2, 1, scale=0.4), beta(2, 3), stats.uniform(-0.2, 0.9)]
    draws = el.CVine(4, [laws[0], (2, 3), stats.Uniform(a=-0.2, b=0.7)]).sample(30_000, rng=5)
    assert same_law(draws, by_recursion(laws, 30_000))


@pytest.mark.parametrize("permute", [False, True])
def test_moments_match_the_draws_and_quadrature(permute):
    law = el.CVine(4, SHAPES, permute=permute)
    draws = law.sample(400_000, rng=6)
    np.testing.assert_allclose(law.mean(), draws.mean(axis=0), atol=0.004)
    np.testing.assert_allclose(law.var(), draws.var(axis=0), atol=0.002)
    by_quadrature = el.CVine(4, [beta(*pair) for pair in SHAPES], permute=permute)
    np.testing.assert_allclose(by_quadrature.mean(), law.mean(), rtol=0, atol=1e-10)
    np.testing.assert_allclose(by_quadrature.var(), law.var(), rtol=0, atol=1e-10)


def test_a_discrete_tree_has_moments_but_no_density():
    law = el.CVine(3, stats.randint(-1, 2))
    np.testing.assert_allclose(law.var(), law.sample(100_000, rng=1).var(axis=0), atol=0.01)
    with pytest.raises(el.InputError, match="discrete"):
        law.logpdf(np.eye(3))


def test_the_density_is_that_of_the_partials_times_a_numerical_jacobian():
    matrix, step = el.LKJ(4, 3).sample(rng=7), 1e-6
    columns = []
    for i, j in zip(*np.triu_indices(4, 1), strict=True):
        nudge = np.zeros((4, 4))
        nudge[i, j] = nudge[j, i] = step
        columns.append(upper((el.to_partials(matrix + nudge) - el.to_partials(matrix - nudge)).T) / (2 * step))
    partials = el.to_partials(matrix)
    expected = sum(beta(*pair).logpdf(partials[k + 1 :, k]).sum() for k, pair in enumerate(SHAPES))
    expected += np.linalg.slogdet(columns)[1]
    assert el.CVine(4, SHAPES).logpdf(matrix) == pytest.approx(expected, abs=1e-7)
    assert el.CVine(4, [SHAPES[0], beta(3, 1), SHAPES[2]]).logpdf(matrix) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("permute", [False, True])
def test_lkj_is_a_c_vine(permute):
    vine = el.CVine(6, [(1.7 + (5 - k) / 2,) * 2 for k in range(1, 6)], permute=permute)
    matrices = np.concatenate([el.LKJ(6).sample(7, rng=8), np.ones((1, 6, 6))])
    np.testing.assert_allclose(vine.logpdf(matrices), el.LKJ(6, 1.7).logpdf(matrices))


def test_the_permuted_density_reweights_uniform_draws_to_its_own_moments():
    law, uniform = el.CVine(3, [(4, 2), (2, 3)], permute=True), el.LKJ(3)
    draws = uniform.sample(100_000, rng=9)
    weights = np.exp(law.logpdf(draws) - uniform.logpdf(draws))
    assert weights.mean() == pytest.approx(1, abs=4 * stats.sem(weights))
    np.testing.assert_allclose(np.average(draws, axis=0, weights=weights), law.mean(), atol=0.01)


def test_the_density_aligns_labels():
    law = el.CVine(list("abcd"), SHAPES)
    frame = pd.DataFrame(law.sample(rng=1), list("abcd"), list("abcd"))
    assert law.logpdf(frame.loc[list("dbca"), list("cadb")]) == law.logpdf(frame.to_numpy())


def test_tiny_shapes_keep_their_distance_from_the_boundary():
    law = el.CVine(3, (0.05, 0.05))
    assert_valid(law.sample(20_000, rng=1))
    assert np.einsum("nii->ni", law.sample_cholesky(20_000, rng=1)).min() > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: el.CVine(4, [(1, 1), (2, 2)]), "lists 2 laws.*3 trees"),
        (lambda: el.CVine(3, (1, -1)), "b in partials must be positive"),
        (lambda: el.CVine(3, (1, 2, 3)), r"pair \(a, b\)"),
        (lambda: el.CVine(3, stats.beta), "with its parameters"),
        (lambda: el.CVine(3, [(1, 1), stats.norm()]), r"tree 2.*\[-inf, inf\]"),
        (lambda: el.CVine(7, (1, 1), permute=True).logpdf(np.eye(7)), "limited to 6"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(el.InputError, match=message):
        call()
