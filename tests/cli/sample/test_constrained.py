from pathlib import Path

import numpy as np
import pytest
from support import assert_valid, upper

import elliptope as el

GAPS = ",Equity,Rates,FX\nEquity,1,0.25,0.8\nRates,0.25,1,\nFX,0.8,,1\n"
WHOLE = ",Equity,Rates,FX\nEquity,1,0.25,0.8\nRates,0.25,1,0.2\nFX,0.8,0.2,1\n"
OUT = ["-n", 200, "--seed", 1, "-o", "d.npy", "--json"]


def test_random_completions_keep_the_known_entries_and_the_labels(cli):
    Path("gaps.csv").write_text(GAPS)
    assert cli("sample", "constrained-lkj", "--known", "gaps.csv", *OUT).json["labels"] == ["Equity", "Rates", "FX"]
    assert np.array_equal(np.load("d.npy"), el.ConstrainedLKJ(3, known=el.read_matrix("gaps.csv")).sample(200, rng=1))
    assert cli("sample", "constrained-lkj", "gaps.csv", "--set", "FX,Equity=0.5", "--lower", -0.1, *OUT).status == 0
    entries = upper(np.load("d.npy"))
    assert np.all(entries[:, :2] == [0.25, 0.5])
    assert -0.1 <= entries[:, 2].min() < 0


def test_bounds_are_numbers_or_a_file_that_names_the_variables(cli):
    assert cli("sample", "constrained-lkj", "--dim", 6, "--lower", 0.6, "--upper", "90%", *OUT).json["labels"] is None
    assert np.array_equal(np.load("d.npy"), el.ConstrainedLKJ(6, lower=0.6, upper=0.9).sample(200, rng=1))
    Path("lower.csv").write_text(GAPS)
    assert cli("sample", "constrained-lkj", "--lower", "lower.csv", *OUT).json["labels"] == ["Equity", "Rates", "FX"]
    assert np.all(upper(np.load("d.npy"))[:, :2] > [0.25, 0.8])


def test_around_gives_the_library_s_draws(cli):
    Path("m.csv").write_text(WHOLE)
    assert cli("sample", "around", "--center", "m.csv", "--df", 30, *OUT).json["labels"] == ["Equity", "Rates", "FX"]
    assert np.array_equal(np.load("d.npy"), el.Around(el.read_matrix("m.csv"), 30).sample(200, rng=1))


@pytest.mark.parametrize("eigenvalues", ["2,0.7,0.3", "2 0.7 0.3", "2, 0.7, 0.3", "values.csv"])
def test_eigenvalues_are_a_list_or_a_file(cli, eigenvalues):
    Path("values.csv").write_text("eigenvalue\n2\n0.7\n0.3\n")
    assert cli("sample", "spectrum", "--eigenvalues", *eigenvalues.split(), "--perron", *OUT).status == 0
    assert_valid(np.load("d.npy"))
    assert np.array_equal(np.load("d.npy"), el.Spectrum([2, 0.7, 0.3], perron=True).sample(200, rng=1))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("constrained-lkj --lower 0", 2, "--dim"),
        ("constrained-lkj --dim 0", 2, "at least 1"),
        ("constrained-lkj --dim 100000000", 2, "memory"),
        ("constrained-lkj --dim 3 --lower low", 2, "a number or the name of a file"),
        ("constrained-lkj gaps.csv --dim 4", 2, "has 3 variables"),
        ("constrained-lkj gaps.csv --set Rates,FX=-0.9", 1, "'Equity', 'Rates', 'FX'"),
        ("constrained-lkj gaps.csv --upper 0.5", 1, "('Equity', 'FX')"),
        ("around gaps.csv --df 10", 2, "elliptope complete"),
        ("spectrum --eigenvalues 2,1,1", 1, "sum to 4"),
        ("spectrum --eigenvalues big,small", 2, "not a list of numbers"),
    ],
)
def test_mistakes_exit_with_their_cause_and_write_nothing(cli, arguments, status, cause):
    Path("gaps.csv").write_text(GAPS)
    outcome = cli("sample", *arguments.split(), "-o", "d.npy")
    assert outcome.status == status
    assert cause in outcome.err
    assert not Path("d.npy").exists()


def test_a_matrix_with_nothing_free_is_refused(cli):
    Path("m.csv").write_text(WHOLE)
    Path("gaps.csv").write_text(GAPS)
    for arguments in ("m.csv", "gaps.csv --set Rates,FX=0.2", "--dim 3 --lower 0.2 --upper 0.2"):
        outcome = cli("sample", "constrained-lkj", *arguments.split())
        assert outcome.status == 2
        assert "copies of one matrix" in outcome.err
