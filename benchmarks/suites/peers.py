"""Beside NumPyro, PyMC and R."""

import importlib.util
import shutil
import subprocess
from functools import partial

import numpy as np
from harness import Comparison

import elliptope as el


def pymc_draws(dim, count):
    import pymc

    return pymc.compile([], pymc.LKJCorr.dist(n=dim, eta=1, size=count), random_seed=1)


def numpyro_draws(dim, count):
    import jax
    from numpyro.distributions import LKJ

    jax.config.update("jax_enable_x64", True)
    draw = jax.jit(lambda key: LKJ(dim, 1.0).sample(key, (count,)))
    return lambda: draw(jax.random.key(1)).block_until_ready()


def comparisons():
    r = None
    if shutil.which("Rscript") and not subprocess.run(["Rscript", "-e", "library(clusterGeneration)"]).returncode:
        loop = "f <- file('stdin', 'r'); while (length(x <- readLines(f, 1))) { eval(parse(text = x)); cat('\\n') }"
        r = subprocess.Popen(["Rscript", "-e", loop], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def in_r(code):
        print(code, file=r.stdin, flush=True)
        r.stdout.readline()

    for dim, count in [(3, 200_000), (10, 20_000), (100, 200), (1000, 2)]:
        name, ours = f"`LKJ`, p = {dim}, {count:,} draws", partial(el.LKJ(dim).sample, count)
        if importlib.util.find_spec("numpyro"):
            yield Comparison(name, ours, "NumPyro, compiled", numpyro_draws(dim, count))
        if importlib.util.find_spec("pymc") and dim < 1000:
            yield Comparison(name, ours, "PyMC, compiled", pymc_draws(dim, count))
        if r and dim < 1000:
            code = f"for (k in 1:{count // 100}) clusterGeneration::genPositiveDefMat({dim}, 'onion')"
            yield Comparison(name, ours, "R's clusterGeneration", partial(in_r, code), peer_scale=100)
    if r:
        for dim in (30, 300):
            target = np.triu(np.random.default_rng(dim).uniform(-1, 1, (dim, dim)), 1)
            target += target.T + np.eye(dim)
            in_r(f"target <- matrix(scan(text = '{' '.join(map(str, target.ravel()))}', quiet = TRUE), {dim})")
            peer = partial(in_r, "Matrix::nearPD(target, corr = TRUE, maxit = 1000)")
            yield Comparison(f"`nearest`, p = {dim}", partial(el.nearest, target), "R's `Matrix::nearPD`", peer)
        r.communicate()
