"""``elliptope benchmark``: score methods of graph inference against known graphs."""

import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import elliptope as el
from elliptope.cli.shared.options import (
    Json,
    Plot,
    Scheduler,
    Seed,
    Several,
    Workers,
    read_numbers,
    seed_or_fresh,
)
from elliptope.cli.shared.reading import Reading
from elliptope.cli.shared.summaries import columns, report
from elliptope.cli.shared.writing import Overwrite, check_output
from elliptope.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SCORES_SHOWN = ("tpr", "fpr", "fdr", "fwer", "accuracy", "mcc", "auc")
_REASONS_SHOWN = 8


def benchmark(
    *,
    model: Annotated[list[str] | None, Several] = None,
    dim: int | None = None,
    density: Annotated[list[str] | None, Several] = None,
    min_edge_mean: Annotated[list[str] | None, Several] = None,
    truths: Annotated[list[Path] | None, Several] = None,
    n: Annotated[list[int] | None, Several, Parameter(name="-n")] = None,
    method: Annotated[list[str] | None, Several] = None,
    graphs: int = 1,
    replicates: int = 100,
    autocorrelation: float = 0.0,
    df: float | None = None,
    margins: str | None = None,
    alpha: float = 0.05,
    partial: bool = False,
    shrinkage: bool = False,
    threshold: float = 0.2,
    proportion: float = 0.1,
    penalty: Literal["cv"] | float | None = None,
    n_effective: float | None = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    overwrite: Overwrite = False,
    seed: Seed = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    reading: Reading = Reading(),
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Score methods of graph inference against known graphs.

    With no options it runs the study of Fakhar, Polisano, Gannaz and Achard. Separate the values of a list by spaces.

    Parameters
    ----------
    model
        Any of chordal (the default), erdos-renyi, barabasi-albert, watts-strogatz and stochastic-block.
    dim
        The number of nodes. By default, 51.
    density
        The shares of pairs that are edges. By default 0.1 0.3 0.5 0.7 0.9.
    min_edge_mean
        Bounds on the mean over the edges; -1 is none. By default 0.1 0.2 0.3 0.4 0.5, or none with --truths.
    truths
        Files with your own graphs or correlation matrices, in place of a model.
    n
        Sample sizes. By default, 1000.
    method
        Any of bonferroni, holm, bh, by, threshold, proportion, percolation and glasso. By default, all but glasso.
    graphs
        The number of true matrices in each cell of the grid.
    replicates
        The number of data sets for each true matrix and sample size.
    autocorrelation
        Make the rows an AR(1) series with this lag-one autocorrelation.
    df
        Give the rows heavy tails: a multivariate t with these degrees of freedom.
    margins
        Give every variable this distribution of scipy.stats, such as lognorm,s=1 or bernoulli,p=0.1.
    alpha
        The error rate of the tests.
    partial
        Use partial correlations, on data whose precision is the true matrix.
    shrinkage
        Apply Ledoit-Wolf shrinkage first.
    threshold
        The smallest correlation that the threshold method keeps.
    proportion
        The share of the pairs that the proportion method keeps.
    penalty
        The penalty of glasso, or cv to cross-validate it. By default, Bonferroni's critical correlation.
    n_effective
        The sample size that the tests use. By default it allows for autocorrelation.
    output
        Write a row for each method on each data set to this .csv, .tsv or .xlsx file.
    """
    from elliptope.files.write.tables import TABLE_SUFFIXES, XLSX_ROWS, write_table

    if truths is None:
        reading.require_unused("--truths")
    own = {str(path): _read_truth(path, reading) for path in truths or ()}
    check_output(output, overwrite, TABLE_SUFFIXES)
    to_workbook = output is not None and output.suffix.lower() == ".xlsx"
    seed = seed_or_fresh(seed)
    bounds = None if min_edge_mean is None else read_numbers(min_edge_mean, "--min-edge-mean", fractions=True)
    chosen: dict[str, Any] = {"n": n, "method": _names(method), "model": _names(model)}
    table = el.recovery.benchmark(
        **{name: values for name, values in chosen.items() if values is not None},
        dim=dim,
        density=None if density is None else read_numbers(density, "--density", fractions=True),
        min_edge_mean=bounds,
        truths=own or None,
        graphs=graphs,
        replicates=replicates,
        autocorrelation=autocorrelation,
        df=df,
        margins=_distribution(margins),
        alpha=alpha,
        partial=partial,
        shrinkage=shrinkage,
        threshold=threshold,
        proportion=proportion,
        penalty=penalty,
        n_effective=n_effective,
        rng=seed,
        workers=workers,
        scheduler=scheduler,
        max_rows=XLSX_ROWS - 1 if to_workbook else None,
    )
    if output is not None:
        write_table(table, output)
    if plot is not None:
        from elliptope.cli.shared import figures

        figures.benchmark(plot, table)
    _report(table, own, seed, output, as_json)


def _distribution(text: str | None) -> Any:
    from elliptope.files.read.margins import parse_distribution

    return None if text is None else parse_distribution(text, "--margins")


def _names(texts: list[str] | None) -> list[str] | None:
    return None if texts is None else " ".join(texts).lower().replace(",", " ").replace("-", "_").split()


def _read_truth(path: Path, reading: Reading) -> Any:
    """Read a full matrix, which may be an adjacency table, or else a graph."""
    import numpy as np

    from elliptope.files.read.graphs import read_graph

    if path.suffix.lower() != ".graphml":
        with suppress(InputError):  # If it is no list of edges either, read_graph names the same fault.
            matrix = reading.matrix(path)
            values = matrix.to_numpy()
            two_edges = len(values) == 2 and values.max() > 1
            if not (two_edges or np.isnan(np.triu(values, 1)).any()):
                return matrix
    return read_graph(path, reading.choices)


def _report(table: "pd.DataFrame", own: dict[str, Any], seed: int, output: Path | None, as_json: bool) -> None:
    from elliptope.recovery.truths import is_graph

    kinds = {name: "graph" if is_graph(truth, name) else "correlation matrix" for name, truth in own.items()}
    cell = ["model", "density", "min_edge_mean"]
    by_method = el.recovery.summarise(table, ["n", "method"]).to_dict("records")
    reasons = table.loc[table["status"] != "ok"].drop_duplicates([*cell, "status"])[[*cell, "status", "message"]]
    statuses = {status: sum(row[status] for row in by_method) for status in ("ok", "infeasible", "failed")}
    facts = {"seed": seed, "rows": len(table), **statuses, "output": output, "truths": kinds, "methods": by_method}
    if as_json:
        facts |= {"cells": el.recovery.summarise(table).to_dict("records"), "reasons": reasons.to_dict("records")}

    counts = ", ".join(f"{count} {status}" for status, count in statuses.items() if count)
    lines = columns([("rows", f"{len(table)} ({counts})"), ("seed", seed), ("output", output or "none")])
    lines += [f"{name} was read as a {kind}." for name, kind in kinds.items()]
    if statuses["ok"]:
        rows = [
            [row["method"], row["n"], row["ok"], *(_three_places(row[name]) for name in _SCORES_SHOWN)]
            for row in by_method
        ]
        lines += ["", "Means over the data sets:", *columns([["method", "n", "data sets", *_SCORES_SHOWN], *rows])]
    if len(reasons):
        lines += ["", "Without scores:"]
        for name, density, bound, status, message in reasons.head(_REASONS_SHOWN).itertuples(index=False):
            lines.append(f"{name}, density {density:.3g}{f', mean {bound:g}' * (bound > -1)}: {status}. {message}")
        lines += [f"... and {len(reasons) - _REASONS_SHOWN} more cells."] * (len(reasons) > _REASONS_SHOWN)
    report(facts, lines, as_json=as_json)


def _three_places(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"
