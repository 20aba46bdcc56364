from pathlib import Path

import numpy as np
import pytest

import elliptope as el

EXAMPLES = Path(__file__).parents[2] / "examples"
RISKS = EXAMPLES / "risks.csv"
TARGET = el.read_matrix(RISKS)


def save(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


@pytest.mark.parametrize(
    ("entry", "status", "verdict"),
    [(0.5, 0, "Valid."), (1, 0, "singular"), (1 - 1e-10, 0, "ill-conditioned"), (1.2, 1, "Invalid")],
)
def test_check_gives_a_verdict(cli, entry, status, verdict):
    outcome = cli("check", save("m.csv", f"1,{entry}\n{entry},1\n"))
    assert outcome.status == status
    assert verdict in outcome.out.splitlines()[0]


def test_check_names_the_conflict(cli):
    conflict = cli("check", RISKS, "--json").json["conflict"]
    assert np.linalg.eigvalsh(TARGET.loc[conflict, conflict])[0] < 0
    assert all(label in cli("check", RISKS).out for label in conflict)


FIELD = Path(__file__).parents[1] / "files" / "formats" / "field"


@pytest.mark.parametrize(("name", "dim"), [("constant_variable.csv", 2), ("header_padded_nan_first.txt", 3)])
def test_a_variable_without_values_can_be_dropped(cli, name, dim):
    message = cli("check", FIELD / name).err
    assert "'K' has no values at all" in message
    assert "--drop K." in message
    facts = cli("check", FIELD / name, "--drop", "K", "--json").json
    assert (facts["valid"], facts["dim"]) == (True, dim)
    assert el.read_matrix(FIELD / name, drop="K").loc["A", "B"] == 0.42


def test_a_zeroed_diagonal_can_be_ignored(cli):
    message = cli("check", FIELD / "zero_diagonal.txt").err
    assert "the diagonal is zeroed" in message
    assert "--ignore-diagonal" in message
    assert cli("repair", FIELD / "zero_diagonal.txt", "--ignore-diagonal", "-o", "out.csv").status == 0
    assert el.read_matrix("out.csv").to_numpy().tolist() == [[1, 0.42, -0.15], [0.42, 1, 0.31], [-0.15, 0.31, 1]]


def test_check_names_the_variables_behind_singular(cli):
    assert cli("check", FIELD / "singular.csv", "--json").json["dependent"] == ["A", "C", "D"]
    assert (
        "The rank is 3. These are combinations of each other: 'A', 'C', 'D'."
        in cli("check", FIELD / "singular.csv").out
    )
    assert cli("check", FIELD / "singular.csv", "--drop", "D").out.startswith("Valid.")
