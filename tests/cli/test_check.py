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
