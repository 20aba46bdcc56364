import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import assert_valid, upper

import elliptope as el
from elliptope.distributions.engine.summary import Summariser

MARKET = Path(__file__).parents[3] / "examples" / "solvency2_market.csv"


@pytest.mark.parametrize(
    ("arguments", "law"),
    [
        ("lkj --dim 40 --eta 2", el.LKJ(40, 2)),
        ("gram --dim 4 --rank 2", el.Gram(4, 2)),
        ("cvine --dim 4 --partials 2,5 --permute", el.CVine(4, (2, 5), permute=True)),
        ("cvine --dim 3 --partials 2,2 5,5", el.CVine(3, [(2, 2), (5, 5)])),
        ("tuitman --dim 4 --average -0.2 --lengths 2 3", el.Tuitman(4, -0.2, lengths=(2, 3))),
        ("fixed-average --dim 4 --average -0.1 0.3", el.FixedAverage(4, (-0.1, 0.3))),
        ("fixed-expectation --dim 5 --expectation 0.3 --sd 0.1", el.FixedExpectation(5, 0.3, sd=0.1)),
    ],
)
def test_each_law_writes_the_draws_of_the_library_and_summarises_them(cli, arguments, law):
    facts = cli("sample", *arguments.split(), "-n", 1500, "--seed", 3, "-o", "draws.npy", "--json").json
    draws = np.load("draws.npy")
    assert np.array_equal(draws, law.sample(1500, rng=3))
    assert facts["average"] == pytest.approx(upper(draws).mean())
    assert facts["spread"] == pytest.approx(upper(draws).std())
    assert facts["min_eigenvalue"] == pytest.approx(np.linalg.eigvalsh(draws).min(), abs=1e-14)


def test_the_solvency_table_gives_valid_draws_with_its_average(cli, data_dir):
    table = data_dir / "solvency2" / "corr_mkt_down.csv"
    assert cli("sample", "fixed-average", "--like", table, "-n", 100_000, "--seed", 1, "-o", "draws.npy").status == 0
    draws = np.load("draws.npy")
    assert_valid(draws)
    assert np.abs(upper(draws).mean(axis=1) - 0.3).max() < 1e-12
    assert np.array_equal(el.read_matrix(table), el.read_matrix(MARKET))


def test_like_and_weights_give_a_tidy_labelled_table(cli):
    matrix = el.read_matrix(MARKET)
    weights = pd.Series(np.arange(1.0, 7), matrix.columns)
    weights[::-1].to_csv("weights.csv", header=["capital"])
    outcome = cli("sample", "fixed-average", "--like", MARKET, "--weights", "weights.csv", "-n", 4, "-o", "draws.csv")
    assert "in every draw" in outcome.out
    table = pd.read_csv("draws.csv")
    assert list(table.columns) == ["draw", "first", "second", "correlation"]
    table["weight"] = weights[table["first"]].to_numpy() * weights[table["second"]].to_numpy()
    for _, rows in table.groupby("draw"):
        average = np.average(rows["correlation"], weights=rows["weight"])
        assert average == pytest.approx(el.average_correlation(matrix, weights), abs=1e-12)


@pytest.mark.parametrize("name", ["draws.csv", "draws.xlsx"])
def test_tables_keep_every_digit_and_hold_no_formula(cli, name):
    Path("like.csv").write_text(",=SUM(A1),b\n=SUM(A1),1,0.5\nb,0.5,1\n")
    cli("sample", "lkj", "--like", "like.csv", "-n", 5, "--seed", 1, "-o", name)
    table = pd.read_excel(name, engine="openpyxl") if name.endswith("xlsx") else pd.read_csv(name, dtype=str)
    assert np.array_equal(list(map(float, table["correlation"])), el.LKJ(2).sample(5, rng=1)[:, 0, 1])
    assert set(table["first"]) == {"=SUM(A1)" if name.endswith("xlsx") else "'=SUM(A1)"}


def test_the_reported_seed_repeats_the_run(cli):
    first = cli("sample", "lkj", "--dim", 3, "-n", 9, "--json").json
    again = cli("sample", "lkj", "--dim", 3, "-n", 9, "--json", "--seed", first["seed"], "--report", "r.xlsx").json
    assert again.pop("provenance")["seed"] == first.pop("provenance")["seed"] == first["seed"]
    assert again == first
    assert (el.read_matrix("r.xlsx", sheet="First draw") == el.LKJ(3).sample(9, rng=first["seed"])[0]).all(axis=None)


@pytest.mark.parametrize(("dim", "n"), [(1, 5), (2, 5), (3, 0)])
def test_the_smallest_runs(cli, dim, n):
    assert cli("sample", "lkj", "--dim", dim, "-n", n, "-o", "draws.npy").status == 0
    assert np.load("draws.npy").shape == (n, dim, dim)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("fixed-average --dim 5 --average -0.3", 1, "at least -0.25"),
        ("fixed-expectation --dim 3 --expectation 0.8 --beta-a 1", 1, "at most 2 variables"),
        ("fixed-average --dim 5", 2, "--average"),
        ("fixed-average --dim 5 --average nan", 2, "finite"),
        ("fixed-average --dim 5 --average 0,4", 2, "decimal point"),
        ("tuitman --dim 3 --average 0.1 --weights 1,-2,3", 2, "positive"),
        ("fixed-average --like missing.csv", 2, "missing.csv"),
        ("lkj --like market.csv --dim 4", 2, "has 6 variables"),
        ("lkj", 2, "--dim"),
        ("lkj --dim three", 2, "three"),
        ("lkj --dim 3 -n -1", 2, "at least 0"),
        ("lkj --dim 3 --resume", 2, ".zarr"),
        ("lkj --dim 1000 -n 1000000000", 2, "8 PB"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_old_output(cli, arguments, status, message):
    shutil.copy(MARKET, "market.csv")
    Path("draws.npy").write_text("old")
    outcome = cli("sample", *arguments.split(), "-o", "draws.npy")
    assert outcome.status == status
    assert message in outcome.err
    assert Path("draws.npy").read_text() == "old"
    assert len(list(Path().iterdir())) == 2


def test_too_many_rows_for_a_workbook_are_refused(cli):
    assert "1,048,576 rows" in cli("sample", "lkj", "--dim", 50, "-n", 1000, "-o", "draws.xlsx").err


def test_an_interrupt_keeps_the_old_output(cli, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Summariser, "_of_piece", interrupt)
    Path("draws.npy").write_text("old")
    assert cli("sample", "lkj", "--dim", 30, "-n", 5000, "-o", "draws.npy").status == 130
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_simulate_writes_labelled_observations(cli):
    assert cli("simulate", MARKET, "-n", 50, "--seed", 1, "--exact", "-o", "data.csv").status == 0
    pd.testing.assert_frame_equal(el.read_data("data.csv").corr(), el.read_matrix(MARKET))
    assert cli("simulate", MARKET, "-n", 50, "--seed", 1, "--exact", "-o", "data.npy").status == 0
    assert np.array_equal(np.load("data.npy"), el.read_data("data.csv"))
