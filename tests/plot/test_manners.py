"""Labels stay text, nothing is cut off, bad input is named, and no global state changes."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from xml.etree import ElementTree

import matplotlib as mpl
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.figure import Figure

import elliptope as el

LABELS = ["$\\oops$ 5", "_hidden", "US$ & ü<b>"]
MATRIX = pd.DataFrame([[1, 0.5, 0.2], [0.5, 1, 0.1], [0.2, 0.1, 1]], index=LABELS, columns=LABELS)
DRAWS = np.array([MATRIX, np.eye(3)])
TABLE = pd.DataFrame({"method": LABELS, "model": LABELS, "density": 0.5, "max_edge_mean": 0.3, "mcc": 0.5})
PICTURES = {
    "elliptope": lambda ax: el.plot.elliptope(dict.fromkeys(LABELS, DRAWS), labels=LABELS, ax=ax),
    "marginals": lambda ax: el.plot.marginals(DRAWS, labels=LABELS, ax=ax),
    "pooled": lambda ax: el.plot.pooled(dict.fromkeys(LABELS, DRAWS), ax=ax),
    "averages": lambda ax: el.plot.averages(dict.fromkeys(LABELS, DRAWS), ax=ax),
    "boxes": lambda ax: el.plot.boxes(DRAWS, labels=LABELS, ax=ax),
    "heatmap": lambda ax: el.plot.heatmap(MATRIX, ax=ax),
    "changes": lambda ax: el.plot.changes(np.eye(3), MATRIX, ax=ax),
    "graph": lambda ax: el.plot.graph(nx.path_graph(LABELS), ax=ax),
    "likelihood": lambda ax: el.plot.likelihood(MATRIX, 30, ax=ax),
    "feasibility": lambda ax: el.plot.feasibility(TABLE, ax=ax),
    "benchmark": lambda ax: el.plot.benchmark(TABLE, ax=ax),
}


def new_axes(name=""):
    return Figure((6, 5), dpi=50, layout="constrained").add_subplot(projection="3d" if name == "elliptope" else None)


@pytest.mark.parametrize("name", PICTURES)
def test_labels_are_drawn_literally_and_within_the_figure(name):
    ax, settings_before = new_axes(name), dict(dict.items(mpl.rcParams))
    assert PICTURES[name](ax) is ax
    assert dict(dict.items(mpl.rcParams)) == settings_before
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(buffer := io.BytesIO(), format="svg")
    texts = list(ElementTree.fromstring(buffer.getvalue()).itertext())
    assert all(any(label in text for text in texts) for label in LABELS)
    ax.figure.draw_without_rendering()  # Lay it out again for the renderer that measures it.
    extent = ax.figure.get_tightbbox().extents
    assert np.all(extent[:2] >= 0)
    assert np.all(extent[2:] <= ax.figure.get_size_inches())


def test_long_and_unprintable_labels_are_made_to_fit(ax):
    labels = ["x" * 200 + "1", "x" * 200 + "2", "two\nlines\x00"]
    el.plot.heatmap(pd.DataFrame(np.eye(3), index=labels, columns=labels), ax=ax).figure.draw_without_rendering()
    first, second, third = (text.get_text() for text in ax.get_yticklabels())
    assert (len(first), first[-1], second[-1], third) == (32, "1", "2", "two lines\\x00")


def test_a_letter_that_the_default_font_lacks_comes_from_another(ax):
    labels = ["\N{SCRIPT SMALL G}", "b"]  # In the STIX fonts that come with Matplotlib. A missing one would warn.
    el.plot.heatmap(pd.DataFrame(np.eye(2), index=labels, columns=labels), ax=ax).figure.savefig(io.BytesIO())
    assert len(ax.get_yticklabels()[0].get_fontfamily()) == 2


def test_threads_draw_the_same_picture():
    def picture(_):
        el.plot.heatmap(MATRIX, ax=new_axes()).figure.savefig(buffer := io.BytesIO(), format="rgba")
        return buffer.getvalue()

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(picture, range(3)))) == 1


def test_no_display_is_needed_and_own_axes_need_no_pyplot(tmp_path, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MPLBACKEND"):
        monkeypatch.delenv(name, raising=False)
    script = """
import sys, elliptope as el
from matplotlib.figure import Figure
el.plot.heatmap([[1]], ax=Figure().add_subplot())
assert not {"matplotlib.pyplot", "numba", "pandas"} & set(sys.modules)
el.plot.heatmap([[1]]).figure.savefig("one.png")
"""
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True, cwd=tmp_path)
    assert (tmp_path / "one.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        ("elliptope", [np.eye(4)], {}, "Only 3 variables"),
        ("elliptope", [], {"averages": -0.6}, "between -0.5 and 1"),
        ("elliptope", [], {"view": 3}, "elevation"),
        ("elliptope", [], {"ax": Figure().add_subplot()}, "three-dimensional"),
        ("marginals", [DRAWS], {"entries": [(0, 5)]}, "pairs of different variables"),
        ("marginals", [DRAWS], {"entries": (0, 1)}, "pairs of different variables"),
        ("marginals", [DRAWS], {"labels": ["a"]}, "1 labels"),
        ("marginals", [DRAWS], {"bins": 10**9}, "at most"),
        ("marginals", [DRAWS[:0]], {}, "at least one matrix"),
        ("marginals", [3 * DRAWS], {}, "from_covariance"),
        ("boxes", [np.nan * DRAWS], {}, "no value"),
        ("boxes", [el.LKJ(3)], {}, "law.sample"),
        ("pooled", [np.eye(3)], {"nonzero": True}, "nothing to draw"),
        ("pooled", [{}], {}, "empty"),
        ("averages", [DRAWS], {"target": "high"}, "finite number"),
        ("heatmap", [DRAWS], {}, "square matrix"),
        ("heatmap", [[[np.inf]]], {}, "no colour"),
        ("heatmap", [MATRIX], {"ax": "left"}, "Axes"),
        ("heatmap", [np.eye(101)], {"annotate": True}, "100 variables"),
        ("changes", [MATRIX, np.eye(2)], {}, "the same ones"),
        ("graph", [MATRIX], {"layout": "tree"}, "spring"),
        ("graph", [np.ones((400, 400))], {}, "50,000"),
        ("graph_and_matrix", [MATRIX], {"ax": Figure().add_subplot()}, "pair of Axes"),
        ("likelihood", [np.eye(4), 9], {}, "2 or 3 variables"),
        ("likelihood", [np.eye(2), 9], {"third": 0}, "three variables"),
        ("likelihood", [np.eye(3), 9], {"entries": [(0, 1), (1, 0)]}, "two different"),
        ("feasibility", [TABLE.drop(columns="density")], {}, "no column 'density'"),
        ("benchmark", [TABLE], {"y": "method"}, "real numbers"),
        ("benchmark", [[1, 2]], {}, "DataFrame"),
    ],
)
def test_bad_input_is_refused_before_a_figure_is_opened(name, arguments, options, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(el.InputError, match=message):
        getattr(el.plot, name)(*arguments, **options)


@settings(max_examples=60)
@given(
    name=st.sampled_from(["marginals", "pooled", "averages", "boxes", "heatmap", "changes", "graph", "likelihood"]),
    values=st.integers(1, 4).flatmap(
        lambda dim: arrays(float, (dim, dim), elements=st.floats(-1, 1) | st.floats(-0.5, 0.5) | st.floats())
    ),
    unit_diagonal=st.booleans(),
)
def test_any_matrix_is_drawn_or_refused_and_never_modified(name, values, unit_diagonal):
    matrix = np.where(np.tri(len(values), dtype=bool), values, values.T)
    if unit_diagonal:
        np.fill_diagonal(matrix, 1)
    matrix.flags.writeable = False
    more = {"changes": [np.eye(len(matrix))], "likelihood": [10]}.get(name, [])
    with suppress(el.ElliptopeError):
        ax = getattr(el.plot, name)(matrix, *more, ax=Figure(dpi=20).add_subplot())
        ax.figure.draw_without_rendering()
        assert np.isfinite(ax.viewLim.extents).all()
