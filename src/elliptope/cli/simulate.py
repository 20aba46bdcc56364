"""``elliptope simulate``: Gaussian observations from a matrix in a file."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import elliptope as el
from elliptope.cli.shared.options import Json, Plot, Seed, seed_or_fresh
from elliptope.cli.shared.reading import CorrelationReading
from elliptope.cli.shared.summaries import columns, report
from elliptope.cli.shared.writing import Overwrite, check_output
from elliptope.core.errors import InputError

_ROWS_SHOWN = 5


def simulate(
    file: Path,
    /,
    *,
    n: Annotated[int, Parameter(name="-n")],
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    overwrite: Overwrite = False,
    seed: Seed = None,
    exact: bool = False,
    precision: bool = False,
    autocorrelation: float = 0.0,
    reading: CorrelationReading = CorrelationReading(),
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Draw Gaussian observations with given correlations.

    Parameters
    ----------
    file
        A valid correlation matrix.
    n
        The number of observations.
    output
        Write them to this .csv, .tsv, .xlsx or .npy file. Without it, only the first few are printed.
    exact
        Make their sample correlation equal the target.
    precision
        Take the matrix as the inverse covariance.
    autocorrelation
        Make the rows an AR(1) series with this lag-one autocorrelation.
    """
    import numpy as np
    import pandas as pd

    from elliptope.files.write.atomic import replacing
    from elliptope.files.write.tables import TABLE_SUFFIXES, write_table

    if plot is not None and n == 0:
        raise InputError("--plot needs at least one observation. Raise -n.")
    seed, matrix = seed_or_fresh(seed), reading.correlations(file)
    check_output(output, overwrite, (".npy", *TABLE_SUFFIXES))
    data = pd.DataFrame(
        el.simulate(matrix, n, rng=seed, exact=exact, precision=precision, autocorrelation=autocorrelation)
    )
    lines = columns([("observations", n), ("variables", len(matrix)), ("seed", seed), ("output", output or "none")])
    if output is not None and output.suffix.lower() == ".npy":
        with replacing(output) as temporary, temporary.open("wb") as handle:
            np.save(handle, data.to_numpy())
    elif output is not None:
        write_table(data, output)
    else:
        shown = data.iloc[:_ROWS_SHOWN, :12]
        lines += [
            "",
            "First rows (save them all with -o):",
            *columns([list(shown.columns), *shown.to_numpy().tolist()]),
        ]
    facts = {"n": n, "dim": len(matrix), "labels": list(matrix.columns), "seed": seed, "output": output}
    if plot is not None:
        from elliptope.cli.shared import figures

        figures.simulate(plot, data)
    report(facts, lines, as_json=as_json)
