"""What a type checker knows about the public calls. mypy checks this file, and pytest runs it too."""

import subprocess
import sys
from pathlib import Path
from typing import assert_type

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.typing import NDArray
from scipy import stats

import elliptope as el

Array = NDArray[np.float64]
ROWS = [[1.0, 0.5], [0.5, 1.0]]
ARRAY: Array = np.array(ROWS)
FRAME = pd.DataFrame(ROWS, index=["a", "b"], columns=["a", "b"])


def test_a_frame_gives_a_frame() -> None:
    results = [
        assert_type(el.from_covariance(FRAME), pd.DataFrame),
        assert_type(el.from_kendall(FRAME), pd.DataFrame),
        assert_type(el.from_spearman(FRAME), pd.DataFrame),
        assert_type(el.from_partials(el.to_partials(FRAME)), pd.DataFrame),
        assert_type(el.from_angles(el.to_angles(FRAME)), pd.DataFrame),
        assert_type(el.simulate(FRAME, 5), pd.DataFrame),
    ]
    assert all(isinstance(result, pd.DataFrame) for result in results)
    assert isinstance(assert_type(el.average_correlation(FRAME, {"a": 1, "b": 2}), float), float)


def test_anything_else_gives_an_array() -> None:
    results = [
        assert_type(el.from_covariance(ROWS), Array),
        assert_type(el.from_kendall(ARRAY), Array),
        assert_type(el.to_partials(np.eye(2, dtype=int)), Array),
        assert_type(el.simulate(ARRAY, 5), Array),
        assert_type(el.Around(FRAME, 10).sample(), Array),
        assert_type(el.GraphLKJ(nx.path_graph(3)).sample(), Array),
        assert_type(el.CVine(3, [(2, 2), stats.uniform(0, 1)]).sample(), Array),
    ]
    assert all(isinstance(result, np.ndarray) for result in results)


def test_wrong_arguments_are_caught_by_the_checker_too() -> None:
    # Strict mypy reports an ignore that is not needed.
    with pytest.raises(el.InputError):
        el.from_covariance(3.0)  # type: ignore[arg-type]
    with pytest.raises(el.InputError):
        el.GraphLKJ(3)  # type: ignore[arg-type]
    with pytest.raises(el.InputError):
        el.recovery.infer_graph(FRAME, 0.05)  # type: ignore[arg-type]


def test_mypy_agrees() -> None:
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "src/elliptope/__init__.pyi", __file__]
    checked = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
