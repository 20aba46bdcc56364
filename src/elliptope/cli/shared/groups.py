"""Read the option ``--groups``."""

from collections.abc import Hashable, Iterable

from elliptope.cli.shared.labels import find_label, label_finder
from elliptope.cli.shared.side_files import side_file


def read_side_groups(text: str, labels: Iterable[Hashable] | None) -> dict[Hashable, Hashable] | list[Hashable]:
    """Read the groups in a file, with the variables spelled as in `labels`, if those are known."""
    from elliptope.core.labels import as_labels
    from elliptope.files.read.groups import read_groups

    variables = None if labels is None else list(labels)
    with side_file(text) as (path, reading):
        groups = read_groups(path, variables, reading.choices)
    if variables is None or isinstance(groups, list):
        return groups
    finder = label_finder(variables)
    return dict(zip(as_labels((find_label(finder, name) for name in groups), text), groups.values(), strict=True))
