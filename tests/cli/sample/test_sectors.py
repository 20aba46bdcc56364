import json

import numpy as np
import pandas as pd
import pytest

import elliptope as el

NAMES, GROUPS = ["Bank", "Bond", "Oil", "Bill", "Gold"], ["Equity", "Rates", "Equity", "Rates", "Metal"]
MATRIX = pd.DataFrame(el.FixedAverage(5, 0.3, eta=5).sample(rng=1), NAMES, NAMES)
CAPITAL = {"Gold": 1, "Oil": 9, "Bill": -2, "Bank": 4, "Bond": 3}


@pytest.fixture
def sample(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MATRIX.to_csv("matrix.csv")
    pd.Series(GROUPS, NAMES, name="sector").to_csv("groups.csv")
    pd.Series(CAPITAL, name="capital").to_csv("capital.csv")
    (tmp_path / "table.csv").write_text(",Metal,rates,Equity\nMetal,,,\nrates,0,0.8,\nEquity,0.1,-0.2,0.5\n")
    return lambda line: cli("sample", *line.split(), "--seed", 1, "-n", 200)


def test_the_table_comes_from_a_matrix_or_a_file(sample):
    outcome = sample("fixed-average --like matrix.csv --groups groups.csv --weights capital.csv -o draws.npy")
    assert "Averages in every draw" in outcome.out
    table = el.average_correlation(MATRIX, CAPITAL, groups=GROUPS)
    law = el.FixedAverage(NAMES, table, groups=GROUPS, weights=CAPITAL)
    np.testing.assert_allclose(np.load("draws.npy"), law.sample(200, rng=1), atol=1e-9)
    facts = json.loads(sample("fixed-average --groups groups.csv --average table.csv --json -o draws.zarr").out)
    assert (facts["labels"], facts["groups"]) == (NAMES, ["Equity", "Rates", "Metal"])
    assert facts["group_averages"] == [[0.5, -0.2, 0.1], [-0.2, 0.8, 0], [0.1, 0, None]]


def test_factor_draws_what_the_library_does(sample):
    outcome = sample("factor --groups groups.csv --loadings 0.3 0.7 -0.2 0.2 --group-loadings 0.1,0.5 -o draws.npy")
    assert outcome.status == 0, outcome.err
    law = el.Factor(NAMES, [(0.3, 0.7), (-0.2, 0.2)], groups=GROUPS, group_loadings=(0.1, 0.5))
    assert np.array_equal(np.load("draws.npy"), law.sample(200, rng=1))


def test_aggregates_are_aligned_by_label_and_stand_beside_the_inputs_own(sample, tmp_path):
    line = "lkj --like matrix.csv --aggregate capital.csv"
    facts = json.loads(sample(f"{line} -o totals.csv --plot totals.svg --json").out)["aggregate"]
    weights = np.array([CAPITAL[name] for name in NAMES])
    expected = np.sqrt(el.LKJ(5).sample(200, rng=1) @ weights @ weights)
    assert pd.read_csv("totals.csv", index_col="draw")["aggregate"].tolist() == pytest.approx(expected)
    assert facts["quantiles"]["0.95"] == pytest.approx(np.quantile(expected, 0.95))
    assert facts["input"] == pytest.approx(np.sqrt(weights @ MATRIX @ weights))
    assert sum(facts["histogram"]["counts"]) == 200
    assert "input matrix" in (tmp_path / "totals.svg").read_text(encoding="utf-8")
    assert "<- input matrix" in sample(line).out
    held = sample("fixed-average --like matrix.csv --weights capital.csv --aggregate capital.csv --plot held.png").out
    assert f"every draw    {facts['input']:.6g}" in held


def test_a_laws_aggregate_is_that_of_its_draws():
    law = el.LKJ(NAMES)
    totals = law.aggregate(CAPITAL, 20_000, rng=1, workers=2)
    assert np.array_equal(totals, el.aggregate(law.sample(20_000, rng=1), [CAPITAL[name] for name in NAMES]))
    assert law.aggregate(CAPITAL, 0).shape == (0,)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fixed-average --groups groups.csv", "--average FILE"),
        ("fixed-average --dim 3 --average table.csv", "needs --groups"),
        ("fixed-average --dim 3 --groups groups.csv --average 0.1", "has 5 variables"),
        ("fixed-average --groups groups.csv --average matrix.csv", "not among the groups"),
        ("fixed-average --groups groups.csv --average lost.csv", "Cannot read lost.csv"),
        ("factor --dim 3 --loadings 0.3", "a low and a high end"),
        ("factor --groups groups.csv --loadings 0.3 0.5", "go together"),
        ("lkj --dim 5 --aggregate capital.csv", "have none to match"),
        ("lkj --dim 2 --aggregate 1,2 -o draws.zarr", "a number for each draw"),
    ],
)
def test_bad_input_names_its_cause(sample, line, message):
    outcome = sample(line)
    assert outcome.status == 2
    assert message in outcome.err
