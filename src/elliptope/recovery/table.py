"""The tidy table of a benchmark, and its summary."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from elliptope.core.errors import InputError
from elliptope.core.labels import listing
from elliptope.recovery.method import Method
from elliptope.recovery.pairs import to_pairs
from elliptope.recovery.scoring import RATES, rates
from elliptope.recovery.trials import Outcomes
from elliptope.recovery.truths import Cell, Truth

GRID = ("model", "density", "min_edge_mean", "n", "method")


@dataclass(frozen=True, eq=False)
class Block:
    """The `count` data sets from number `first` on, for one true matrix and one sample size."""

    cell: Cell
    graph: int
    truth: Truth
    n: int
    first: int
    count: int

    def describe(self) -> dict[str, Any]:
        cell, truth = self.cell, self.truth
        entries = np.zeros(0) if truth.matrix is None else to_pairs(truth.matrix)
        edges = entries[entries != 0]
        measured = len(edges) / len(entries) if len(entries) else math.nan
        return {
            "model": cell.name,
            "density": measured if math.isnan(cell.density) else cell.density,
            "min_edge_mean": cell.min_edge_mean,
            "n": self.n,
            "graph": self.graph,
            "status": truth.status,
            "message": truth.message,
            "edge_mean": edges.mean() if len(edges) else math.nan,
            "weak_share": np.mean(np.abs(edges) < 2 / math.sqrt(self.n)) if len(edges) else math.nan,
            "edges": float(len(edges)),
            "others": float(len(entries) - len(edges)),
        }


def tidy_table(
    blocks: Sequence[Block], outcomes: Sequence[Outcomes], methods: Mapping[Hashable, Method]
) -> pd.DataFrame:
    """Lay out a row for each method on each data set, with the methods of a data set together."""
    width = len(methods)
    lengths = np.array([block.count * width for block in blocks])
    starts = np.cumsum(lengths) - lengths
    table = pd.DataFrame([block.describe() for block in blocks]).take(np.repeat(np.arange(len(blocks)), lengths))
    table = table.reset_index(drop=True)
    which = np.tile(np.arange(width), len(table) // width)
    hits, false, area, size = np.hstack([each.measures.mT.reshape(len(each.measures), -1) for each in outcomes])
    failures = {
        start + number * width + index: message
        for start, each in zip(starts.tolist(), outcomes, strict=True)
        for (index, number), message in each.failures.items()
    }
    if failures:
        table.loc[list(failures), "status"] = "failed"
        table.loc[list(failures), "message"] = list(failures.values())
    return pd.DataFrame(
        {
            **{name: table[name] for name in GRID[:-1]},
            "method": pd.Series(list(methods)).array.take(which),
            "partial": np.array([method.on_precision for method in methods.values()])[which],
            "graph": table["graph"],
            "replicate": np.concatenate([np.arange(each.first, each.first + each.count) for each in blocks]).repeat(
                width
            ),
            **{name: table[name] for name in ("status", "message", "edge_mean", "weak_share")},
            "n_effective": size,
            "true_positives": hits,
            "false_positives": false,
            **rates(hits, false, table["edges"].to_numpy(), table["others"].to_numpy()),
            "auc": area,
        }
    )


def summarise(table: pd.DataFrame, by: str | Sequence[str] = GRID) -> pd.DataFrame:
    """Average the table of a `benchmark` over its data sets.

    Parameters
    ----------
    table : DataFrame
        What `benchmark` returns.
    by : str or list of str
        The columns to keep apart. By default, there is a row for each method in each cell of the grid.

    Returns
    -------
    DataFrame
        The columns in `by`; the numbers of rows that are ``ok``, ``infeasible`` and ``failed``; and the means
        of the scores over those that are ok. ``fwer`` is the share of them with at least one false edge.

    Examples
    --------
    >>> import elliptope as el, numpy as np
    >>> table = el.recovery.benchmark(truths=np.eye(5), method="threshold", threshold=0, replicates=20, rng=1)
    >>> el.recovery.summarise(table, "method")[["method", "ok", "fwer"]]
          method  ok  fwer
    0  threshold  20   1.0
    """
    keys = [by] if isinstance(by, str) else list(by) if np.iterable(by) else []
    averaged = ["edge_mean", "weak_share", "n_effective", *RATES, "auc"]
    columns = list(getattr(table, "columns", ()))
    if missing := [name for name in (*keys, "status", "false_positives", *averaged) if name not in columns]:
        raise InputError(f"The table has no column {listing(missing)}. Pass the table that benchmark returns.")
    if not keys:
        raise InputError(f"by must name at least one column, such as 'method', got {by!r}.")
    counts = pd.DataFrame({status: table["status"] == status for status in ("ok", "infeasible", "failed")})
    scores = table[[name for name in averaged if name not in keys]].assign(fwer=table["false_positives"].clip(upper=1))
    groups = [table[key] for key in dict.fromkeys(keys)]
    parts = [
        counts.groupby(groups, sort=False, dropna=False).sum(),
        scores.where(counts["ok"], axis=0).groupby(groups, sort=False, dropna=False).mean(),
    ]
    return pd.concat(parts, axis=1).reset_index()
