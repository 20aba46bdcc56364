"""``elliptope check``: is this matrix valid, and if not, which variables conflict?"""

from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING

import elliptope as el
from elliptope.cli.shared.labels import numbering_note
from elliptope.cli.shared.options import Json, Plot
from elliptope.cli.shared.reading import CorrelationReading
from elliptope.cli.shared.summaries import columns, report

if TYPE_CHECKING:
    from elliptope.core.types import Frame

_LARGEST_SHOWN = 8
_NO_PART = 1e-6
"""A smaller share in the null vectors is rounding error, which a small gap to the next eigenvalue magnifies."""


def check(
    file: Path,
    /,
    *,
    reading: CorrelationReading = CorrelationReading(),
    plot: Plot = None,
    as_json: Json = False,
) -> int:
    """Say whether a matrix is valid, and if not, which variables conflict.

    The exit status is 0 for a valid matrix, even a singular one, and 1 for an invalid one.

    Parameters
    ----------
    file
        A matrix in a CSV, text, workbook or NumPy file.
    """
    from elliptope.core.labels import listing

    matrix = reading.correlations(file)
    found = el.diagnose(matrix)
    figures = [("variables", len(matrix)), ("smallest eigenvalue", found.min_eigenvalue)]
    if not found.valid:
        verdict = "Invalid: no variables can have all these correlations at once."
    elif found.singular:
        verdict = "Valid, but singular: some variable is a combination of others, so there is no inverse."
    elif found.ill_conditioned:
        verdict = "Valid, but ill-conditioned: Cholesky works, but an inverse loses at least half of its digits."
    else:
        verdict = "Valid."
    if found.valid and not found.singular:
        figures.append(("condition number", found.condition))
    lines = [verdict, *columns(figures)]

    if conflict := list(found.conflict):
        lines += ["", f"These {len(conflict)} variables conflict, and without any one of them the rest do not:"]
        if len(conflict) > _LARGEST_SHOWN:
            lines.append(", ".join(map(str, conflict)))
        else:
            block = matrix.loc[conflict, conflict].to_numpy().tolist()
            lines += columns([["", *conflict], *([label, *row] for label, row in zip(conflict, block, strict=True))])
        lines += [*numbering_note(matrix), "", "Others may conflict too. To mend them all, use: elliptope repair"]
    dependent, spare = _dependent(matrix) if found.singular else ([], 0)
    if dependent:
        names = "all the variables" if len(dependent) == len(matrix) > _LARGEST_SHOWN else listing(dependent, 40)
        lines += ["", f"The rank is {len(matrix) - spare}. These are combinations of each other: {names}."]
        lines += numbering_note(matrix)
        lines.append(
            f"For an inverse, leave out {spare} of them with --drop, or use: elliptope repair --min-eigenvalue 0.01"
        )
    facts = {
        "dim": len(matrix),
        "valid": found.valid,
        "singular": found.singular,
        "ill_conditioned": found.ill_conditioned,
        "min_eigenvalue": found.min_eigenvalue,
        "condition": found.condition,
        "conflict": conflict,
        "dependent": dependent,
    }
    if plot is not None:
        from elliptope.cli.shared import figures as pictures

        pictures.check(plot, matrix, conflict, found.eigenvalues)
    report(facts, lines, as_json=as_json)
    return 0 if found.valid else 1


def _dependent(matrix: "Frame") -> tuple[list[Hashable], int]:
    """Return the variables that take part in a null vector, and the number of those vectors."""
    import numpy as np

    from elliptope.core.matrices import eigenvalue_noise

    eigenvalues, vectors = np.linalg.eigh(matrix.to_numpy())
    spare = max(1, int((eigenvalues <= eigenvalue_noise(len(matrix), eigenvalues[-1])).sum()))
    return matrix.columns[np.linalg.norm(vectors[:, :spare], axis=1) > _NO_PART].tolist(), spare
