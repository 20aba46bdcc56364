"""Options that several commands share."""

import os
import secrets
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from elliptope.core.errors import InputError


def _check_picture(_: object, path: Path | None) -> None:
    """Refuse a name that could not be written, before the work starts."""
    if path is None:
        return
    from elliptope.files.write.atomic import writable_target, write_failure

    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("The name must end in .png, .svg or .pdf.")
    with write_failure(path, "Choose another name."):
        target = writable_target(path)
        if (target.exists() and not target.is_file()) or not os.access(target.parent, os.W_OK):
            raise InputError("That is a folder, or lies in one that cannot be written to. Choose another name.")


def seed_or_fresh(seed: int | None) -> int:
    """A fresh seed is short enough for a spreadsheet or JSON to keep every digit."""
    return secrets.randbits(48) if seed is None else seed


def read_numbers(texts: list[str], option: str, *, fractions: bool = False) -> list[float]:
    """Read numbers that are separated by commas or spaces. Where `fractions` are expected, 0,5 is refused."""
    if fractions and (unclear := [text for text in texts if "," in text.strip(",") and "." not in text]):
        raise InputError(
            f"{option} {unclear[0]} could be one number or two. Write a decimal point, as in 0.4, "
            "or put a space between the numbers."
        )
    try:
        return [float(number) for text in texts for number in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{option} takes numbers such as 0.2 0.5, got {' '.join(texts)!r}.") from None


Several = Parameter(consume_multiple=True)
Json = Annotated[bool, Parameter(name="--json", help="Print the summary as JSON, for programs.")]
Plot = Annotated[
    Path | None,
    Parameter(name="--plot", help="Draw the result to this .png, .svg or .pdf file.", validator=_check_picture),
]
Report = Annotated[
    Path | None,
    Parameter(name="--report", help="Write the input, the result and how to repeat the run to this .xlsx workbook."),
]
Seed = Annotated[int | None, Parameter(name="--seed", help="Makes the run repeatable. By default, a fresh one.")]
Workers = Annotated[int | None, Parameter(name="--workers", help="Threads to use. By default, one per core.")]
Decimals = Annotated[int | None, Parameter(help="Round to this many decimals, so that the result is still valid.")]
Top = Annotated[int, Parameter(help="How many entries to list.", validator=validators.Number(gte=0))]
Scheduler = Annotated[
    str | None,
    Parameter(name="--scheduler", help="Run on the Dask cluster at this address, such as tcp://127.0.0.1:8786."),
]
