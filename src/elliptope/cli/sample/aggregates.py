"""``--aggregate``: gather √(w'Cw) over the draws, and describe its distribution."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from elliptope.cli.shared.side_files import read_weights
from elliptope.cli.shared.summaries import columns
from elliptope.core.averages import aggregate_of, as_exposures
from elliptope.core.errors import InputError
from elliptope.core.types import FloatArray, Labels
from elliptope.runtime.memory import require_memory

_LEVELS = (0, 0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995, 1)
_BINS, _LONGEST_BAR = 12, 40
_CONSTANT = 1e-9  # A relative spread below this is rounding error.


class Aggregates:
    """The aggregate of each draw so far, and that of the user's own matrix."""

    def __init__(self, text: str, dim: int, labels: Labels | None, count: int, given: FloatArray | None) -> None:
        require_memory(24 * count, f"The aggregates of {count} draws", "Lower -n.")
        self.weights = as_exposures(read_weights(text, labels or ()), dim, labels)
        self.own, self.values, self._filled = None, np.empty(max(count, 0)), 0
        if given is not None and not np.isnan(given).any():
            try:
                self.own = float(aggregate_of(given, self.weights))
            except InputError:  # An invalid matrix may still lend its labels and its average.
                self.own = None

    def add(self, batch: FloatArray) -> None:
        self.values[self._filled : self._filled + len(batch)] = aggregate_of(batch, self.weights)
        self._filled += len(batch)

    def write(self, path: Path) -> None:
        from elliptope.files.write.atomic import replacing

        if path.suffix.lower() == ".npy":
            with replacing(path) as temporary, temporary.open("wb") as handle:
                np.save(handle, self.values)
            return
        import pandas as pd

        from elliptope.files.write.tables import write_table

        write_table(pd.DataFrame({"aggregate": self.values}).rename_axis("draw"), path)

    def plot(self, path: Path) -> None:
        from elliptope.cli.shared.figures import saved_figure
        from elliptope.plot.aggregates import aggregates

        with saved_figure(path, 8, 5) as figure:
            axes = aggregates(self.values, reference=self.own, ax=figure.add_subplot())
            axes.set_title(f"The aggregate over {len(self.values):,} draws")

    def describe(self) -> tuple[dict[str, Any], list[str]]:
        """Return the facts and the lines of the summary."""
        values = self.values
        if not len(values):
            return {}, []
        quantiles = np.quantile(values, _LEVELS)
        facts: dict[str, Any] = {"mean": values.mean(), "sd": values.std(), "input": self.own}
        facts["quantiles"] = dict(zip(_LEVELS, quantiles.tolist(), strict=True))
        constant = np.ptp(values) <= _CONSTANT * np.abs(self.weights).sum()
        names = ["lowest", *(f"{100 * level:g}%" for level in _LEVELS[1:-1]), "highest"]
        rows: list[Iterable[Any]] = [("every draw", float(quantiles[0]))]
        if not constant:
            rows = [("mean", facts["mean"]), ("sd", facts["sd"]), *zip(names, quantiles.tolist(), strict=True)]
        if self.own is not None and constant:
            rows.append(("input matrix", self.own))
        elif self.own is not None:
            facts["share_below_input"] = share = float(np.mean(values < self.own))
            rows.append(("input matrix", f"{self.own:.6g} (above {share:.1%} of the draws)"))
        lines = ["", "Aggregate, sqrt(w'Cw):", *columns(map(list, rows))]
        if not constant:
            counts, edges = np.histogram(values, _BINS)
            facts["histogram"] = {"edges": edges, "counts": counts}
            lines += ["", *columns(self._bars(counts.tolist(), edges.tolist()))]
        return {"aggregate": facts}, lines

    def _bars(self, counts: list[int], edges: list[float]) -> Iterable[list[Any]]:
        for count, low, high in zip(counts, edges, edges[1:], strict=False):
            mark = " <- input matrix" * (self.own is not None and low <= self.own < high)
            yield [low, "to", high, f"{count:,}", "#" * -(-_LONGEST_BAR * count // max(counts)) + mark]
