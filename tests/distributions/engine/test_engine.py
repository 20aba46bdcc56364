import multiprocessing
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from support import assert_valid
from threadpoolctl import threadpool_info

import elliptope as el

LAWS = [
    el.LKJ(1),
    el.LKJ(2, 0.01),
    el.LKJ(30, 2),
    el.LKJ(230),
    el.Gram(12, rank=3),
    el.CVine(11, (0.05, 0.05), permute=True),
    el.CVine(4, [stats.uniform(-1, 2), (2, 3), stats.triang(0.3, -1, 2)]),
    el.Tuitman(9, 0.2, weights=range(1, 10), permute=True),
    el.FixedAverage(14, (-0.07, 0.6), weights=[5, 1] * 7),
    el.FixedExpectation(26, 0.3),
]
each_law = pytest.mark.parametrize("law", LAWS, ids=lambda law: f"{type(law).__name__}{law.dim}")


def several_blocks(law):
    return 2 * law._block_size + 3


@each_law
def test_draws_are_valid_and_do_not_depend_on_workers_or_streaming(law):
    count = several_blocks(law)
    draws = law.sample(count, rng=5, workers=1)
    assert_valid(draws[:: max(1, count // 2000)])
    assert np.array_equal(draws, law.sample(count, rng=5, workers=3))
    assert np.array_equal(draws, np.concatenate(list(law.batches(count, rng=5))))
    batches = list(law.batches(count, rng=np.random.default_rng(5), batch_size=count // 3 + 1))
    assert [len(batch) for batch in batches[:2]] == [count // 3 + 1] * 2
    assert np.array_equal(draws, np.concatenate(batches))
    assert np.array_equal(draws, pickle.loads(pickle.dumps(law)).sample(count, rng=5))


@each_law
def test_cholesky_factors_belong_to_the_same_draws(law):
    factors = law.sample_cholesky(50, rng=2)
    assert np.array_equal(factors, np.tril(factors))
    assert np.all(np.einsum("nii->ni", factors) >= 0)
    np.testing.assert_allclose(factors @ factors.mT, law.sample(50, rng=2), rtol=0, atol=1e-14)


@each_law
def test_shapes(law):
    matrix = (law.dim, law.dim)
    assert law.sample(rng=1).shape == matrix
    assert law.sample((2, 3), rng=1).shape == (2, 3, *matrix)
    assert law.sample(0).shape == law.sample_cholesky(0).shape == (0, *matrix)
    assert list(law.batches(0)) == []


def test_blocks_and_calls_never_repeat_draws():
    law, rng = el.LKJ(20), np.random.default_rng(1)
    entries = np.concatenate([law.sample(several_blocks(law), rng=rng)[:, 0, 1] for _ in range(3)])
    assert len(np.unique(entries)) == len(entries)


@pytest.mark.parametrize("bit_generator", [np.random.PCG64, np.random.MT19937, np.random.Philox])
def test_restoring_a_generator_repeats_the_draws(bit_generator):
    rng = np.random.Generator(bit_generator(3))
    state, first = rng.bit_generator.state, el.LKJ(40).sample(300, rng=rng)
    rng.bit_generator.state = state
    assert np.array_equal(first, el.LKJ(40).sample(300, rng=rng))


def test_batches_fix_their_draws_when_they_are_asked_for():
    rng = np.random.default_rng(4)
    batches = el.LKJ(3).batches(5, rng=rng)
    rng.random()
    assert np.array_equal(next(batches), el.LKJ(3).sample(5, rng=4))


def test_memory_is_the_output_when_sampling_and_flat_when_streaming():
    law = el.FixedExpectation(200, 0.2)
    law.sample()
    tracemalloc.start()
    try:
        for _ in law.batches(500, workers=2):
            pass
        streaming = tracemalloc.get_traced_memory()[1]
        output = law.sample(300, workers=2).nbytes
        sampling = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert streaming < 40e6
    assert sampling < output + 20e6


def test_overlapping_calls_give_the_same_draws_and_restore_blas():
    law = el.LKJ(120)
    expected = [law.sample(40, rng=seed) for seed in range(8)]
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda seed: law.sample(40, rng=seed), range(8)))
    assert np.array_equal(found, expected)
    assert threadpool_info() == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_draws_the_same():
    law = el.LKJ(60)
    expected = law.sample(200, rng=1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(law.sample, (200,), {"rng": 1}).get(60), expected)


def test_distributions_are_immutable_and_keep_labels():
    weights = np.array([1.0, 2.0, 3.0])
    law = el.FixedAverage(["a", "b", "c"], 0.1, weights=weights)
    weights[0] = 9
    assert (law.dim, law.labels, law.weights[0]) == (3, ("a", "b", "c"), 1)
    with pytest.raises(AttributeError, match="immutable"):
        law.eta = 2
    with pytest.raises(ValueError, match="read-only"):
        pickle.loads(pickle.dumps(law)).weights[0] = 9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: el.LKJ(1000).sample(10**7), r"80 TB.*\.batches"),
        (lambda: el.LKJ(1000).batches(10**7, batch_size=10**7), "80 TB"),
        (lambda: el.LKJ(10**8), "fewer variables"),
        (lambda: el.LKJ(0), "at least 1"),
        (lambda: el.LKJ(2.5), "whole number"),
        (lambda: el.LKJ(["a", "a"]), "repeats the label 'a'"),
        (lambda: el.LKJ(3).sample(-1), "at least 0"),
        (lambda: el.LKJ(3).sample(2, workers=0), "workers"),
        (lambda: el.LKJ(3).sample(rng=-1), "seed"),
        (lambda: el.LKJ(3).batches(2, batch_size=0), "batch_size"),
        (lambda: el.Tuitman(3, 0.1).logpdf(np.eye(3)), "no density"),
    ],
)
def test_bad_requests_name_their_cause(call, message):
    with pytest.raises(el.InputError, match=message):
        call()
