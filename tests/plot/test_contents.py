"""The pictures show the numbers that they claim to show."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import optimize, stats
from support import upper

import elliptope as el
from elliptope.plot.body import _section
from elliptope.plot.surface import profile

FOUR_MAXIMA = np.array([[3, 1, 0], [1, 4, 1], [0, 1, 5]]) / 20


def matrices(x, y, z):
    one = np.ones_like(x)
    return np.stack([one, x, y, x, one, z, y, z, one], axis=-1).reshape(*np.shape(x), 3, 3)


def keys(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def outlines(ax):
    return [patch.get_data() for patch in ax.patches if not patch.get_fill()]


def frame(values, labels):
    return pd.DataFrame(values, index=list(labels), columns=list(labels))


@pytest.mark.parametrize("level", [-0.5, -0.3, 0.0, 0.7, 1.0])
def test_a_slice_lies_in_its_plane_and_on_the_boundary(level):
    diagonal, flat = _section(np.full(3, level), np.ones(3)), _section(np.array([0, 0, level]), np.array([0.0, 0, 1]))
    assert diagonal.mean(axis=1) == pytest.approx(level)
    assert flat[:, 2] == pytest.approx(level)
    assert np.linalg.eigvalsh(matrices(*np.vstack([diagonal, flat]).T))[:, 0] == pytest.approx(0, abs=1e-7)


def test_the_points_in_the_body_are_the_first_draws(ax3):
    draws = el.LKJ(3).sample((5, 10), rng=1)
    assert el.plot.elliptope(draws, max_points=20, averages=0.1, ax=ax3) is ax3
    assert np.array_equal(np.transpose(ax3.lines[0].get_data_3d()), upper(draws).reshape(-1, 3)[:20])


def test_marginals_are_densities_that_stay_within_the_draws(ax):
    draws = el.CVine(3, (2, 5)).sample(100_000, rng=1)
    el.plot.marginals(draws, entries=[("a", "b"), ("c", "b")], labels=list("abc"), bins=20, ax=ax)
    assert keys(ax) == ["C(a, b)", "C(c, b)"]
    first, second = outlines(ax)
    exact = np.diff(stats.beta(2, 5, loc=-1, scale=2).cdf(first.edges)) / np.diff(first.edges)
    assert first.values == pytest.approx(exact, abs=0.05)
    assert second.values @ np.diff(second.edges) == pytest.approx(1)
    assert second.edges[[0, -1]].tolist() == [draws[:, 1, 2].min(), draws[:, 1, 2].max()]


def test_a_choice_among_many_entries_is_declared(ax):
    el.plot.marginals(el.LKJ(30).sample(20, rng=1), ax=ax)
    assert ax.get_legend().get_title().get_text() == "10 of 435 entries"
    assert (keys(ax)[0], keys(ax)[-1]) == ("C(0, 1)", "C(28, 29)")


def test_pooled_can_leave_out_the_zeros(ax):
    stack = matrices(np.array([0.2, 0.6, 0.6]), np.zeros(3), np.zeros(3))
    [histogram] = outlines(el.plot.pooled(stack, nonzero=True, bins=2, ax=ax))
    assert histogram.edges == pytest.approx([0.2, 0.4, 0.6])
    assert histogram.values * 0.2 == pytest.approx([1 / 3, 2 / 3])


def test_a_fixed_average_is_a_line_with_weights_aligned_by_label(ax):
    draws = el.FixedAverage(3, 0.3, weights=[1, 2, 5]).sample(50, rng=1)
    el.plot.averages(draws, weights={"c": 5, "a": 1, "b": 2}, labels=list("abc"), ax=ax)
    assert keys(ax) == ["always 0.3"]
    assert not ax.patches


def test_boxes_show_the_quartiles_and_the_extremes(ax):
    values = np.linspace(-0.2, 0.6, 5)
    el.plot.boxes(matrices(values, 0 * values, 0 * values), entries=[(0, 1)], ax=ax)
    assert np.unique(np.round([line.get_ydata() for line in ax.lines], 12)) == pytest.approx(values)


def test_a_heat_map_aligns_by_label_and_is_centred_on_zero(ax):
    matrix = frame([[1, 0.5, np.nan], [0.5, 1, 1.4], [np.nan, 1.4, 1]], "abc")
    el.plot.heatmap(matrix.iloc[::-1], highlight=frame([[False, True], [False, False]], "cb"), ax=ax)
    assert np.array_equal(ax.images[0].get_array().filled(np.nan), matrix, equal_nan=True)
    assert ax.images[0].get_clim() == (-1.4, 1.4)
    assert [text.get_text() for text in ax.texts][:6] == ["1", ".50", "?", ".50", "1", "1.40"]
    x, y = ax.lines[0].get_data()
    assert (np.nanmin(x), np.nanmax(x), np.nanmin(y), np.nanmax(y)) == (0.5, 1.5, 1.5, 2.5)


def test_changes_align_by_label(ax):
    before = frame(matrices(0.1, 0.2, 0.3), "abc")
    after = frame(matrices(0.1, 0.15, 0.3), "abc").loc[list("cab"), list("bca")]
    el.plot.changes(before, after, ax=ax)
    assert ax.images[0].get_clim() == pytest.approx((-0.05, 0.05))
    assert [(text.get_position(), text.get_text()) for text in ax.texts] == [((2, 0), "−.050"), ((0, 2), "−.050")]


def test_a_large_heat_map_keeps_means_and_a_lone_change():
    first, second = Figure().subplots(1, 2)
    before = np.full((1001, 1001), 0.25)
    after = before.copy()
    after[1000, 4] -= 0.125
    assert np.all(el.plot.heatmap(before, ax=first).images[0].get_array() == 0.25)
    assert el.plot.changes(before, after, ax=second).images[0].get_array()[333, 1] == -0.125


@pytest.mark.parametrize("layout", ["spring", "circle"])
def test_each_edge_joins_its_nodes_in_its_own_colour(layout):
    draw = el.DiagonalDominance(nx.disjoint_union(nx.cycle_graph(5), nx.empty_graph(2))).sample(rng=1)
    left, right = el.plot.graph_and_matrix(draw, layout=layout, ax=Figure().subplots(1, 2))
    _, lines, nodes = left.collections
    place = {tuple(point): node for node, point in enumerate(nodes.get_offsets().tolist())}
    ends = [tuple(place[tuple(point)] for point in segment) for segment in lines.get_segments()]
    assert len(place) == 7
    assert [draw[pair] for pair in ends] == lines.get_array().tolist()
    assert len(ends) == 5
    assert lines.get_clim() == right.images[0].get_clim()


@pytest.mark.parametrize("moments", [FOUR_MAXIMA, np.diag([0.2, 0.1, 0.3]), matrices(0.6, -0.1, -0.4) * 1.2])
def test_the_surface_is_the_likelihood_at_the_best_or_the_given_third_entry(moments):
    x, y = np.random.default_rng(1).uniform(-0.95, 0.95, (2, 12))
    held = el.loglik(matrices(x, y, np.full(12, 0.5)), moments, 20)
    assert np.nan_to_num(profile(moments, 20, x, y, 0.5), nan=-np.inf) == pytest.approx(held)
    for first, second, height in zip(x, y, profile(moments, 20, x, y, None), strict=True):
        thirds = first * second + np.sqrt((1 - first**2) * (1 - second**2)) * np.linspace(-1, 1, 2001)

        def loss(third, first=first, second=second):
            return -el.loglik(matrices(first + 0 * third, second + 0 * third, third), moments, 20)

        best = np.argmin(loss(thirds))
        assert height == pytest.approx(-optimize.minimize_scalar(loss, bounds=thirds[[best - 1, best + 1]]).fun)


def test_the_likelihood_marks_every_critical_point_and_newtons_path(ax):
    el.plot.likelihood(frame(FOUR_MAXIMA, "abc"), 20, entries=[("c", "b"), ("a", "c")], ax=ax)
    best = el.fit_moments(FOUR_MAXIMA, 20)
    assert keys(ax) == ["highest maximum", "maximum", "saddle", "minimum", "Newton: start", "Newton: ends at a minimum"]
    assert ax.lines[0].get_xydata()[0] == pytest.approx([best.matrix[2, 1], best.matrix[0, 2]], abs=1e-6)
    assert len(ax.lines[1].get_xdata()) == 3
    assert np.array_equal(ax.lines[-1].get_xdata(), el.newton_raphson(FOUR_MAXIMA, 20).path[:, 2, 1])
    assert ax.collections[0].levels[-1] == pytest.approx(best.loglik)
    assert ax.collections[0].get_paths()[-1].contains_point(ax.lines[0].get_xydata()[0])


def test_feasibility_draws_the_median_and_shades_up_to_the_least(ax):
    table = pd.DataFrame({"density": [0.6, 0.2, 0.2, 0.2], "max_edge_mean": [0.3, 0.5, 0.9, 0.6]})
    el.plot.feasibility(table, ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[0.2, 0.6], [0.6, 0.3]]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == 0.5


def test_benchmark_curves_are_the_means_with_a_gap_where_nothing_is_feasible(ax):
    table = el.recovery.benchmark(
        dim=8, density=0.4, min_edge_mean=[0.1, 0.3, 0.999], n=50, method=["holm", "bh"], replicates=5, rng=1
    )
    el.plot.benchmark(table, y="tpr", ax=ax)
    assert keys(ax) == ["holm", "bh"]
    means = el.recovery.summarise(table[table["method"] == "bh"])["tpr"]
    assert np.isnan(means).tolist() == [False, False, True]
    assert ax.lines[1].get_ydata() == pytest.approx(means.to_numpy(), nan_ok=True)


def test_own_truths_are_categories(ax):
    truths = {"path": nx.path_graph(5), "ring": nx.cycle_graph(5)}
    el.plot.benchmark(el.recovery.benchmark(truths=truths, method="bh", replicates=2, rng=1), ax=ax)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["path", "ring"]
