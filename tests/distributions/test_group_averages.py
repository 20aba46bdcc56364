import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from support import assert_valid, same_law, upper

import elliptope as el


def table_of(stack, groups, weights):
    """The definition, pair by pair."""
    names, stack = list(dict.fromkeys(groups)), np.asarray(stack)
    table = np.full((*stack.shape[:-2], len(names), len(names)), np.nan)
    for (a, first), (b, second) in itertools.product(enumerate(names), repeat=2):
        pairs = np.outer(weights * (groups == first), weights * (groups == second)) * (1 - np.eye(len(groups)))
        if pairs.any():
            table[..., a, b] = np.tensordot(stack, pairs, 2) / np.abs(pairs).sum()
    return table


def by_rejection(center, groups, weights, eta, count, seed=0):
    """Draw uniformly on the plane of matrices with the center's averages, and keep them by det^(eta - 1)."""
    rng, dim, kept = np.random.default_rng(seed), len(center), []
    rows, columns = np.triu_indices(dim, 1)
    products, cells = weights[rows] * weights[columns], np.sort([groups[rows], groups[columns]], axis=0)
    while sum(map(len, kept)) < count:
        entries = rng.uniform(-1, 1, (len(rows), 100_000))
        for cell in np.unique(cells[:, products != 0], axis=1).T:
            inside = products * (cell == cells.T).all(axis=1)
            solved = np.abs(inside).argmax()
            entries[solved] += (inside @ upper(center) - inside @ entries) / inside[solved]
        rest = stack = np.ones((dim, dim, entries.shape[1]))
        stack[rows, columns] = stack[columns, rows] = entries
        det = np.ones(entries.shape[1])
        for _ in range(dim):
            det = np.where(rest[0, 0] > 0, det * rest[0, 0], 0)
            rest = rest[1:, 1:] - rest[1:, :1] * rest[:1, 1:] / rest[0, 0]
        kept.append(np.moveaxis(stack[..., (det > 0) & (rng.random(len(det)) < det ** (eta - 1))], -1, 0))
    return np.concatenate(kept)[:count]


@pytest.mark.parametrize(
    ("groups", "weights", "eta"),
    [
        ([0, 0, 1, 1], [1, 1, 1, 1], 1),
        ([1, 0, 1, 0, 1], [3, 1, 2, 2, 1], 1.3),
        ([0, 1, 2, 0, 1], [1, 2, 5, 3, 2], 1.25),
        ([0, 0, 1, 0], [1, 4, 2, 2], 1.7),
        ([0, 1, 0, 1, 0], [1, -1, -2, 1, 0], 1.3),
        ([0, 0, 0, 0], [2, 0, -1, 1.5], 1.3),
    ],
)
def test_it_is_lkj_conditioned_by_rejection_and_a_nearby_law_is_not(groups, weights, eta):
    groups, weights = np.array(groups), np.array(weights, float)
    center = el.LKJ(len(groups), 6).sample(rng=1)
    table, expected = table_of(center, groups, weights), by_rejection(center, groups, weights, eta, 20_000)
    draws = el.FixedAverage(len(groups), table, groups=groups, weights=weights, eta=eta).sample(100_000, rng=2)
    assert same_law(draws, expected)
    np.testing.assert_allclose(
        table_of(draws, groups, weights), np.broadcast_to(table, (100_000, *table.shape)), atol=1e-12, rtol=0
    )
    wrong = el.FixedAverage(len(groups), table, groups=groups, weights=weights, eta=eta + 0.15)
    assert not same_law(wrong.sample(100_000, rng=2), expected)


@pytest.mark.parametrize("eta", [0.2, 1.6])
def test_mixing_over_lkjs_own_tables_gives_lkj_back(eta):
    groups, weights = [0, 1, 0, 1, 0, 2], [1, 2, -3, 1, 2, 1]
    originals, rng = el.LKJ(6, eta).sample(3000, rng=1), np.random.default_rng(2)
    tables = el.average_correlation(originals, weights, groups=groups)
    draws = [el.FixedAverage(6, table, groups=groups, weights=weights, eta=eta).sample(rng=rng) for table in tables]
    assert same_law(np.array(draws), el.LKJ(6, eta).sample(30_000, rng=3))


@pytest.mark.parametrize(("dim", "count"), [(1000, 20), (300, 2), (200, 150)])
def test_every_average_holds_in_large_matrices(dim, count):
    rng = np.random.default_rng(1)
    groups, weights = rng.integers(count, size=dim), rng.lognormal(size=dim)
    loadings = rng.uniform(0.3, 0.7, dim)
    center = np.outer(loadings, loadings) + 0.2 * (groups == groups[:, None])
    np.fill_diagonal(center, 1)
    table = el.average_correlation(center, weights, groups=groups)
    law = el.FixedAverage(dim, table, groups=groups, weights=weights)
    draws, factors = law.sample(2, rng=2), law.sample_cholesky(2, rng=2)
    assert_valid(draws)
    found = table_of(draws, groups, weights) if count < 100 else el.average_correlation(draws, weights, groups=groups)
    np.testing.assert_allclose(found, [table, table], rtol=0, atol=1e-12)
    np.testing.assert_allclose(factors @ factors.mT, draws, rtol=0, atol=1e-13)


@pytest.mark.parametrize("eta", [1e-3, 1, 1e9])
@pytest.mark.parametrize(
    "table",
    [[[1, 1], [1, 1]], [[1, -1], [-1, 1]], [[-0.5, 0], [0, 0.3]], [[-0.5, 0], [0, -1]], [[0, 6**-0.5], [6**-0.5, 0]]],
)
def test_tables_on_the_boundary(table, eta):
    draws = el.FixedAverage(5, table, groups=list("ababa"), eta=eta).sample(5000, rng=1)
    assert_valid(draws)
    assert np.abs(el.average_correlation(draws, groups=list("ababa")) - table).max() < 1e-12


def test_a_hedged_books_risk_is_held():
    center, weights = el.FixedAverage(6, 0.4, eta=5).sample(rng=1), [2, 2, -1, 0, 3, -3]
    for groups in (None, list("aaabcc")):
        average = el.average_correlation(center, weights, groups=groups)
        draws = el.FixedAverage(6, average, groups=groups, weights=weights).sample(1000, rng=2)
        assert_valid(draws)
        assert el.aggregate(draws, weights) == pytest.approx(el.aggregate(center, weights), abs=1e-11)


def test_labels_means_streams_and_pickling():
    groups = {"d": "Oil", "a": "Bank", "c": "Bank", "b": "Oil"}
    table = pd.DataFrame([[0.6, 0.1], [0.1, 0.3]], ["Oil", "Bank"], ["Oil", "Bank"])
    law = el.FixedAverage(list("abcd"), table, groups=groups)
    assert law.mean().loc["b", ["d", "a"]].tolist() == [0.6, 0.1]
    pd.testing.assert_frame_equal(el.average_correlation(law.mean(), groups=groups), table.iloc[::-1, ::-1])
    draws = law.sample(30_000, rng=1, workers=2)
    np.testing.assert_allclose(draws.mean(axis=0), law.mean(), atol=0.01)
    assert np.array_equal(
        draws, np.concatenate(list(pickle.loads(pickle.dumps(law)).batches(30_000, rng=1, workers=1)))
    )
    assert np.array_equal(draws, law.to_dask(30_000, rng=1).compute())


def test_an_impossible_table_names_the_groups_at_fault():
    groups = np.repeat(list("abcde"), 10)
    table = 0.5 * np.eye(5)
    table[1, 1] = -0.2
    with pytest.raises(el.InfeasibleError, match=r"group 'b'.*at least -0\.111"):
        el.FixedAverage(50, table, groups=groups)
    table[1, 1], table[1, 3], table[3, 1] = 0.5, 0.6, 0.6
    with pytest.raises(el.InfeasibleError, match=r"groups \('b', 'd'\)") as error:
        el.FixedAverage(50, table, groups=groups)
    assert error.value.attainable == pytest.approx((-0.55, 0.55))
    table[[1, 3, 1, 4], [3, 1, 4, 1]] = 0.5
    with pytest.raises(el.InfeasibleError, match=r"groups 'b', 'd', 'e'\."):
        el.FixedAverage(50, table, groups=groups)


@pytest.mark.parametrize(
    ("average", "message"),
    [((0.1, 0.2), "table with a row"), (np.eye(3), "3 x 3"), ([[0.1, 0.1], [0.1, np.nan]], r"groups \('b', 'b'\)")],
)
def test_a_bad_table_is_refused(average, message):
    with pytest.raises(el.InputError, match=message):
        el.FixedAverage(4, average, groups=list("aabb"))
