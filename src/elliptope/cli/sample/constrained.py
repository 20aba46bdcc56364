"""``elliptope sample`` for the laws with known entries, bounds, a centre or a spectrum."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import elliptope as el
from elliptope.cli.sample.laws import Eta
from elliptope.cli.sample.run import Run, draw
from elliptope.cli.shared.constraints import Constraints
from elliptope.cli.shared.options import CellRange, Several, Sheet
from elliptope.cli.shared.spreadsheet import is_labelled, load_correlations, protect_input, read_correlations
from elliptope.core.errors import InputError

if TYPE_CHECKING:
    from elliptope.core.types import Frame

Sweeps = Annotated[int | None, Parameter(help="The length of each draw's Markov chain, where one is needed.")]


def constrained_lkj(
    known: Path | None = None,
    *,
    dim: int | None = None,
    settings: Annotated[tuple[str, ...], Parameter(name="--set", allow_leading_hyphen=True, show_default=False)] = (),
    lower: str | None = None,
    upper: str | None = None,
    eta: Eta = 1.0,
    sweeps: Sweeps = None,
    sheet: Sheet = None,
    cell_range: CellRange = None,
    run: Run = Run(),
) -> None:
    """Draw from LKJ conditioned on known entries and bounds: by default, uniformly among the matrices that meet them.

    Parameters
    ----------
    known
        A matrix with blanks. Each draw keeps its entries and fills the blanks.
    dim
        The number of variables, if no file gives them.
    settings
        Fix one entry, as in Equity,Spread=0.9. May be repeated.
    lower
        A lower bound for every entry, or a file of bounds.
    upper
        An upper bound for every entry, or a file of bounds.
    """
    import numpy as np

    from elliptope.files.cells import parse_number

    numbers = {side: parse_number(text) for side, text in (("lower", lower), ("upper", upper)) if text is not None}
    if known is not None:
        protect_input(run.output, known)
        matrix = read_correlations(known, sheet, cell_range, None, gaps=True)
    elif sheet is not None or cell_range is not None:
        raise InputError("--sheet and --range choose cells of the --known file, and there is none.")
    elif dim is None or settings or not all(map(math.isfinite, numbers.values())):
        matrix = _blank_matrix(dim, [lower, upper])
    else:  # Nothing has labels, which spares loading pandas.
        bounds: dict[str, Any] = numbers
        draw(el.ConstrainedLKJ(dim, **bounds, eta=eta, sweeps=sweeps), run)
        return
    if dim not in (None, len(matrix)):
        raise InputError(f"--dim is {dim}, but the file has {len(matrix)} variables. Leave --dim out.")
    given, values = Constraints(settings=settings, lower=lower, upper=upper).read(matrix, run.output), matrix.to_numpy()
    if settings:
        values = np.where(np.isnan(given["known"]), values, given["known"])
    variables = list(matrix.columns) if is_labelled(matrix) else len(matrix)
    bounds = {side: given[side] for side in ("lower", "upper")}
    draw(el.ConstrainedLKJ(variables, known=values, **bounds, eta=eta, sweeps=sweeps), run)


def _blank_matrix(dim: int | None, bounds: list[str | None]) -> "Frame":
    """Return a matrix with no known entry, on the variables of a file of bounds or else on `dim` variables."""
    import numpy as np
    import pandas as pd

    from elliptope.core.checks import as_count
    from elliptope.runtime.memory import require_memory

    for text in bounds:
        if text is not None and os.path.isfile(text):  # noqa: PTH113  Path raises on a long text.
            return el.read_matrix(text) * np.nan
    if dim is None:
        raise InputError("Give the number of variables with --dim, or a matrix with blanks with --known.")
    require_memory(8 * as_count(dim, "--dim", minimum=1) ** 2, f"One matrix of {dim} variables", "Use fewer variables.")
    return pd.DataFrame(np.full((dim, dim), np.nan))


def around(center: Path, *, df: float, sheet: Sheet = None, cell_range: CellRange = None, run: Run = Run()) -> None:
    """Draw the sample correlations that Gaussian observations of a matrix could give.

    Parameters
    ----------
    center
        A valid correlation matrix.
    df
        The degrees of freedom: one less than the number of observations.
    """
    draw(noise_around(center, df, run, sheet, cell_range), run)


def noise_around(
    file: Path, df: float, run: Run, sheet: str | None = None, cell_range: str | None = None
) -> "el.Around":
    """Return `Around` for the matrix in a file."""
    values, labels = load_correlations(file, sheet, cell_range, run.output)
    return el.Around(values, df, labels=labels)


def spectrum(
    *,
    eigenvalues: Annotated[list[str], Several],
    perron: bool = False,
    run: Run = Run(),
) -> None:
    """Draw matrices that all have the given eigenvalues.

    Parameters
    ----------
    eigenvalues
        One per variable, with a sum equal to their number: a list such as 2,0.7,0.3, or a file.
    perron
        Make the leading eigenvector positive.
    """
    from elliptope.files.read.vectors import read_vector

    text = ",".join(part.removesuffix(",") for part in eigenvalues)
    protect_input(run.output, Path(text))
    draw(el.Spectrum(read_vector(text), perron=perron), run)
