"""Regional time series for the two brain examples: the user's own, or else simulated ones."""

from pathlib import Path

import numpy as np
import pandas as pd

import elliptope as el

OPTIONS = {"file": {"nargs": "?", "type": Path, "help": "time series, with a column for each region"}}


def read_series(example):
    """Return the time series, and a few words that say where they come from."""
    if example.options.file is None:
        dim = example.size(51, 12)
        network = np.arange(dim) * 4 // dim
        centre = 0.2 + 0.35 * (network[:, None] == network) + 0.45 * np.eye(dim)
        truth = el.Around(centre, df=dim + 10).sample(rng=1)
        return pd.DataFrame(el.simulate(truth, 1200, rng=2, autocorrelation=0.7)), "simulated series"
    try:
        series = el.read_data(example.options.file)
    except el.InputError as error:
        example.fail(str(error))
    if unusable := list(series.columns[series.isna().any() | (series.nunique() < 2)]):
        example.fail(f"the columns {unusable} are constant or have gaps. Remove them, or fill the gaps.")
    if series.shape[1] < 3 or len(series) < series.shape[1]:
        example.fail(f"{series.shape[1]} regions at {len(series)} times: give at least 3 regions, in the columns.")
    return series, "your series"


def strongest(correlations, density):
    """Return the adjacency matrix of this share of the pairs, those with the largest absolute correlations."""
    sizes = np.abs(np.triu(correlations, 1))
    kept = sizes >= np.quantile(sizes[np.triu_indices(len(sizes), 1)], 1 - density)
    return kept | kept.T
