"""Fakhar, Polisano, Gannaz and Achard (2025): which bounds on the edge mean can be met, by density and model.

The slides try a grid of bounds. Here one semidefinite program gives each graph's exact limit.
"""

import numpy as np
import pandas as pd
from common import Example, panels, show

import elliptope as el

example = Example(__doc__)
dim = example.size(51, 12)
table = pd.DataFrame(
    {"model": name, "density": density, "max_edge_mean": el.max_edge_mean(model(dim, density, rng=seed))}
    for name, model in el.graphs.MODELS.items()
    for density in example.size(np.arange(1, 10) / 10, [0.3, 0.6])
    for seed in range(example.size(3, 1))
)

figure, axes = panels("222", width=4.2, height=3.8)
for ax, model in zip(axes, ["erdos_renyi", "chordal"], strict=False):
    el.plot.feasibility(table[table["model"] == model].drop(columns="model"), ax=ax).set_title(model)
el.plot.feasibility(table, ax=axes[2]).set_title("all five models")
example.save(figure, "slides_feasibility")
show("The median limit", table.pivot_table("max_edge_mean", "density", "model", aggfunc="median", sort=False))
