"""Measure how fast the Gibbs chains forget their start, and print the tables of docs/methods/conditioning.md.

python benchmarks/mixing.py [graphs | constraints]
"""

import sys
from dataclasses import replace

import networkx as nx
import numpy as np

import elliptope as el
from elliptope.runtime.threads import run_tasks, serial_blas

SEEDS = np.random.SeedSequence(0)
LENGTHS = [0, 1, 2, 3, 6]


def statistics(stack):
    eigenvalues = np.abs(np.linalg.eigvalsh(stack))
    mean, squares = stack.mean(axis=(1, 2)), (stack**2).mean(axis=(1, 2))
    return np.column_stack([mean, squares, np.log(eigenvalues).sum(1), np.log(eigenvalues[:, 0]), eigenvalues[:, -1]])


def follow(chain, count, lengths):
    """Return the statistics of `count` separate draws for each length of chain."""
    trace, seeds = np.empty((len(lengths), count, 5)), SEEDS.spawn(len(lengths) * count // 100)

    def draw_hundred(task):
        (which, part), stack = divmod(task, count // 100), np.empty((100, *chain.start.shape))
        replace(chain, sweeps=lengths[which]).draw(np.random.default_rng(seeds[task]), stack)
        trace[which, 100 * part : 100 * (part + 1)] = statistics(stack)

    run_tasks(draw_hundred, len(seeds))
    return trace


def rerun_share(chain, count):
    """The share of chains that rounding spoils, and that are therefore run again."""
    with serial_blas:
        return len(chain._attempt(np.random.default_rng(0), np.empty((count, *chain.start.shape)))) / count


def bias(values, settled):
    """The largest error in a statistic's mean, in units of its standard deviation."""
    return np.max(np.abs(values.mean(axis=0) - settled.mean(axis=0)) / settled.std(axis=0))


def graphs():
    cases = [(f"Erdős-Rényi, {d}", el.graphs.erdos_renyi(51, d, rng=0), 1) for d in (0.1, 0.5, 0.9)]
    cases += [
        ("Erdős-Rényi, 0.5", el.graphs.erdos_renyi(51, 0.5, rng=0), 0.5),
        ("Erdős-Rényi, 0.5", el.graphs.erdos_renyi(51, 0.5, rng=0), 10),
        ("Barabási-Albert, 0.1", el.graphs.barabasi_albert(51, 0.1, rng=0), 1),
        ("Watts-Strogatz, 0.2", el.graphs.watts_strogatz(51, 0.2, rng=0), 1),
        ("Blocks, 0.3", el.graphs.stochastic_block(51, 0.3, rng=0), 1),
        ("Cycle", nx.cycle_graph(4), 0.5),
        ("Cycle", nx.cycle_graph(51), 0.5),
        ("Wheel", nx.wheel_graph(51), 0.5),
        ("Bipartite", nx.complete_bipartite_graph(25, 26), 0.5),
        ("Erdős-Rényi, 0.1", el.graphs.erdos_renyi(120, 0.1, rng=0), 1),
    ]
    print("| Graph, density | p | eta |", " | ".join(f"After {k}" for k in LENGTHS), "| Run again |")
    print("|---" * (len(LENGTHS) + 4) + "|")
    for name, graph, eta in cases:
        chain = el.GraphLKJ(graph, eta)._sampler
        *trace, settled = follow(chain, 1000, [*LENGTHS, 12])
        biases = " | ".join(f"{bias(values, settled):.2f}" for values in trace)
        print(f"| {name} | {len(graph)} | {eta:g} | {biases} | {rerun_share(chain, 1000):.1%} |", flush=True)


def constraints():
    center, rng = el.LKJ(50, 20).sample(rng=0), np.random.default_rng(0)
    half = np.where(np.tril(rng.random((50, 50)) < 0.5), center, np.nan)
    pairs = np.where(np.kron(np.eye(5), [[0, 0], [1, 0]]), 0.98, np.nan)
    cases = [
        ("0.6 to 0.9", 50, {"lower": 0.6, "upper": 0.9}),
        ("Positive", 50, {"lower": 0}),
        ("-0.1 to 0.1", 50, {"lower": -0.1, "upper": 0.1}),
        ("Half known", 50, {"known": half}),
        ("Half within 0.02", 50, {"lower": half - 0.02, "upper": half + 0.02}),
        ("Positive, five pairs at 0.98", 10, {"known": pairs, "lower": 0}),
    ]
    print("| Constraints | p | Sweeps chosen | Bias after 1 | Bias at the end | The same by single entries |")
    print("|---" * 6 + "|")
    for name, dim, arguments in cases:
        law = el.ConstrainedLKJ(dim, **arguments)
        chain = law._sampler
        trace = follow(chain, 400, [1, law.sweeps, 3 * law.sweeps])
        single = ""
        if chain.bounds is not None:
            alone = follow(replace(chain, joint=np.zeros_like(chain.joint)), 400, [law.sweeps])
            single = f"{bias(alone[0], trace[2]):.2f}"
        biases = " | ".join(f"{bias(values, trace[2]):.2f}" for values in trace[:2])
        print(f"| {name} | {dim} | {law.sweeps} | {biases} | {single} |", flush=True)


if __name__ == "__main__":
    for table in sys.argv[1:] or ["graphs", "constraints"]:
        {"graphs": graphs, "constraints": constraints}[table]()
        print()
