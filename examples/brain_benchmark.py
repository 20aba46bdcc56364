"""Which method finds a brain network best, when the correlations are like those of your own recording?

The true graph is the strongest fifth of the recording's correlations. The true matrix is the nearest valid one
with exactly that graph, and the simulated rows have the recording's lag-one autocorrelation. Without a file, the
recording is simulated too.
"""

import numpy as np
import pandas as pd
from brain_series import OPTIONS, read_series, strongest
from common import Example, panels, show

import elliptope as el

example = Example(__doc__, OPTIONS)
series, source = read_series(example)
observed = series.corr().to_numpy()
lag = float(np.median([series[region].autocorr() for region in series]))
truth = el.nearest(observed, graph=strongest(observed, 0.2), min_eigenvalue=0.01).matrix

sizes, replicates = example.size([150, 300, 600, 1200], [150, 300]), example.size(40, 2)
study = {"truths": truth, "autocorrelation": lag, "replicates": replicates, "proportion": 0.2, "rng": 1}
tables = [el.recovery.benchmark(n=sizes, method=["holm", "bh", "threshold", "proportion", "percolation"], **study)]
naive = "bh, rows taken as independent"
tables += [el.recovery.benchmark(n=size, method={naive: "bh"}, n_effective=size, **study) for size in sizes]
table = pd.concat(tables)

figure, [matrix, found, false] = panels("222", width=4.6, height=3.9)
el.plot.heatmap(truth, ax=matrix).set_title(f"The truth, from {source}")
el.plot.benchmark(table, x="n", y="tpr", ax=found).set(title=f"Autocorrelation {lag:.2f}", ylim=(0, 1.02))
el.plot.benchmark(table, x="n", y="fdr", ax=false).axhline(0.05, color="0.4", linestyle=":")
false.get_legend().remove()
example.save(figure, "brain_benchmark")
summary = el.recovery.summarise(table[table["n"] == sizes[-1]], "method").set_index("method")
show(f"With {sizes[-1]} rows", summary[["n_effective", "tpr", "fdr", "fwer", "mcc"]])
