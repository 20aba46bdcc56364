"""``elliptope repair``: the nearest valid matrix, and what it changes."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import elliptope as el
from elliptope.cli.shared.constraints import Constraints
from elliptope.cli.shared.labels import is_labelled, matrix_like, numbering_note
from elliptope.cli.shared.options import Decimals, Json, Plot, Top
from elliptope.cli.shared.reading import CorrelationReading
from elliptope.cli.shared.summaries import columns, report
from elliptope.cli.shared.writing import Output, Overwrite, check_output, write_output

if TYPE_CHECKING:
    from elliptope.core.types import Frame

_HIGH_CONDITION = 1e6
"""From here on, an inverse is so sensitive that the summary says how to lower the condition number."""


def repair(
    file: Path,
    /,
    *,
    output: Output = None,
    overwrite: Overwrite = False,
    constraints: Constraints = Constraints(),
    decimals: Decimals = None,
    tol: float = 1e-8,
    method: Literal["newton", "projections"] = "newton",
    device: str = "cpu",
    top: Top = 10,
    reading: CorrelationReading = CorrelationReading(),
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Find the nearest valid matrix, and list the largest changes.

    Parameters
    ----------
    file
        A matrix in a CSV, text, workbook or NumPy file.
    tol
        The solver's tolerance.
    method
        The solver. Alternating projections are slower, and there for comparison.
    device
        Where to compute: cpu, or cuda or cuda:N for a GPU, which needs CuPy or PyTorch.
    """
    import numpy as np

    from elliptope.runtime.devices import to_device, to_numpy

    before = reading.correlations(file)
    target, arguments = before if is_labelled(before) else before.to_numpy(), constraints.read(before)
    check_output(output, overwrite, in_place=True)
    if device != "cpu":
        target, arguments = to_device(before.to_numpy(), device), _by_position(arguments, before)
    result = el.nearest(target, **arguments, decimals=decimals, tol=tol, method=method)
    after = matrix_like(before, to_numpy(result.matrix))
    written = write_output(after, output)

    changes = _largest_changes(before, after, top)
    plain, condition = float(np.linalg.norm(after.to_numpy() - before.to_numpy())), el.diagnose(after).condition
    figures: list[tuple[str, object]] = [("variables", len(before)), ("distance", plain)]
    weighted = "weighted " * (constraints.confidence is not None)
    figures += [("weighted distance", result.distance)] * bool(weighted)
    figures += [(f"{weighted}distance before rounding", result.optimal_distance)] * (decimals is not None)
    figures.append(("condition number", condition if math.isfinite(condition) else "infinite: the result is singular"))
    unchanged = "Converted to correlations, which were valid." if reading.source else "Nothing needed to change."
    lines = [unchanged if after.equals(before) else "Repaired.", *columns(figures)]
    if condition > _HIGH_CONDITION:
        lines.append("Before you invert it, lower the condition number with an option such as --min-eigenvalue 0.01.")
    if changes:
        lines += ["", "Largest changes:", *columns([list(changes[0]), *(list(row.values()) for row in changes)])]
        lines += numbering_note(before)
    facts = {
        "dim": len(before),
        "distance": result.distance,
        "plain_distance": plain,
        "condition": condition,
        "optimal_distance": result.optimal_distance,
        "iterations": result.iterations,
        "residual": result.residual,
        "duality_gap": result.duality_gap,
        "changes": changes,
        "output": output,
    }
    if plot is not None:
        from elliptope.cli.shared import figures as pictures

        pictures.repair(plot, before, after)
    report(facts, [*lines, "", written], as_json=as_json)


def _by_position(arguments: dict[str, Any], matrix: "Frame") -> dict[str, Any]:
    """Put labelled arguments in the order of the matrix, since a device array has no labels."""
    from elliptope.core.labels import align_matrix, align_vector, is_frame, is_series
    from elliptope.graphs.adjacency import aligned_adjacency

    dim, labels = len(matrix), tuple(matrix.columns) if is_labelled(matrix) else None
    aligned = dict(arguments)
    for name, value in arguments.items():
        if name == "graph" and value is not None:
            aligned[name] = aligned_adjacency(value, dim, labels)
        elif is_frame(value) or is_series(value):
            aligned[name] = (align_matrix if is_frame(value) else align_vector)(value, name, dim, labels)
    return aligned


def _largest_changes(before: "Frame", after: "Frame", count: int) -> list[dict[str, Any]]:
    import numpy as np

    old, new, labels = before.to_numpy(), after.to_numpy(), before.columns.tolist()
    sizes = np.triu(np.abs(new - old), 1).ravel()
    moved = np.flatnonzero(sizes > 0)
    if len(moved) > count:
        moved = np.sort(moved[np.argpartition(-sizes[moved], count)[:count]])
    rows, across = np.divmod(moved[np.argsort(-sizes[moved].round(12), kind="stable")], len(old))
    return [
        {
            "first": labels[i],
            "second": labels[j],
            "before": old[i, j],
            "after": new[i, j],
            "change": new[i, j] - old[i, j],
        }
        for i, j in zip(rows, across, strict=True)
    ]
