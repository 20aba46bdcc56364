from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import assert_valid

import elliptope as el


@pytest.fixture
def table(cli):
    rows = np.random.default_rng(0).multivariate_normal([-1, 2, 3], 4 * (0.5 + 0.5 * np.eye(3)), size=80)
    frame = pd.DataFrame(rows.round(6), columns=["x", "y", "z"])
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.mark.parametrize("mean", ["-1,2,3", "z=3,x=-1,y=2"])
def test_known_margins(cli, table, mean):
    run = cli("fit", "data.csv", "--mean", mean, "--sd", 2, "--json", "-o", "out.csv")
    expected = el.fit(table, mean=[-1, 2, 3], sd=2)
    assert (run.status, run.json["labels"], run.json["proven_global"]) == (0, ["x", "y", "z"], True)
    for name in ("matrix", "stderr", "sample_correlation"):
        assert np.allclose(run.json[name], getattr(expected, name), atol=1e-12)
    assert np.array_equal(el.read_matrix("out.csv"), run.json["matrix"])


def test_moments_show_the_sample_correlation_and_every_critical_point(cli):
    np.savetxt("moments.csv", np.array([[1, 2], [2, 6]]) / 17, delimiter=",")
    arguments = ("fit", "moments.csv", "--moments", "-n", 17, "--all-critical-points")
    [row] = [line.split() for line in cli(*arguments).out.splitlines() if "0.816497" in line]
    assert row[2] == "0.908088"
    assert "-0.558452" in cli(*arguments).out
    found = cli(*arguments, "--json").json["critical_points"]
    assert (found["solutions"], found["complete"]) == (3, True)
    assert [point["kind"] for point in found["points"]] == ["maximum", "maximum", "minimum"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "exactly one of"),
        (["--mean", 0], "exactly one of"),
        (["--copula", "--moments"], "exactly one of"),
        (["--moments"], "go together"),
        (["--copula", "-n", 80], "go together"),
        (["--mean", 0, "--sd", 0.01], "scale"),
        (["--mean", "0,0", "--sd", 2], "each of 3 variables"),
        (["--copula", "-o", "data.csv"], "would erase"),
    ],
)
def test_mistakes_are_explained(cli, table, arguments, message):
    before = Path("data.csv").read_bytes()
    run = cli("fit", "data.csv", *arguments)
    assert run.status == 2
    assert message in run.err
    assert Path("data.csv").read_bytes() == before


def test_the_scale_check_can_be_lifted(cli, table):
    assert cli("fit", "data.csv", "--mean", 0, "--sd", 0.1, "--no-check-scale").status == 0


def test_copula_of_daily_stock_returns(cli, data_dir):
    prices = pd.read_csv(data_dir / "returns" / "stock_prices.csv", index_col=0)
    returns = prices / prices.shift() - 1
    returns.to_csv("gaps.csv")
    refused = cli("fit", "gaps.csv", "--copula")
    assert refused.status == 2
    assert "'GOOG'" in refused.err
    returns.dropna().to_csv("returns.csv")
    facts = cli("fit", "returns.csv", "--copula", "--json").json
    assert_valid(facts["matrix"])
    assert (facts["n"], facts["proven_global"]) == (len(returns.dropna()), True)
    from_spearman = 2 * np.sin(np.pi / 6 * returns.dropna().corr("spearman").to_numpy())
    assert np.abs(facts["matrix"] - from_spearman).mean() < 0.02
    assert "28 strongest of 190 pairs" in cli("fit", "returns.csv", "--copula").out


def test_the_estimate_does_not_replace_a_file_of_means(cli, table):
    Path("means.csv").write_text("x,-1\ny,2\nz,3\n")
    assert "would erase" in cli("fit", "data.csv", "--mean", "means.csv", "--sd", 2, "-o", "means.csv").err
