"""Find the variables that an option or another file names."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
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


def find_names(text: str, matrix: "Frame", option: str, groups: Sequence[Hashable] = ()) -> tuple[Hashable, Hashable]:
    """Return the two variables or `groups` that are written as ``Equity,Spread``. A name may hold commas too."""
    from elliptope.core.labels import listing

    known = dict.fromkeys([*matrix.columns, *groups])
    finder, noun = label_finder(known), "variable or group" if groups else "variable"
    splits = [(text[:at], text[at + 1 :]) for at, character in enumerate(text) if character == ","]
    named = [[find_label(finder, name) for name in split] for split in splits]
    pairs = [(one, other) for one, other in named if one in known and other in known]
    if len(pairs) != 1:
        unknown = [name for name in named[0] if name not in known] if len(named) == 1 else []
        cause = f"there is no {noun} {listing(unknown)}" if unknown else "it must name two variables, as in A,B"
        choices = [f"The groups are {listing(groups, 20)}."] * bool(groups)
        choices += [f"The variables are {listing(matrix.columns, 20)}.", *numbering_note(matrix)]
        raise InputError(" ".join([f"{option} {text}: {cause}.", *choices]))
    return pairs[0]


def find_pair(text: str, matrix: "Frame", option: str) -> tuple[int, int]:
    """Return the positions of two different variables."""
    labels: list[Hashable] = list(matrix.columns)
    first, second = map(labels.index, find_names(text, matrix, option))
    if first == second:
        raise InputError(f"{option} {text} is on the diagonal, which is always 1. Name two different variables.")
    return first, second
