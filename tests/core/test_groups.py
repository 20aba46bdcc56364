import numpy as np
import pandas as pd
import pytest

import elliptope as el
from elliptope.core.groups import as_groups

LABELS = ("a", "b", "c")


@pytest.mark.parametrize(
    "groups",
    [
        ["y", "x", "y"],
        np.array(["y", "x", "y"]),
        {"b": "x", "c": "y", "a": "y"},
        pd.Series({"b": "x", "c": "y", "a": "y"}, dtype="category"),
        {"x": ["b"], "y": ["c", "a"]},
    ],
)
def test_every_form_gives_the_groups_in_order_of_first_appearance(groups):
    found = as_groups(groups, 3, LABELS)
    assert found.names == ("y", "x")
    assert found.index.tolist() == [0, 1, 0]
    assert [members.tolist() for members in found.members] == [[0, 2], [1]]
    assert found.position("x") == 1


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"a": 1, "b": 1}, "no group to 'c'"),
        (["x", None, np.nan], "no group to 'b', 'c'"),
        (pd.Series(["x", pd.NA, "x"], LABELS, dtype="string"), "no group to 'b'"),
        ({"a": 1, "b": 1, "d": 2}, "'d', not among the variables"),
        ({"x": ["a", "b"], "y": ["b", "c"]}, "repeats the label 'b'"),
        (["x", "y"], "each of 3 variables"),
        ("xyx", "must be a list"),
        ([[0], [1], [2]], "one name or number"),
    ],
)
def test_bad_groups_are_refused_by_name(groups, message):
    with pytest.raises(el.InputError, match=message):
        as_groups(groups, 3, LABELS)


def test_an_unknown_group_lists_the_known_ones():
    with pytest.raises(el.InputError, match=r"no group 'z'\. The groups are 'x', 'y'"):
        as_groups(["x", "y"], 2, None).position("z")
