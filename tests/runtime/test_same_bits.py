"""A seed gives the same bits from anywhere, at sizes where BLAS's thread count would change them."""

import functools
import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import elliptope as el

DIM = 300


def graph(model="erdos_renyi"):
    return getattr(el.graphs, model)(DIM, 0.05, rng=1)


def equicorrelated(dim):
    return np.where(np.eye(dim), 1, 0.3)


LAWS = {
    "Around": lambda: el.Around(equicorrelated(DIM), 400),
    "ConstrainedLKJ": lambda: el.ConstrainedLKJ(
        DIM, known=np.pad(equicorrelated(200), (0, 100), constant_values=np.nan)
    ),
    "CVine": lambda: el.CVine(DIM, (200, 190), permute=True),
    "DiagonalDominance": lambda: el.DiagonalDominance(graph()),
    "Factor": lambda: el.Factor(DIM, (0.2, 0.7), groups=np.arange(DIM) % 3, group_loadings=(0, 0.5)),
    "FixedAverage, groups": lambda: el.FixedAverage(DIM, 0.3, groups=np.arange(DIM) % 3),
    "FixedExpectation, wide": lambda: el.FixedExpectation(DIM, 0.3, sd=0.3),
    "FixedAverage": lambda: el.FixedAverage(700, 0.3),
    "FixedExpectation": lambda: el.FixedExpectation(DIM, 0.3),
    "Gram": lambda: el.Gram(DIM, 50),
    "GraphLKJ": lambda: el.GraphLKJ(graph(), sweeps=1),
    "GraphLKJ, chordal": lambda: el.GraphLKJ(graph("chordal")),
    "GraphProjection": lambda: el.GraphProjection(graph()),
    "LKJ": lambda: el.LKJ(700),
    "PartialOrthogonal": lambda: el.PartialOrthogonal(graph()),
    "Spectrum": lambda: el.Spectrum(np.linspace(0.1, 1.9, DIM)),
    "Tuitman": lambda: el.Tuitman(DIM, 0.3),
}


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


def settings():
    return sorted((library["filepath"], library["num_threads"]) for library in threadpool_info())


@functools.cache
def expected(name):
    with threadpool_limits(1):
        return digest(LAWS[name]().sample(2, rng=1, workers=1))


def test_no_law_is_left_out():
    classes = {name for name in el.__all__ if isinstance(getattr(el, name), type)}
    assert {name for name in classes if issubclass(getattr(el, name), el.Distribution)} <= {*LAWS, "Distribution"}


@pytest.mark.parametrize("name", LAWS)
def test_threads_dask_and_worker_processes_give_the_same_bits(name, client):
    wanted = expected(name)
    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        before, law = settings(), LAWS[name]()
        in_a_thread = pool.submit(lambda: LAWS[name]().sample(2, rng=1))
        in_a_process = client.compute(law.to_dask(2, rng=1))
        found = [law.sample(2, rng=1), law.to_dask(2, rng=1).compute(scheduler="threads")]
        found += [in_a_thread.result(), in_a_process.result()]
        assert list(map(digest, found)) == [wanted] * 4
        assert settings() == before


def test_the_host_can_still_set_limits_from_any_thread():
    script = """
import elliptope as el
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info, threadpool_limits

def threads():
    return [library["num_threads"] for library in threadpool_info()]

def limited():
    with threadpool_limits(1):
        return set(threads())

el.LKJ(3).sample()
before = threads()
for _ in range(2):
    el.LKJ(100).to_dask(1000).compute(scheduler="threads")
assert threads() == before
assert ThreadPoolExecutor().submit(limited).result() <= {1}
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}, check=True)
