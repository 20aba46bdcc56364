"""Files written by released versions read whole, with the same values and labels. Never regenerate them."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import elliptope as el
from elliptope.files.read.graphs import read_graph

FIRST = Path(__file__).parent / "released" / "0.1.0"
LABELS = ["=SUM(A1)", "Währung", "-1y", "007"]
ABOVE = [0.02695911826746008, 0.07566719392036447, -0.5102777915165433]
ABOVE += [-0.7587203022807759, -0.49536834538402735, 0.7689094864463302]
RISKS = ["Interest rate", "Equity", "Property", "Spread", "Concentration", "Currency"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".npy"])
def test_a_matrix(suffix):
    matrix, half = el.read_matrix(FIRST / f"matrix{suffix}"), np.zeros((4, 4))
    half[np.triu_indices(4, 1)] = ABOVE
    np.testing.assert_array_equal(matrix, half + half.T + np.eye(4))
    assert matrix.index.tolist() == matrix.columns.tolist() == ([0, 1, 2, 3] if suffix == ".npy" else LABELS)


def test_a_table_of_draws_and_its_graph():
    header, *rows = csv.reader((FIRST / "graph_draws.csv").read_text().splitlines())
    table = el.read_data(FIRST / "graph_draws.csv")
    assert table.columns.tolist() == header == ["draw", "first", "second", "correlation"]
    assert table.to_numpy().tolist() == [list(map(float, row)) for row in rows]
    graph = read_graph(FIRST / "graph_draws.graph.csv")
    assert list(graph.nodes) == [0, 1, 2, 3, 4, 5]
    assert np.argwhere(np.triu(graph.adjacency)).tolist() == [[0, 4], [1, 4], [1, 5], [4, 5]]


def test_a_store_of_draws():
    xarray = pytest.importorskip("xarray")
    pytest.importorskip("zarr")
    from elliptope.files.write.store import stored_attributes

    attributes = stored_attributes(FIRST / "draws.zarr")
    assert [attributes[name] for name in ("labels", "n", "seed", "complete")] == [RISKS, 20, 1, True]
    draws = xarray.open_zarr(FIRST / "draws.zarr")["correlation"].load()
    assert draws["first"].values.tolist() == draws["second"].values.tolist() == RISKS
    stored = np.fromfile(FIRST / "draws.zarr" / "correlation" / "c.0.0.0", "<f8").reshape(20, 6, 6)
    np.testing.assert_array_equal(draws, stored)
    np.testing.assert_allclose(el.average_correlation(stored), 0.3, atol=1e-12)


def test_a_released_store_can_be_replaced_as_our_own(cli):
    pytest.importorskip("zarr")
    shutil.copytree(FIRST / "draws.zarr", "draws.zarr")
    assert cli("sample", "lkj", "--dim", 3, "-o", "draws.zarr").status == 0
