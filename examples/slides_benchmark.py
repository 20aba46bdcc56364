"""Fakhar, Polisano, Gannaz and Achard (2025), "Benchmark for graph inference".

Chordal graphs of 51 nodes, 1000 observations and 100 simulations per graph, over five densities and five bounds on
the edge mean. The command `elliptope benchmark` runs the same study.
"""

from common import Example, panels, show

import elliptope as el

example = Example(__doc__)
table = el.recovery.benchmark(dim=example.size(51, 10), replicates=example.size(100, 2), rng=1)

figure, *rows = panels("22222", "22222", width=3.1, height=2.8)
for row, score in zip(rows, ["tpr", "fpr"], strict=True):
    for ax, (density, part) in zip(row, table.groupby("density"), strict=True):
        el.plot.benchmark(part, y=score, ax=ax).set(title=f"density {density}" * (score == "tpr"))
        ax.sharey(row[0])
        ax.autoscale(axis="y")
        ax.get_legend().set(visible=ax is rows[0][-1], loc="upper left", bbox_to_anchor=(1, 1))
example.save(figure, "slides_benchmark")
show("Means over the grid", el.recovery.summarise(table, "method").set_index("method"))
