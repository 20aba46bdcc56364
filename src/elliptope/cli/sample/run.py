"""What every ``elliptope sample`` command does once it has its law: draw, write and summarise."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import elliptope as el
from elliptope.cli.shared.evidence import Evidence
from elliptope.cli.shared.options import Json, Plot, Report, Scheduler, Seed, Workers, seed_or_fresh
from elliptope.cli.shared.summaries import columns, report
from elliptope.cli.shared.writing import Overwrite, check_output, check_report
from elliptope.core.errors import InputError
from elliptope.runtime.extras import needs_extra
from elliptope.runtime.progress import progress

if TYPE_CHECKING:
    from elliptope.cli.sample.aggregates import Aggregates
    from elliptope.core.types import BoolArray, FloatArray
    from elliptope.distributions.engine.base import Distribution
    from elliptope.distributions.engine.summary import Summariser, Summary
    from elliptope.files.write.store import Store

_LARGEST_SHOWN = 12
_MOST_PLOTTED, _MOST_ENTRIES_PLOTTED = 50_000, 2**23


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Run:
    n: Annotated[int, Parameter(name="-n")] = 1
    """The number of draws."""
    given_seed: Seed = None
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None
    """Write the draws to this .npy, .zarr, .csv, .tsv or .xlsx file. Without it, only the summary is printed."""
    aggregate: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """Report sqrt(w'Cw) for these weights, such as capitals: a list, pairs such as Equity=3,FX=1, or a file.
    --output and --plot then hold each draw's aggregate, and not the matrices."""
    overwrite: Overwrite = False
    workers: Workers = None
    scheduler: Scheduler = None
    resume: bool = False
    """Finish an interrupted run to a .zarr store."""
    plot: Plot = None
    workbook: Report = None
    as_json: Json = False

    @property
    def to_store(self) -> bool:
        return self.output is not None and self.output.suffix.lower() == ".zarr"

    @functools.cached_property
    def seed(self) -> int:
        """The seed that was given, or that of the run to resume, or else a fresh one, which the summary reports."""
        if self.given_seed is None and self.resume and self.output is not None and self.to_store:
            with needs_extra("dask", "A .zarr store"):
                from elliptope.files.write.store import stored_attributes, working_folder
            if stored := stored_attributes(working_folder(self.output)):
                return int(stored["seed"])
        return seed_or_fresh(self.given_seed)


def draw(
    law: "Distribution",
    run: Run,
    *,
    weights: Any = None,
    edges: "BoolArray | None" = None,
    extra: Mapping[str, Any] | None = None,
    given: "FloatArray | None" = None,
    details: tuple[Mapping[str, Any], list[str]] = ({}, []),
) -> None:
    """Draw from `law` as `run` says, and print the summary.

    The summary's average uses `weights`, or else the law's own. With `edges` it also gives the mean
    over those, and it ends with the facts in `extra`, and then the facts or lines in `details`.
    `given` is the user's own matrix, whose aggregate is shown beside those of the draws.
    """
    from elliptope.core.averages import Weighting, as_weights
    from elliptope.distributions.engine.summary import Summariser
    from elliptope.files.write.draws import DRAW_SUFFIXES

    check_output(run.output, run.overwrite, DRAW_SUFFIXES)
    check_report(run.workbook, run.output, run.overwrite, law.dim)
    if (run.resume or run.scheduler is not None) and not run.to_store:
        raise InputError("--resume and --scheduler work on a Zarr store. Give an output such as -o draws.zarr.")
    if run.plot is not None and run.n == 0:
        raise InputError("--plot needs at least one draw. Raise -n.")
    totals = _aggregates(law, run, given)
    kept = (
        1 if run.plot is None or totals is not None else min(_MOST_PLOTTED, max(1, _MOST_ENTRIES_PLOTTED // law.dim**2))
    )
    weights = getattr(law, "weights", None) if weights is None else weights
    summarise = Summariser(Weighting.of(as_weights(weights, law.dim, law.labels)) if law.dim > 1 else None, edges)
    facts = {"law": type(law).__name__, "dim": law.dim, "labels": law.labels, "n": run.n, "seed": run.seed}
    if run.output is not None and run.to_store:
        summary, first = _fill_store(law, run, run.output, summarise, facts), None
        if run.plot is not None or (run.workbook is not None and run.n):
            first = next(law.batches(run.n, rng=run.seed, batch_size=kept, workers=run.workers))
    else:
        summary, first = _stream(law, run, summarise, kept, totals)
    if run.output is not None and totals is not None:
        totals.write(run.output)
    if run.plot is not None and totals is not None:
        totals.plot(run.plot)
    elif run.plot is not None and first is not None:
        from elliptope.cli.shared import figures

        figures.draws(run.plot, first, run.n, law.labels, weights, edges)

    rows: list[tuple[str, Any]] = [("law", repr(law)), ("draws", run.n), ("seed", run.seed)]
    if summary.count and law.dim > 1:
        low, high = summary.lowest_average, summary.highest_average
        facts |= {"average": summary.averages / run.n, "average_range": (low, high), "spread": summary.spread}
        extent = "in every draw" if high - low < 2e-12 else f"(draws range from {low:z.6g} to {high:z.6g})"
        rows.append(("average correlation", f"{round(summary.averages / run.n, 12):z.6g} {extent * (run.n > 1)}"))
        rows.append(("spread (sd of entries)", summary.spread))
        if edges is not None and edges.any():
            facts["edge_mean"] = summary.edge_means / run.n
            rows.append(("mean over edges", facts["edge_mean"]))
    if summary.count:
        facts["min_eigenvalue"] = summary.min_eigenvalue
        rows.append(("smallest eigenvalue", summary.min_eigenvalue))
    last = {**({"output": run.output} if run.output else {}), **(extra or {})}
    lines = columns([*rows, *((name.replace("_", " "), value) for name, value in last.items())])
    for more_facts, more_lines in [details] if totals is None else [details, totals.describe()]:
        facts, lines = {**facts, **more_facts}, [*lines, *more_lines]
    if run.output is None and totals is None and first is not None and law.dim <= _LARGEST_SHOWN:
        labels = law.labels or range(law.dim)
        cells = [[label, *(f"{value: .4f}" for value in row)] for label, row in zip(labels, first[0], strict=True)]
        lines += ["", "First draw (save them all with -o):", *columns([["", *labels], *cells])]
    shown = None
    if run.workbook is not None and first is not None:
        from elliptope.files.read.matrices import as_frame

        shown = as_frame(first[0], law.labels)
    evidence = Evidence(run.workbook, after=shown, names=("Input", "First draw"))
    report(facts | last, lines, as_json=run.as_json, evidence=evidence)


def _aggregates(law: "Distribution", run: Run, given: "FloatArray | None") -> "Aggregates | None":
    if run.aggregate is None:
        return None
    from elliptope.cli.sample.aggregates import Aggregates
    from elliptope.files.write.tables import XLSX_ROWS

    if run.to_store:
        raise InputError("With --aggregate the output has a number for each draw. Use .csv, .tsv, .xlsx or .npy.")
    if run.output is not None and run.output.suffix.lower() == ".xlsx" and run.n >= XLSX_ROWS:
        raise InputError(f"A worksheet holds {XLSX_ROWS - 1:,} draws. Lower -n, or write a .csv file.")
    return Aggregates(run.aggregate, law.dim, law.labels, run.n, given)


def _stream(
    law: "Distribution", run: Run, summarise: "Summariser", kept: int, totals: "Aggregates | None"
) -> tuple["Summary", "FloatArray | None"]:
    """Pass the batches through the summary to the output. Return the summary and the first `kept` draws."""
    import numpy as np

    from elliptope.distributions.engine.summary import Summary
    from elliptope.files.write.draws import write_draws

    batches = law.batches(run.n, rng=run.seed, workers=run.workers)
    summary = Summary()
    first: list[FloatArray] = []

    def watched() -> Iterator["FloatArray"]:
        nonlocal summary
        for batch in batches:
            if summary.count < kept:
                first.append(batch[: kept - summary.count].copy())
            summary += summarise(batch, run.workers)
            if totals is not None:
                totals.add(batch)
            yield batch
            advance(len(batch))

    with progress("Drawing", run.n) as advance:
        if run.output is None or totals is not None:
            for _ in watched():
                pass
        else:
            write_draws(watched(), run.n, law.labels or range(law.dim), run.output)
    return summary, np.concatenate(first) if first else None


def _fill_store(
    law: "Distribution", run: Run, path: Path, summarise: "Summariser", facts: Mapping[str, Any]
) -> "Summary":
    from elliptope.distributions.engine.summary import Summary
    from elliptope.runtime.cluster import run_on_cluster
    from elliptope.runtime.threads import worker_count

    with needs_extra("dask", "A .zarr store"):
        from elliptope.files.write.store import writing_store

    attributes = {**facts, "parameters": _definition(law), "version": el.__version__}
    workers, summary = worker_count(run.workers), Summary()
    with (
        writing_store(path, law._run(run.n, run.seed), attributes, resume=run.resume) as store,
        progress("Drawing", run.n) as advance,
    ):
        if run.scheduler is None:
            parts = (_summarise_chunk(store, summarise, workers, index) for index in range(store.chunk_count))
        else:
            task = functools.partial(_summarise_chunk, store, summarise, 1)
            parts = (part for _, part in run_on_cluster(run.scheduler, task, store.chunk_count))
        for part in parts:
            summary += part
            advance(part.count)
    return summary


def _definition(law: "Distribution") -> dict[str, Any]:
    """Return the parameters, with a law among them written out, so that a resumed run can tell if it has changed."""
    return {
        name: {"law": type(value).__name__, "labels": value.labels, **_definition(value)}
        if isinstance(value, el.Distribution)
        else value
        for name, value in law.parameters.items()
    }


def _summarise_chunk(store: "Store", summarise: "Summariser", workers: int, index: int) -> "Summary":
    return summarise(store.chunk(index, workers), workers)
