"""Every example runs, and the gallery shows what they draw."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
SCRIPTS = [path.stem for path in sorted(EXAMPLES.glob("*.py")) if "example = Example(" in path.read_text("utf-8")]
GALLERY = set(re.findall(r"\(figures/(\w+\.png)\)", (ROOT / "docs" / "gallery.md").read_text("utf-8")))


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run a script in quick mode, and return its variables."""
    monkeypatch.syspath_prepend(EXAMPLES)

    def call(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, "--quick", "-o", str(tmp_path), *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")

    return call


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_runs_and_its_figures_are_in_the_gallery(run, script, tmp_path, capsys):
    run(script)
    assert capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} <= GALLERY


def test_the_gallery_and_its_folder_agree():
    assert {path.name for path in (ROOT / "docs" / "figures").iterdir()} == GALLERY


def test_the_insurers_extremes_match_a_semidefinite_program(run):
    cp = pytest.importorskip("cvxpy")
    found = run("insurer_capital")
    matrix, weights = cp.Variable((6, 6), PSD=True), found["charges"] / 1000
    constraints = [cp.diag(matrix) == 1, cp.sum(matrix) == 6 + 30 * found["average"]]
    for name, sense in [("best case", cp.Minimize), ("worst case", cp.Maximize)]:
        variance = cp.Problem(sense(weights @ matrix @ weights), constraints).solve(solver="CLARABEL")
        assert found["marks"][name] == pytest.approx(1000 * np.sqrt(variance), abs=0.05)


def test_a_file_that_cannot_be_used_gets_a_message(run, tmp_path, capsys):
    (tmp_path / "flat.csv").write_text("a,b,c\n1,2,3\n1,3,1\n1,5,2\n")
    with pytest.raises(SystemExit):
        run("brain_benchmark", tmp_path / "flat.csv")
    assert "['a'] are constant" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("script", "file"),
    [
        ("slides_real_data", "fmri/nitime_fmri_timeseries.csv"),
        ("brain_benchmark", "fmri/nitime_fmri_timeseries.csv"),
        ("stock_copula", "returns/stock_prices.csv"),
    ],
)
def test_real_data(run, data_dir, script, file, tmp_path):
    run(script, data_dir / file)
    assert (tmp_path / f"{script}.png").exists()


@pytest.mark.slow
def test_one_command_draws_the_whole_gallery(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "make_figures.py", "-o", tmp_path], check=True)
    assert {path.name for path in tmp_path.iterdir()} == GALLERY
