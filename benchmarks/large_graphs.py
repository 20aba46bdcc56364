"""Time and memory of `nearest` and `max_edge_mean` on sparse graphs of 10,000 variables, beside one eigendecomposition.

python benchmarks/large_graphs.py [DIM]
"""

import sys
import threading
import time
from functools import partial

import networkx as nx
import numpy as np
import psutil
from baselines import eigh

import elliptope as el


def measure(call):
    """Return the seconds that a call takes, and the most resident memory that it adds, Clarabel's included."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    started = time.perf_counter()
    result = call()  # Held, so that the last reading includes it.
    seconds = time.perf_counter() - started
    done.set()
    added = max(*sizes, process.memory_info().rss) - sizes[0]
    del result
    return seconds, added


if __name__ == "__main__":
    dim = int((sys.argv[1:] or [10_000])[0])
    loadings = np.random.default_rng(5).uniform(0.55, 0.85, dim)
    target = np.outer(loadings, loadings)
    np.fill_diagonal(target, 1)
    graphs = {
        "band of 5": nx.Graph((i, j) for j in range(dim) for i in range(max(j - 5, 0), j)),
        "cycle": nx.cycle_graph(dim),
        "tree": nx.random_labeled_tree(dim, seed=1),
    }
    print("| Job | Time | Memory added, in p x p arrays |\n|---|---|---|")
    calls = {f"nearest, {name}": partial(el.nearest, target, graph=graph) for name, graph in graphs.items()}
    calls |= {f"max_edge_mean, {name}": partial(el.max_edge_mean, graph) for name, graph in graphs.items()}
    for name, call in (calls | {"One eigh": partial(eigh, target)}).items():
        seconds, added = measure(call)
        print(f"| {name} | {seconds:.3g} s | {added / target.nbytes:.1f} |", flush=True)
