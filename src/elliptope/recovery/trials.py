"""Simulate data sets from one true matrix, and count what each method finds in them."""

import functools
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from elliptope.core.errors import ElliptopeError
from elliptope.core.labels import with_labels
from elliptope.core.matrices import unit_diagonal
from elliptope.core.types import BoolArray, FloatArray, Labels
from elliptope.recovery.method import Method
from elliptope.recovery.pairs import to_pairs
from elliptope.recovery.samples import Samples, Series, Table
from elliptope.recovery.scoring import areas, count_edges
from elliptope.recovery.truths import stream
from elliptope.runtime.streams import Entropy
from elliptope.runtime.threads import stop_if_cancelled
from elliptope.simulation.margins import MarginsLike
from elliptope.simulation.simulate import mixing_matrices, simulate

MEASURES = ("true_positives", "false_positives", "auc", "n_effective")

# A user's function may keep state, such as one estimator that it fits again and again.
_users_code = threading.RLock()


class Outcomes:
    """The `MEASURES` of each method on each data set, with NaN and a message where it failed."""

    def __init__(self, methods: int, count: int) -> None:
        self.measures = np.full((len(MEASURES), methods, count), np.nan)
        self.failures: dict[tuple[int, int], str] = {}

    def record(self, index: int, sets: slice, method: Method, samples: Samples, actual: BoolArray) -> None:
        with nullcontext() if isinstance(method.method, str) else _users_code:
            decision = method.decide(samples)
        hits, false, area, size = self.measures[:, index, sets]
        hits[:], false[:] = count_edges(actual, decision.found)
        if (ranking := decision.ranking) is not None:
            # Methods often share a ranking. Keeping it beside its areas keeps its id unique.
            area[:] = samples.once(("areas", id(ranking)), lambda: (areas(actual, ranking), ranking))[0]
        if (sizes := decision.n_effective) is not None:
            size[:] = np.median(sizes) if isinstance(sizes, np.ndarray) else sizes

    def fail(self, index: int, number: int, error: Exception) -> None:
        ours = isinstance(error, ElliptopeError)
        self.failures[index, number] = str(error) if ours else f"{type(error).__name__}: {error}"


@dataclass(frozen=True, eq=False)
class RowLaw:
    """How the rows depart from independent Gaussian ones, as arguments of `simulate`."""

    autocorrelation: float = 0.0
    df: float | None = None
    margins: MarginsLike | None = None

    @property
    def is_plain(self) -> bool:
        return not self.autocorrelation and self.df is None and self.margins is None


@dataclass(frozen=True, eq=False)
class Trials:
    """A block of `count` data sets of `n` rows. `key` names its random streams."""

    matrix: FloatArray
    labels: Labels | None
    n: int
    law: RowLaw
    count: int
    entropy: Entropy
    key: tuple[object, ...]

    def run(self, methods: Sequence[Method]) -> Outcomes:
        outcomes = Outcomes(len(methods), self.count)
        for precision in (False, True):
            chosen = {index: method for index, method in enumerate(methods) if method.on_precision == precision}
            try:
                mixing = mixing_matrices(self.matrix, precision) if chosen else None
            except ElliptopeError as error:
                for index in chosen:
                    for number in range(self.count):
                        outcomes.fail(index, number, error)
            else:
                if mixing is not None:
                    self._run_on(mixing, precision, chosen, outcomes)
        return outcomes

    def _run_on(self, mixing: FloatArray, precision: bool, waiting: dict[int, Method], outcomes: Outcomes) -> None:
        actual = to_pairs(self.matrix) != 0
        tables: Iterator[Table]
        if not self.law.is_plain:
            tables = (self._series(precision, number) for number in range(self.count))
        else:
            roots = wishart_roots(mixing, self.n, self.count, stream(self.entropy, *self.key, precision))
            batch = Samples(unit_diagonal(roots.mT @ roots), self.n)
            for index, method in list(waiting.items()):
                if method.is_batched:
                    try:
                        outcomes.record(index, slice(None), method, batch, actual)
                        del waiting[index]
                    except ElliptopeError:
                        pass  # Trying one data set at a time will show which ones fail.
            tables = (self._table(batch, roots, mixing, precision, number) for number in range(self.count))
        for number, table in enumerate(tables if waiting else ()):
            for index, method in waiting.items():
                stop_if_cancelled()
                try:
                    outcomes.record(index, slice(number, number + 1), method, table, actual)
                except Exception as error:
                    outcomes.fail(index, number, error)

    def _series(self, precision: bool, number: int) -> Series:
        rng = stream(self.entropy, *self.key, precision, number)
        matrix = self.matrix if self.law.margins is None else with_labels(self.matrix, self.labels)
        rows = simulate(matrix, self.n, rng=rng, precision=precision, measure="copula", **vars(self.law))
        return Series(np.asarray(rows), self.labels)

    def _table(self, batch: Samples, roots: FloatArray, mixing: FloatArray, precision: bool, number: int) -> Table:
        rng = stream(self.entropy, *self.key, precision, number)
        rows = functools.partial(rows_with_scatter, roots[number], mixing, self.n, rng)
        return Table(rows, batch.correlation[number : number + 1], self.n, self.labels)


def wishart_roots(mixing: FloatArray, n: int, count: int, rng: np.random.Generator) -> FloatArray:
    """Draw matrices B such that B'B is the centred scatter of n Gaussian rows with covariance M'M (Bartlett 1933)."""
    dim = len(mixing)
    rank = min(n - 1, dim)
    above, diagonal = np.flatnonzero(~np.tri(rank, dim, dtype=bool)), np.arange(rank)
    triangles = np.zeros((count, rank * dim))
    triangles[:, above] = rng.standard_normal((count, len(above)))
    triangles[:, diagonal * (dim + 1)] = np.sqrt(rng.chisquare(n - 1.0 - diagonal, (count, rank)))
    return (triangles.reshape(-1, dim) @ mixing).reshape(count, rank, dim)


def rows_with_scatter(root: FloatArray, mixing: FloatArray, n: int, rng: np.random.Generator) -> FloatArray:
    """Draw the rows given their scatter B'B. The mean, and the frame that B turns with, are independent of it."""
    frame = np.asarray(simulate(np.eye(len(root)), n, rng=rng, exact=True))
    return frame @ (root / math.sqrt(n - 1)) + rng.standard_normal(len(mixing)) @ mixing / math.sqrt(n)
