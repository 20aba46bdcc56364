import inspect
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import elliptope as el
from elliptope.cli.benchmark import benchmark

SMALL = ("benchmark", "--dim", 10, "--density", 0.2, 0.5, "--min-edge-mean", "0.2,0.99", "-n", 50, 200, "--seed", 1)


def test_the_defaults_are_the_study_of_fakhar_and_others(cli):
    facts = cli("benchmark", "--seed", 1, "-o", "study.csv", "--json").json
    table = pd.read_csv("study.csv")
    assert len(table) == facts["rows"] == 5 * 5 * 100 * 7
    assert (set(table["model"]), set(table["n"]), len(facts["cells"])) == ({"chordal"}, {1000}, 5 * 5 * 7)
    kept = table.query("status == 'ok' and method == 'proportion'")
    assert (kept["true_positives"] + kept["false_positives"] == round(0.1 * 51 * 50 / 2)).all()
    assert (kept["edge_mean"] >= kept["min_edge_mean"] - 1e-8).all()


def test_the_options_have_the_librarys_defaults():
    ours, theirs = (inspect.signature(function).parameters for function in (benchmark, el.recovery.benchmark))
    assert set(theirs) - set(ours) == {"rng", "max_rows"}
    assert all(ours[name].default == theirs[name].default for name in set(theirs) - {"rng", "max_rows", "n", "method"})


def test_the_table_is_the_librarys(cli):
    methods = ("--method", "BH,glasso", "--penalty", 0.1, "--model", "erdos-renyi")
    outcome = cli(*SMALL, *methods, "--replicates", 3, "-o", "table.csv")
    grid = {"dim": 10, "density": [0.2, 0.5], "min_edge_mean": [0.2, 0.99], "n": [50, 200], "model": "erdos_renyi"}
    expected = el.recovery.benchmark(**grid, method=["bh", "glasso"], penalty=0.1, replicates=3, rng=1)
    written = pd.read_csv("table.csv").fillna({"message": ""})
    pd.testing.assert_frame_equal(written, expected, rtol=1e-12)
    assert outcome.status == 0
    assert "24 ok, 24 infeasible" in outcome.out
    assert "mean 0.99: infeasible" in outcome.out


def test_the_reported_seed_repeats_the_run(cli):
    command = ("benchmark", "--dim", 6, "--density", 0.5, "--min-edge-mean", -1, "--replicates", 2, "--json")
    first = cli(*command).json
    assert cli(*command, "--seed", first["seed"]).json == first


@pytest.mark.parametrize("lag", [0, 0.7])
def test_a_cluster_gives_the_local_table(cli, client, lag):
    command = (*SMALL, "--replicates", 60, "--autocorrelation", lag, "-o")
    assert cli(*command, "remote.csv", "--scheduler", client.scheduler.address).status == 0
    cli(*command, "local.csv")
    assert Path("remote.csv").read_bytes() == Path("local.csv").read_bytes()


def test_a_cluster_runs_the_users_function_and_law(client):
    options = {
        "truths": el.GraphLKJ(el.graphs.chordal(6, 0.5, rng=1)),
        "method": lambda data: np.corrcoef(data.T).round(1),
        "replicates": 3,
        "rng": 1,
    }
    remote = el.recovery.benchmark(**options, scheduler=client.scheduler.address)
    assert (remote["status"] == "ok").all()
    assert remote.equals(el.recovery.benchmark(**options))


def test_a_method_that_cannot_travel_is_refused(client):
    lock = threading.Lock()
    with pytest.raises(el.InputError, match="pickled"):
        el.recovery.benchmark(truths=np.eye(2), method=lambda data: lock, scheduler=client.scheduler.address)


@pytest.mark.parametrize(
    ("text", "edge_mean"),
    [
        ("source,target\na,b\nb,c\n", None),
        ("a,b,0.5\nb,c,0.3\n", None),
        ("from,to\n0,1\n1,2\n", None),
        (",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", None),
        (",a,b,c\na,,1,0\nb,1,,1\nc,0,1,\n", None),
        ("1,0.5,0\n0.5,1,0.3\n0,0.3,1\n", 0.4),
        (";a;b;c\na;100%\nb;50%;100%\nc;0%;30%;100%\n", 0.4),
        ("a,b,0.5\nb,c,0.3\na,c,0\n", 0.4),
    ],
)
def test_truths_are_read_as_graphs_or_matrices(cli, text, edge_mean):
    Path("truth.csv").write_text(text)
    command = ("benchmark", "--truths", "truth.csv", "--method", "bh", "--replicates", 2, "--seed", 1, "--json")
    facts = cli(*command).json
    (cell,) = facts["cells"]
    assert facts["truths"] == {"truth.csv": "correlation matrix" if edge_mean else "graph"}
    assert (cell["model"], cell["density"], cell["ok"]) == ("truth.csv", 2 / 3, 2)
    drawn = el.recovery.benchmark(truths=[[0, 1, 0], [1, 0, 1], [0, 1, 0]], method="bh", rng=1)["edge_mean"][0]
    assert cell["edge_mean"] == pytest.approx(edge_mean or drawn)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0.5,0\n0.4,1,0.3\n0,0.3,1\n", "symmetric"),
        ("1,0.5,\n0.5,1,0.3\n,0.3,1\n", "no value at (0, 2)"),
        ("source,target\n", "no nodes"),
        ("4,0.5,0\n0.5,2,0.3\n0,0.3,1\n", "from_covariance"),
    ],
)
def test_a_damaged_truth_is_refused_for_its_own_fault(cli, text, message):
    Path("truth.csv").write_text(text)
    outcome = cli("benchmark", "--truths", "truth.csv")
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--density", "0,5"), "decimal point"),
        (("--method", "lasso"), "one of"),
        (("--truths", "absent.csv"), "absent.csv"),
        (("--sheet", "one"), "--truths"),
        (("--replicates", 10**4, "-o", "absent/table.csv"), "does not exist"),
        (("-o", "table.doc"), ".csv"),
        (("--replicates", 6000, "-o", "table.xlsx"), "1,050,000 rows"),
    ],
)
def test_a_mistake_gets_a_message_before_the_run(cli, arguments, message):
    outcome = cli("benchmark", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_tails_and_margins_reach_the_study(cli, tmp_path):
    options = "--dim 8 --density 0.3 --min-edge-mean 0.2 -n 60 --method bh --replicates 5 --seed 1 --df 4"
    assert cli("benchmark", *options.split(), "--margins", "gamma,a=0.5", "-o", tmp_path / "t.csv").status == 0
    grid = {"dim": 8, "density": 0.3, "min_edge_mean": 0.2, "n": 60, "method": "bh", "replicates": 5}
    expected = el.recovery.benchmark(**grid, rng=1, df=4, margins=stats.gamma(0.5))
    assert pd.read_csv(tmp_path / "t.csv")["auc"].tolist() == pytest.approx(expected["auc"].tolist())
    assert "'a' is missing" in cli("benchmark", "--margins", "gamma").err
