"""What a command hands over for ``--report``, and the sheets that are made of it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from elliptope.cli.shared.changes import largest_changes
from elliptope.core.jsonable import jsonable

if TYPE_CHECKING:
    from elliptope.core.types import Frame
    from elliptope.files.write.report import Page

_LONGEST_TEXT = 32_000
"""Characters that fit in a cell."""


@dataclass(frozen=True, eq=False)
class Evidence:
    path: Path | None
    """Where to write the workbook, if anywhere."""
    before: "Frame | None" = None
    after: "Frame | None" = None
    tables: "Mapping[str, Frame]" = field(default_factory=dict)
    """Further sheets, by name."""
    groups: Any = None
    """Orders the matrices."""
    names: tuple[str, str] = ("Input", "Result")
    """Of the sheets for `before` and `after`."""

    def write(self, lines: Sequence[str], facts: Mapping[str, Any]) -> None:
        if self.path is not None:
            from elliptope.files.write.report import write_report

            write_report(self._pages(lines, facts), self.path)

    def _pages(self, lines: Sequence[str], facts: Mapping[str, Any]) -> "Iterator[Page]":
        import numpy as np

        from elliptope.files.write.report import Page

        yield Page("Summary", [[piece] for line in lines for piece in _pieces(line)], "text")
        yield Page("Run", _run_rows(facts), widths=(12, 28, 70))
        matrices = {name: x for name, x in zip(self.names, (self.before, self.after), strict=True) if x is not None}
        for name, matrix in matrices.items():
            is_covariance = (np.abs(np.diagonal(matrix) - 1) > 1e-6).any()
            yield Page(name, _rows(self._by_group(matrix)), "table" if is_covariance else "correlations")
        if self.before is not None and self.after is not None:
            changes = largest_changes(self.before, self.after, self.after.size, filled=True)
            header = ["first", "second", "before", "after", "change"]
            yield Page("Changes", [header, *(list(row.values()) for row in changes)], widths=(18, 18))
        whole = {name: matrix for name, matrix in matrices.items() if not matrix.isna().any(axis=None)}
        if whole:
            spectra = np.transpose([np.linalg.eigvalsh(matrix)[::-1] for matrix in whole.values()]).tolist()
            yield Page("Eigenvalues", [["rank", *whole], *([k, *row] for k, row in enumerate(spectra, 1))], widths=(8,))
        for name, table in self.tables.items():
            yield Page(name, _rows(table))

    def _by_group(self, matrix: "Frame") -> "Frame":
        if self.groups is None:
            return matrix
        import numpy as np

        from elliptope.core.groups import as_groups

        order = np.concatenate(as_groups(self.groups, len(matrix), tuple(matrix.columns)).members)
        return matrix.iloc[order, order]


def _rows(table: "Frame") -> Iterator[list[object]]:
    yield [table.index.name, *map(str, table.columns)]
    for label, row in zip(table.index, table.to_numpy().tolist(), strict=True):
        yield [str(label), *row]


def _pieces(text: str) -> list[str]:
    return [text[start : start + _LONGEST_TEXT] for start in range(0, len(text) or 1, _LONGEST_TEXT)]


def _run_rows(facts: Mapping[str, Any]) -> Iterator[list[object]]:
    run = facts["provenance"]
    yield ["kind", "name", "value"]
    yield ["run", "command", *_pieces(run["command"])]
    yield ["run", "version", run["version"]]
    yield ["run", "seed", "none: nothing was drawn at random" if run["seed"] is None else str(run["seed"])]
    for file in run["files"]:
        yield ["SHA-256", file["path"], file["sha256"] or "none: not a regular file"]
    for name, value in jsonable(run["parameters"]).items():
        cells = _pieces(json.dumps(value, ensure_ascii=False)) if isinstance(value, list) else [value]
        yield ["parameter", name, *cells]
    for name, value in facts.items():
        if isinstance(value, int | float | str):
            yield ["result", name, value]
