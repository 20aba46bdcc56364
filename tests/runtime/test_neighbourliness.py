"""The whole library inside someone else's program: its threads, its workers, its settings and a full disk."""

import multiprocessing
import pickle
import random
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from threadpoolctl import threadpool_info

import elliptope as el

EXAMPLES = Path(__file__).parents[2] / "examples"
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and file size limits")


def one_of_everything(seed):
    graph = el.graphs.erdos_renyi(25, 0.4, rng=seed)
    truth = el.GraphProjection(graph, min_edge_mean=0.1).sample(4, rng=seed)
    data = el.simulate(truth[0], 300, rng=seed)
    gaps = np.where(truth[1] == 0, np.nan, truth[1])
    scores = el.recovery.benchmark(dim=8, density=0.3, min_edge_mean=0.2, replicates=3, rng=seed)
    return [
        truth,
        el.FixedAverage(40, 0.3).sample(200, rng=seed),
        el.GraphLKJ(graph).sample(20, rng=seed),
        el.nearest(np.sign(truth[2]), decimals=3).matrix,
        el.complete(gaps).matrix,
        el.fit_copula(data).matrix,
        el.critical_points(data[:5, :4].T @ data[:5, :4] / 5, 5).points[0].matrix,
        scores["mcc"].to_numpy(),
    ]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-7)


def global_state():
    threads = sorted((library["filepath"], library["num_threads"]) for library in threadpool_info())
    seeds = pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002
    return threads, seeds, np.geterr(), list(warnings.filters), dict.copy(mpl.rcParams)


@pytest.fixture(scope="module")
def expected():
    return [one_of_everything(seed) for seed in range(4)]


def test_threads_get_the_same_results_and_change_no_global_state(expected):
    el.plot.heatmap(np.eye(2), ax=Figure().subplots())  # Loading a library may add warning filters.
    before = global_state()
    with ThreadPoolExecutor(4) as pool:
        for found, wanted in zip(pool.map(one_of_everything, range(4)), expected, strict=True):
            assert_same(found, wanted)
    el.plot.heatmap(expected[0][0][0], ax=Figure().subplots())
    assert global_state() == before


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_the_same_results(expected):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(one_of_everything, (0,)).get(120)
    assert_same(found, expected[0])


def test_joblib_workers_get_the_same_draws():
    laws = [el.FixedAverage(60, 0.3), el.GraphProjection(el.graphs.chordal(12, 0.5, rng=1))]
    found = joblib.Parallel(2)(joblib.delayed(law.sample)(50, rng=1) for law in laws)
    for draws, law in zip(found, laws, strict=True):
        assert np.array_equal(draws, law.sample(50, rng=1))


@posix
@pytest.mark.parametrize(
    "arguments",
    [
        ["sample", "lkj", "--dim", 20, "-n", 100, "-o", "out.npy"],
        ["sample", "lkj", "--dim", 20, "-n", 100, "-o", "out.csv"],
        ["sample", "lkj", "--dim", 20, "-n", 100, "-o", "out.xlsx"],
        ["repair", EXAMPLES / "risks.csv", "-o", "out.csv"],
        ["repair", EXAMPLES / "risks.csv", "-o", "out.xlsx"],
        ["check", EXAMPLES / "solvency2_market.csv", "--plot", "out.png"],
    ],
    ids=lambda arguments: f"{arguments[0]}-{arguments[-1]}",
)
def test_a_write_that_fails_partway_keeps_the_old_file(cli, arguments):
    import resource

    assert cli(*arguments).status == 0
    old, limits = Path(arguments[-1]).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        outcome = cli(*arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.status == 2
    assert "Cannot write" in outcome.err
    assert [path.read_bytes() for path in Path().iterdir()] == [old]
