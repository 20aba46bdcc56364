"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

Json = Annotated[bool, Parameter(name="--json", help="Print the summary as JSON, for programs.")]
Plot = Annotated[Path | None, Parameter(name="--plot", help="Draw the result to this .png, .svg or .pdf file.")]
Seed = Annotated[int | None, Parameter(name="--seed", help="Makes the run repeatable. By default, a fresh one.")]
Workers = Annotated[int | None, Parameter(name="--workers", help="Threads to use. By default, one per core.")]
Sheet = Annotated[str | None, Parameter(name="--sheet", help="The sheet to read in a workbook.")]
CellRange = Annotated[str | None, Parameter(name="--range", help="The cells to read, such as B2:H8.")]
Scheduler = Annotated[
    str | None,
    Parameter(name="--scheduler", help="Run on the Dask cluster at this address, such as tcp://127.0.0.1:8786."),
]
