"""``elliptope check``: is this matrix valid, and if not, which variables conflict?"""

from pathlib import Path

import elliptope as el
from elliptope.cli.shared.options import CellRange, Json, Plot, Sheet
from elliptope.cli.shared.spreadsheet import Source, numbering_note, read_correlations
from elliptope.cli.shared.summaries import columns, report

_LARGEST_SHOWN = 8


def check(
    file: Path,
    /,
    *,
    source: Source = None,
    sheet: Sheet = None,
    cell_range: CellRange = None,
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
    matrix = read_correlations(file, sheet, cell_range, source)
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
    facts = {
        "dim": len(matrix),
        "valid": found.valid,
        "singular": found.singular,
        "ill_conditioned": found.ill_conditioned,
        "min_eigenvalue": found.min_eigenvalue,
        "condition": found.condition,
        "conflict": conflict,
    }
    if plot is not None:
        from elliptope.cli.shared import figures as pictures

        pictures.check(plot, matrix, conflict, found.eigenvalues)
    report(facts, lines, as_json=as_json)
    return 0 if found.valid else 1
