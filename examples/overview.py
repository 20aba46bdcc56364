"""One picture of what elliptope does: draw, impose a graph, repair and estimate."""

from pathlib import Path

import numpy as np
from common import THREE, Example, panels
from pandas import DataFrame

import elliptope as el

example = Example(__doc__)
figure, [body, network], [repair, surface] = panels("32", "22", width=5.2, height=4.6)

averages = [-0.35, 0, 0.35, 0.7]
draws = {f"average {average}": el.FixedAverage(3, average).sample(1100, rng=1) for average in averages}
el.plot.elliptope(draws, averages=averages, labels=THREE, view=(16, -24), ax=body)
body.set_title("Draw: uniformly, with a fixed average")

draw = el.GraphProjection(el.graphs.watts_strogatz(40, 0.11, rng=2)).sample(rng=1)
el.plot.graph(draw, ax=network).set_title("Impose a graph: exact zeros off its edges")

risks = el.read_matrix(Path(__file__).with_name("risks.csv"))
el.plot.changes(risks, el.nearest(risks).matrix, ax=repair).set_title("Repair: the least change to a valid matrix")

moments = DataFrame(np.array([[3, 1, 0], [1, 4, 1], [0, 1, 5]]) / 20, index=THREE, columns=THREE)
el.plot.likelihood(moments, 20, newton=False, ax=surface).set_title("Estimate: the highest of all maxima")
example.save(figure, "overview", dpi=120)
