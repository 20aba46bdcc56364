"""What check, repair and complete share: the matrix they read, the entries they name and the file they write."""

import os
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import elliptope as el
from elliptope.core.errors import InputError

if TYPE_CHECKING:
    from elliptope.core.types import FloatArray, Frame, Labels

Source = Annotated[
    Literal["covariance", "kendall", "spearman"] | None,
    Parameter(name="--from", help="The file holds these, so convert them to correlations first."),
]
Output = Annotated[
    Path | None,
    Parameter(name=["--output", "-o"], help="Write the matrix to this .csv, .tsv, .xlsx or .npy file."),
]
Decimals = Annotated[int | None, Parameter(help="Round to this many decimals, so that the result is still valid.")]
Top = Annotated[int, Parameter(help="How many entries to list.")]


def read_correlations(
    file: Path, sheet: str | None, cell_range: str | None, source: str | None, *, gaps: bool = False
) -> "Frame":
    """Read a matrix of correlations, or of what `source` names."""
    from elliptope.files.read.matrices import as_frame, load_matrix

    values, labels = load_matrix(file, sheet, cell_range)
    if source is not None:
        values = getattr(el, f"from_{source}")(as_frame(values, labels)).to_numpy()
    _require_correlations(values, labels, file, gaps)
    return as_frame(values, labels)


def load_correlations(
    file: Path, sheet: str | None, cell_range: str | None, output: Path | None, *, gaps: bool = False
) -> "tuple[FloatArray, Labels | None]":
    """Read a matrix of correlations to draw from. This loads no pandas."""
    from elliptope.files.read.matrices import load_matrix

    protect_input(output, file)
    values, labels = load_matrix(file, sheet, cell_range)
    _require_correlations(values, labels, file, gaps)
    return values, labels


def _require_correlations(values: "FloatArray", labels: "Labels | None", file: Path, gaps: bool) -> None:
    """Refuse another diagonal than 1, and gaps, in the command line's own terms."""
    import numpy as np

    from elliptope.core.matrices import ROUNDING, first_entry

    faults = np.abs(values.diagonal() - 1) > ROUNDING
    if faults.any():
        index, entry = first_entry(np.diag(faults), labels)
        raise InputError(
            f"{file}: the diagonal must be 1, but {entry} is {values[index]:.10g}. If this is a covariance matrix, or "
            "percentages without their % signs, convert it with --from covariance in check, repair or complete "
            "(from_covariance in Python)."
        )
    if not gaps and np.isnan(values).any():
        raise InputError(
            f"{file} has no value at {first_entry(np.isnan(values), labels)[1]}. "
            "Write one there, or fill the gaps with: elliptope complete"
        )


def is_labelled(matrix: "Frame") -> bool:
    import pandas as pd

    return not isinstance(matrix.columns, pd.RangeIndex)


def matrix_like(model: "Frame", values: Any) -> "Frame":
    import numpy as np
    import pandas as pd

    return pd.DataFrame(np.asarray(values), index=model.index, columns=model.columns, copy=False)


def numbering_note(matrix: "Frame") -> list[str]:
    return [] if is_labelled(matrix) else ["The file has no labels, so the variables are numbered from 0."]


def label_finder(labels: Iterable[Hashable]) -> dict[str, Hashable]:
    """Map the ways to write each label, exactly or in another case, to the label."""
    from collections import Counter

    from elliptope.files.cells import label_key, label_text

    exact: dict[str, Hashable] = {label_text(label): label for label in labels}
    counts = Counter(map(label_key, exact))
    return {label_key(text): label for text, label in exact.items() if counts[label_key(text)] == 1} | exact


def find_label(finder: dict[str, Hashable], name: Hashable) -> Hashable:
    """Return the label that `name` stands for, or else `name` itself."""
    from elliptope.files.cells import label_key, label_text

    text = label_text(name).strip()
    return finder.get(text, finder.get(label_key(text), name))


def find_pair(text: str, matrix: "Frame", option: str) -> tuple[int, int]:
    """Return the positions of two variables written as ``Equity,Spread``. A label may hold commas too."""
    from elliptope.core.labels import listing

    finder, position = label_finder(matrix.columns), {label: index for index, label in enumerate(matrix.columns)}
    splits = [(text[:at], text[at + 1 :]) for at, character in enumerate(text) if character == ","]
    named = [[find_label(finder, name) for name in split] for split in splits]
    pairs = [(position[one], position[other]) for one, other in named if one in position and other in position]
    if len(pairs) != 1:
        unknown = [name for name in named[0] if name not in position] if len(named) == 1 else []
        cause = f"there is no variable {listing(unknown)}" if unknown else "it must name two variables, as in A,B"
        raise InputError(
            " ".join([f"{option} {text}: {cause}. The variables are {listing(position, 20)}.", *numbering_note(matrix)])
        )
    if pairs[0][0] == pairs[0][1]:
        raise InputError(f"{option} {text} is on the diagonal, which is always 1. Name two different variables.")
    return pairs[0]


def read_weights(text: str, labels: Iterable[Hashable], output: Path | None) -> Any:
    """Read one number per variable, with any labels spelled as in `labels`."""
    from elliptope.core.labels import is_series
    from elliptope.files.read.vectors import read_vector

    protect_input(output, Path(text))
    weights, finder = read_vector(text), label_finder(labels)
    return weights.rename(lambda label: find_label(finder, label)) if is_series(weights) else weights


def check_output(output: Path | None, file: Path, top: int) -> None:
    """Refuse, before any work is done, what could not be written or listed at the end."""
    from elliptope.core.checks import as_count
    from elliptope.files.write.atomic import writable_target
    from elliptope.files.write.matrices import MATRIX_SUFFIXES
    from elliptope.files.write.tables import require_suffix

    as_count(top, "--top")
    if output is not None:
        require_suffix(output, MATRIX_SUFFIXES)
        writable_target(output)
        if output.suffix.lower() == ".xlsx":  # Any other file holds just the matrix, which may be mended in place.
            protect_input(output, file)


def protect_input(output: Path | None, file: Path) -> None:
    """Refuse to write over a file that is being read."""
    if output is None:
        return
    with suppress(OSError):  # Two files cannot be the same unless both exist.
        if os.path.samefile(*map(os.path.expanduser, (output, file))):  # noqa: PTH121  Path raises on an unknown ~name.
            raise InputError(f"Writing to {output} would erase a file that is being read. Use another name.")


def write_output(matrix: "Frame", output: Path | None) -> str:
    """Write the result, and return a line that says so."""
    if output is None:
        return "Nothing was written. Add -o FILE to save the matrix."
    el.write_matrix(matrix, output)
    dropped = is_labelled(matrix) and output.suffix.lower() in (".npy", ".npz")
    return f"Wrote {output}" + (", a format that holds no labels." if dropped else ".")
