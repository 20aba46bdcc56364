"""Find the variables that an option or another file names."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from elliptope.core.errors import InputError

if TYPE_CHECKING:
    from elliptope.core.types import Frame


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
