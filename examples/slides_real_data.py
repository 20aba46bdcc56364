"""Fakhar, Polisano, Gannaz and Achard (2025), "Getting close to real data", on your own time series.

The slides use the wavelet correlations of a rat's fMRI in the band 0.06 to 0.12 Hz, thresholded to density 0.5.
Those data do not come with them, so give a file, or else series are simulated. It needs PyWavelets.
"""

import numpy as np
import pywt
from brain_series import OPTIONS, read_series, strongest
from common import Example, panels, show

import elliptope as el

example = Example(__doc__, OPTIONS | {"--interval": {"type": float, "default": 0.72, "help": "seconds between rows"}})
(series, source), interval = read_series(example), example.options.interval
if not 0 < interval <= 6:
    example.fail("--interval must be above 0 and at most 6 seconds, or the band cannot be seen.")

# Level j holds the frequencies from 1 / (2^(j + 1) interval) to twice that. Take the one nearest the slides' band.
level = max(1, round(np.log2(1 / (0.12 * interval))))
band, independent = 1 / (2**level * interval), len(series) // 2**level
if independent < 8:
    example.fail(f"this band needs at least {8 * 2**level} rows, and there are {len(series)}.")
values = series.to_numpy()[: independent * 2**level]
mirrored = np.vstack([values, values[::-1]])  # The transform is circular, and must not join the end to the start.
observed = np.corrcoef(pywt.swt(mirrored, "sym4", level, axis=0)[0][1], rowvar=False)

graph, count = strongest(observed, 0.5), example.size(20, 2)
limit = el.max_edge_mean(graph, min_eigenvalue=0.01)
bound = min(observed[graph].mean(), 0.98 * limit)
stacks = {
    "thresholded data": np.where(graph, observed, np.eye(len(graph)))[None],
    "projection, no bound": el.GraphProjection(graph).sample(count, rng=1),
    f"projection, edge mean ≥ {bound:.2f}": el.GraphProjection(graph, min_edge_mean=bound).sample(count, rng=2),
    "projection of noisy data": el.GraphProjection(graph, target=el.Around(observed, independent)).sample(count, rng=3),
}
figure, [data, drawn, flat] = panels("222", width=4.5, height=3.9)
el.plot.heatmap(stacks["thresholded data"][0], ax=data).set_title(f"{source}, {band / 2:.3f} to {band:.3f} Hz")
el.plot.heatmap(stacks["projection of noisy data"][0], ax=drawn).set_title("a valid matrix with the same graph")
el.plot.pooled(stacks, nonzero=True, ax=flat)
example.save(figure, "slides_real_data")

table = [
    {"": name, "edge mean": stack[:, graph].mean(), "sd": stack[:, graph].std()}
    | {"smallest eigenvalue": np.linalg.eigvalsh(stack).min()}
    for name, stack in stacks.items()
]
show(f"This graph allows an edge mean of at most {limit:.3f}", table)
