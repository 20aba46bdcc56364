"""Benchmark methods of graph inference over a grid of known truths."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from elliptope.core.checks import as_count, as_real
from elliptope.core.errors import InputError
from elliptope.core.labels import listing
from elliptope.core.types import Dim, Seed
from elliptope.distributions.engine.base import Distribution
from elliptope.graphs.adjacency import GraphLike
from elliptope.recovery.method import TESTS, THRESHOLDS, Method, OwnMethod
from elliptope.recovery.samples import FEWEST_ROWS
from elliptope.recovery.table import Block, tidy_table
from elliptope.recovery.trials import Outcomes, RowLaw, Trials
from elliptope.recovery.truths import NO_BOUND, Cell, Truth, model_cells, own_cells
from elliptope.runtime.cluster import run_on_cluster
from elliptope.runtime.memory import require_memory
from elliptope.runtime.progress import progress
from elliptope.runtime.streams import Entropy, entropy_from
from elliptope.runtime.threads import run_tasks, serial_blas, worker_count
from elliptope.simulation.copula import Latent
from elliptope.simulation.margins import MarginsLike, as_margins
from elliptope.simulation.simulate import as_autocorrelation

Result = TypeVar("Result")
MethodLike: TypeAlias = str | OwnMethod | Method
TruthLike: TypeAlias = GraphLike | Distribution

_DENSITIES = (0.1, 0.3, 0.5, 0.7, 0.9)
_BOUNDS = (0.1, 0.2, 0.3, 0.4, 0.5)
_BLOCK_ENTRIES, _LARGEST_BLOCK = 2**17, 50
_BYTES_PER_ROW = 400
_MOST_ROWS = 1e15


def benchmark(
    *,
    model: str | Sequence[str] | None = None,
    dim: Dim | None = None,
    density: float | Sequence[float] | None = None,
    min_edge_mean: float | Sequence[float] | None = None,
    truths: TruthLike | Sequence[TruthLike] | Mapping[Any, TruthLike] | None = None,
    n: int | Sequence[int] = 1000,
    method: MethodLike | Sequence[MethodLike] | Mapping[Any, MethodLike] | None = None,
    graphs: int = 1,
    replicates: int = 100,
    autocorrelation: float = 0.0,
    df: float | None = None,
    margins: MarginsLike | None = None,
    alpha: float = Method.alpha,
    partial: bool = False,
    shrinkage: bool = False,
    threshold: float = Method.threshold,
    proportion: float = Method.proportion,
    penalty: float | Literal["cv"] | None = None,
    n_effective: float | None = None,
    rng: Seed = None,
    workers: int | None = None,
    scheduler: str | None = None,
    max_rows: int | None = None,
) -> pd.DataFrame:
    """Score methods of graph inference on simulated data from known matrices.

    For each model, density and bound, draw a graph and a `GraphProjection` matrix on it. Then simulate
    data sets, and score each method against the matrix's non-zeros. All methods see the same data sets,
    except that those on partial correlations get data whose precision is the matrix. The defaults
    are the study of Fakhar, Polisano, Gannaz and Achard (2025). For the tests and thresholds, a data
    set of independent Gaussian rows costs O(p³) whatever n is.

    Parameters
    ----------
    model : str or list
        Names of models in `elliptope.graphs`. By default, ``"chordal"``.
    dim : int or list of labels
        The nodes. By default, 51.
    density : float or list
        By default 0.1, 0.3, 0.5, 0.7 and 0.9.
    min_edge_mean : float or list
        Bounds on the mean over the edges, where -1 is none. By default 0.1, 0.2, 0.3, 0.4 and 0.5, or
        none with `truths`.
    truths : optional
        Your own graph, correlation matrix or distribution, or a list of them, or a dict that names them.
        They take the place of `model`, `dim` and `density`.
    n : int or list
        Sample sizes.
    method : optional
        What `infer_graph` takes, or a list of those, or a dict that names them. By default, the four
        tests and the three threshold methods, or only the latter with both `partial` and `shrinkage`. Your own
        functions are called one at a time in each process.
    graphs : int
        The number of true matrices in each cell of the grid.
    replicates : int
        The number of data sets for each true matrix and sample size.
    autocorrelation : float
        Make the rows an AR(1) series. The tests then estimate their effective sample size.
    df : float, optional
        Give the rows heavy tails: a multivariate t with these degrees of freedom.
    margins : optional
        A SciPy distribution for every variable, such as a skewed one, or margins as in `simulate`. The true
        matrix is then that of the copula.
    alpha, partial, shrinkage, threshold, proportion, penalty, n_effective
        As in `infer_graph`, for each method that is not a `Method` with settings of its own.
    rng : int or numpy.random.Generator, optional
        The seed. With it, a row does not depend on the other cells or methods, the workers or the scheduler.
    workers : int, optional
        Threads to use. By default, one per core.
    scheduler : str, optional
        The address of a Dask scheduler to run on. This needs the ``dask`` extra.
    max_rows : int, optional
        Refuse at once a study whose table would be longer, such as one that a worksheet cannot hold.

    Returns
    -------
    DataFrame
        A row for each method on each data set. ``model, density, min_edge_mean, n, method, partial, graph``
        and ``replicate`` identify it. ``status`` is ``"ok"``, ``"infeasible"`` or ``"failed"``, and ``message``
        says why. ``edge_mean`` is the truth's mean over its edges, and ``weak_share`` the share of them below
        2/√n in size. Then come ``n_effective, true_positives, false_positives`` and the fields of `score`:
        ``tpr, fpr, fdr, accuracy, mcc, auc``. What does not apply is NaN.

    Examples
    --------
    >>> import elliptope as el
    >>> table = el.recovery.benchmark(dim=10, density=0.3, min_edge_mean=[0.3, 0.999], method="bh", rng=1)
    >>> table.groupby("min_edge_mean")["status"].first().tolist()
    ['ok', 'infeasible']
    """
    settings: dict[str, Any] = {"alpha": alpha, "partial": partial, "shrinkage": shrinkage, "threshold": threshold}
    settings |= {"proportion": proportion, "penalty": penalty, "n_effective": n_effective}
    usual = THRESHOLDS if partial and shrinkage else (*TESTS, *THRESHOLDS)
    methods = _named_methods(usual if method is None else method, settings)
    cells = _cells(model, dim, density, min_edge_mean, truths)
    sizes = list(dict.fromkeys(as_count(size, "n", minimum=FEWEST_ROWS) for size in _axis(n, "n")))
    if max(sizes) > _MOST_ROWS:
        raise InputError(f"n must be at most {_MOST_ROWS:g}. Ask for fewer observations.")
    graphs, replicates = as_count(graphs, "graphs", minimum=1), as_count(replicates, "replicates", minimum=1)
    law = RowLaw(as_autocorrelation(autocorrelation), None if Latent.of(df).is_normal else df, margins)
    workers = worker_count(workers)
    rows, largest = len(cells) * graphs * len(sizes) * replicates * len(methods), max(cell.dim for cell in cells)
    if max_rows is not None and rows > as_count(max_rows, "max_rows"):
        raise InputError(
            f"The table would have {rows:,} rows, and there is room for {max_rows:,}. "
            "Ask for less, or keep it in a format without a limit, such as .csv."
        )
    needs_rows = not law.is_plain or not all(each.is_batched for each in methods.values())
    require_memory(
        _BYTES_PER_ROW * rows + 8 * largest * (largest * (len(cells) * graphs + 20) + 8 * needs_rows * max(sizes)),
        f"A benchmark of {rows} rows, with {largest} variables and n = {max(sizes)},",
        "Ask for less, or run the grid in parts: with one seed, they give the rows of the whole.",
    )

    plan = _Plan(cells, graphs, list(methods.values()), law, entropy_from(rng))
    drawn = _run(plan.draw_truth, [1] * (len(cells) * graphs), "Drawing the truths", workers, scheduler)
    for truth in drawn if margins is not None else ():
        if truth.matrix is not None:
            as_margins(margins, len(truth.matrix), truth.labels)
    blocks = []
    for (index, truth), size in itertools.product(enumerate(drawn), sizes):
        cell = cells[index // graphs]
        step = max(1, min(_LARGEST_BLOCK, _BLOCK_ENTRIES // cell.dim**2))
        blocks += [
            Block(cell, index % graphs, truth, size, first, min(step, replicates - first))
            for first in range(0, replicates, step)
        ]
    task = functools.partial(plan.run_block, blocks)
    outcomes = _run(task, [block.count for block in blocks], "Benchmarking", workers, scheduler)
    return tidy_table(blocks, outcomes, methods)


@dataclass(frozen=True, eq=False)
class _Plan:
    cells: list[Cell]
    graphs: int
    methods: list[Method]
    law: RowLaw
    entropy: Entropy

    def draw_truth(self, index: int) -> Truth:
        with serial_blas:
            return self.cells[index // self.graphs].draw(self.entropy, index % self.graphs)

    def run_block(self, blocks: list[Block], index: int) -> Outcomes:
        block = blocks[index]
        cell, truth = block.cell, block.truth
        if truth.matrix is None:
            return Outcomes(len(self.methods), block.count)
        key = ("data", cell.key, cell.min_edge_mean, block.graph, block.n, block.first)
        trials = Trials(truth.matrix, truth.labels, block.n, self.law, block.count, self.entropy, key)
        with serial_blas:
            return trials.run(self.methods)


def _run(
    task: Callable[[int], Result], steps: list[int], description: str, workers: int, scheduler: str | None
) -> list[Result]:
    results: dict[int, Result] = {}
    with progress(description, sum(steps)) as advance:

        def keep(index: int, result: Result) -> None:
            results[index] = result
            advance(steps[index])

        if scheduler is None:
            run_tasks(lambda index: keep(index, task(index)), len(steps), workers)
        else:
            try:
                for finished in run_on_cluster(scheduler, task, len(steps)):
                    keep(*finished)
            except TypeError as error:
                raise InputError(
                    f"Cannot send the work to a cluster: {error.args[0]}. Give the scheduler's address as text, "
                    "and use methods and truths that can be pickled."
                ) from error
    return [results[index] for index in range(len(steps))]


def _axis(values: Any, name: str) -> list[Any]:
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    if not listed:
        raise InputError(f"{name} is empty. Give it at least one value.")
    return listed


def _numbers(values: Any, default: Iterable[float], name: str) -> list[float]:
    listed = _axis(default if values is None else values, name)
    return list(dict.fromkeys(as_real(NO_BOUND if value is None else value, name) + 0.0 for value in listed))


def _cells(model: Any, dim: Dim | None, density: Any, min_edge_mean: Any, truths: Any) -> list[Cell]:
    bounds = _numbers(min_edge_mean, _BOUNDS if truths is None else [NO_BOUND], "min_edge_mean")
    if truths is None:
        models = _axis("chordal" if model is None else model, "model")
        return model_cells(models, 51 if dim is None else dim, _numbers(density, _DENSITIES, "density"), bounds)
    if not (model is None and dim is None and density is None):
        raise InputError("truths takes the place of model, dim and density. Give one or the other.")
    return own_cells(truths, bounds)


def _named_methods(given: Any, settings: dict[str, Any]) -> dict[Hashable, Method]:
    listed = _axis(given.values() if isinstance(given, Mapping) else given, "method")
    methods = [each if isinstance(each, Method) else Method(each, **settings) for each in listed]
    if isinstance(given, Mapping):
        return dict(zip(given, methods, strict=True))
    names = [ours.name if ours is each else ours.bare_name for each, ours in zip(listed, methods, strict=True)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Two methods are called {listing(repeated)}. Drop one, or pass a dict that names them.")
    return dict(zip(names, methods, strict=True))
