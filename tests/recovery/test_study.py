import time
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import FALSE_ALARM, same_law

import elliptope as el
from elliptope.recovery import Method, benchmark, infer_graph, score, summarise
from elliptope.recovery.trials import rows_with_scatter, wishart_roots

SMALL = {"dim": 8, "density": 0.4, "min_edge_mean": 0.3, "n": 80, "replicates": 6, "rng": 1}
MATRIX = np.array([[1, 0.5, 0, 0], [0.5, 1, -0.4, 0], [0, -0.4, 1, 0.05], [0, 0, 0.05, 1]])
MIXING = np.linalg.cholesky(MATRIX).T
SCORES = ["true_positives", "false_positives", "tpr", "fpr", "fdr", "accuracy", "mcc", "auc"]


def scatters(rows):
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred.mT @ centred


@pytest.mark.parametrize("n", [3, 5, 12])
def test_the_wishart_shortcut_has_the_law_of_real_rows(n):
    def correlations(size):
        roots = wishart_roots(MIXING, size, 20_000, np.random.default_rng(n))
        return el.from_covariance(roots.mT @ roots)

    real = el.from_covariance(scatters(np.random.default_rng(0).standard_normal((20_000, n, 4)) @ MIXING))
    assert same_law(correlations(n), real)
    assert not same_law(correlations(n + 1), real)


@pytest.mark.parametrize("n", [3, 7])
def test_rows_drawn_given_their_scatter_are_independent_gaussians(n):
    rng = np.random.default_rng(n)
    roots = wishart_roots(MIXING, n, 2500, rng)
    rows = np.array([rows_with_scatter(root, MIXING, n, rng) for root in roots])
    assert np.allclose(scatters(rows), roots.mT @ roots)
    white = (rows @ np.linalg.inv(MIXING)).reshape(2500, -1)
    assert stats.kstest(white, "norm").pvalue.min() > FALSE_ALARM / white.shape[1]
    assert stats.kstest(np.square(white).sum(axis=1), stats.chi2(4 * n).cdf).pvalue > FALSE_ALARM
    products = np.triu(white.T @ white, 1) / np.sqrt(2500)
    assert np.abs(products).max() < stats.norm.isf(FALSE_ALARM / products.size)


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("lag", [0, 0.6])
def test_each_row_is_what_infer_graph_and_score_give_on_its_data(lag, partial):
    seen = []
    methods = ["bonferroni", "holm", "bh", "by", "threshold", "proportion", "percolation"]
    options = {"partial": partial, "proportion": 0.4, "alpha": 0.2}
    spy = [lambda data: seen.append(data) or np.eye(4)]
    table = benchmark(truths=MATRIX, method=methods + spy, n=90, replicates=8, autocorrelation=lag, rng=2, **options)
    for row in table[table["method"].isin(methods)].itertuples():
        graph = infer_graph(seen[row.replicate], row.method, n_effective=None if lag else 90, **options)
        expected = score(MATRIX, graph)
        assert [getattr(row, name) for name in SCORES] == pytest.approx([getattr(expected, name) for name in SCORES])
        assert row.n_effective == pytest.approx(graph.graph.get("n_effective", np.nan), nan_ok=True)
    assert np.allclose(table[["density", "edge_mean", "weak_share"]], [0.5, 0.05, 1 / 3])


def test_methods_on_the_precision_get_a_precision_with_the_zeros():
    methods = [Method("holm"), Method("holm", partial=True), Method("glasso", penalty=0.01)]
    means = summarise(benchmark(truths=MATRIX, method=methods, n=50_000, replicates=4, alpha=0.01, rng=3))
    assert means["method"].tolist() == ["holm", "holm(partial)", "glasso(penalty=0.01)"]
    assert (means["auc"] == 1).all()


@pytest.mark.parametrize("lag", [0, 0.5])
def test_a_row_depends_on_nothing_but_its_own_cell_method_and_seed(lag):
    alone = benchmark(**SMALL, method="bh", autocorrelation=lag, workers=1)
    grid = SMALL | {"density": [0.6, 0.4], "min_edge_mean": [0.1, 0.3], "n": [30, 80], "graphs": 2}
    methods = ["glasso", lambda data: np.eye(8), "bh", Method("by", shrinkage=True)]
    among = benchmark(**grid, model=["erdos_renyi", "chordal"], method=methods, autocorrelation=lag, workers=3)
    assert len(among) == 2**5 * 4 * 6
    keys = ["model", "density", "min_edge_mean", "n", "method", "graph", "replicate"]
    pd.testing.assert_frame_equal(alone[keys].merge(among)[alone.columns], alone, check_exact=True)
    assert not benchmark(**SMALL | {"rng": 2}, method="bh", autocorrelation=lag).equals(alone)
    assert (alone["edge_mean"] >= 0.3 - 1e-8).all()


def test_infeasible_cells_and_failures_are_rows():
    calls = iter(range(99))

    def fragile(data):
        return np.eye(8) * (1 // (next(calls) % 2))

    methods = {"ok": "bh", "fragile": fragile, "too few": Method("bh", partial=True), "wrong": lambda data: "none"}
    grid = SMALL | {"density": [0.01, 0.4], "min_edge_mean": [0.1, 0.98], "n": 8}
    table = benchmark(**grid, model="watts_strogatz", method=methods)
    means = summarise(table, "method").set_index("method")
    assert means[["ok", "infeasible", "failed"]].to_numpy().tolist() == [[6, 18, 0], [3, 18, 3], *[[0, 18, 6]] * 2]
    for text in ("Raise the density", "can be at most", "ZeroDivisionError", "more than 8 rows", "A graph is"):
        assert table["message"].str.contains(text).any()
    assert table.loc[table["status"] != "ok", SCORES].isna().all(axis=None)
    assert table.loc[table["method"].eq("ok") & table["status"].eq("ok"), SCORES].notna().all(axis=None)


def test_a_singular_truth_fails_only_as_a_precision():
    truth = el.Gram(4, 2).sample(rng=1)
    table = benchmark(truths=truth, method=["bh", Method("bh", partial=True)], replicates=1, rng=1)
    assert table["status"].tolist() == ["ok", "failed"]


def test_truths_may_be_graphs_matrices_or_distributions():
    seen = []
    truths = {
        "graph": nx.cycle_graph("abcd"),
        "adjacency": MATRIX != 0,
        "matrix": pd.DataFrame(MATRIX, list("wxyz"), list("wxyz")),
        "law": el.GraphLKJ(nx.star_graph(3)),
    }
    methods = [lambda data: seen.append("".join(getattr(data, "columns", ""))) or np.eye(4)]
    table = benchmark(truths=truths, min_edge_mean=[0.2, 0.4], method=methods, graphs=2, replicates=1, rng=4)
    assert table["model"].value_counts(sort=False).to_dict() == {"graph": 4, "adjacency": 4, "matrix": 2, "law": 2}
    assert table.groupby("model", sort=False)["density"].first().tolist() == [4 / 6, 0.5, 0.5, 0.5]
    assert (table["edge_mean"] >= table["min_edge_mean"] - 1e-8).all()
    assert table.loc[table["model"] == "law", "edge_mean"].nunique() == 2
    assert set(seen) == {"abcd", "wxyz", ""}


@pytest.mark.parametrize("truths", [MATRIX.tolist(), [MATRIX], MATRIX[None], [MATRIX.tolist()], {"any name": MATRIX}])
def test_a_truths_form_and_name_change_nothing(truths):
    first, second = (benchmark(truths=each, n=30, replicates=3, rng=5) for each in (MATRIX, truths))
    assert first.drop(columns="model").equals(second.drop(columns="model"))


def test_a_function_with_state_is_never_run_twice_at_once():
    running = []

    def stateful(data):
        running.append(1)
        time.sleep(0.002)
        assert running == [1]
        running.clear()
        return np.eye(8)

    filters = list(warnings.filters)
    table = benchmark(**SMALL, graphs=4, method=[stateful, "glasso"], workers=4)
    assert (table["status"] == "ok").all()
    assert warnings.filters == filters


def test_ctrl_c_is_not_a_failed_row():
    def interrupted(data):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        benchmark(**SMALL, graphs=3, method=interrupted)


@settings(max_examples=40)
@given(
    st.sampled_from(sorted(el.graphs.MODELS)),
    st.integers(1, 6),
    st.floats(0, 1),
    st.sampled_from([-1, -0.3, 0, 0.3, 2]),
    st.sampled_from([3, 4, 7, 50]),
    st.booleans(),
    st.sampled_from([0, -0.9, 0.99]),
)
def test_any_accepted_grid_gives_every_row(model, dim, density, bound, n, partial, lag):
    grid = {"model": model, "dim": dim, "density": density, "min_edge_mean": bound, "n": n}
    table = benchmark(**grid, partial=partial, autocorrelation=lag, replicates=2, rng=6)
    ok = table["status"] == "ok"
    assert len(table) == 14
    assert table.loc[ok, SCORES[2:-1]].abs().le(1).all(axis=None)
    assert (table["message"] == "").equals(ok)
    assert not table["message"].str.contains("Error:|Warning:").any()
    assert summarise(table)[["ok", "infeasible", "failed"]].to_numpy().sum() == 14


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "ring"}, "one of 'erdos_renyi'"),
        ({"density": [0.5, 50]}, "from 0 to 1"),
        ({"density": []}, "density is empty"),
        ({"n": 10**400}, "at most"),
        ({"n": 2}, "at least 3"),
        ({"method": ["bh", "bh"]}, "Two methods are called 'bh'"),
        ({"autocorrelation": 1}, "below 1"),
        ({"replicates": 10**12}, "of memory"),
        ({"n": 10**13, "autocorrelation": 0.5}, "of memory"),
        ({"truths": MATRIX, "dim": 4}, "takes the place of"),
        ({"truths": MATRIX, "min_edge_mean": 0.2}, "no truth is a graph"),
        ({"truths": []}, "truths is empty"),
        ({"truths": "truth.csv"}, "A truth is a graph"),
        ({"truths": 2 * MATRIX}, "from_covariance"),
        ({"truths": [[1, 0.9, 0], [0.9, 1, 0.9], [0, 0.9, 1]]}, "truth 0"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(options, message):
    with pytest.raises(el.ElliptopeError, match=message):
        benchmark(**options)


@pytest.mark.parametrize("options", [{"df": 5}, {"margins": stats.lognorm(1)}], ids=["heavy", "skewed"])
def test_data_that_are_not_gaussian_break_plain_tests_but_not_ours(options):
    methods = {"ours": "holm", "plain": el.recovery.Method("holm", robust=False)}
    grid = {"dim": 40, "density": 0.05, "min_edge_mean": 0.2, "n": 200, "replicates": 100}
    table = el.recovery.benchmark(**grid, method=methods, rng=1, **options)
    errors = (table["false_positives"] > 0).groupby(table["method"], observed=True).mean()
    assert errors["ours"] < 0.15 < 0.5 < errors["plain"]


def test_bad_tails_and_margins_are_refused_before_the_data_are_drawn():
    for options in ({"df": -1}, {"margins": [stats.expon()] * 3}):
        with pytest.raises(el.InputError):
            el.recovery.benchmark(dim=5, density=0.3, min_edge_mean=0.1, **options)
