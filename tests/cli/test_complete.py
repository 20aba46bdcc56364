from pathlib import Path

import pytest

import elliptope as el

EXAMPLES = Path(__file__).parents[2] / "examples"
UNITS = EXAMPLES / "units.csv"


def save(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def test_complete_shows_ranges(cli):
    save("m.csv", ",a,b,c\na,1,0.25,0.8\nb,0.25,1,\nc,0.8,,1\n")
    facts = cli("complete", "m.csv", "-o", "out.csv", "--ranges", "--weights", "c=1,b=1,a=0", "--json").json
    expected = {"first": "b", "second": "c", "value": 0.2, "low": -0.380948, "high": 0.780948}
    assert facts["filled"] == [pytest.approx(expected, abs=1e-6)]
    assert facts["variance"] == pytest.approx({"low": 1.238105, "completion": 2.4, "high": 3.561895}, abs=1e-5)
    assert el.read_matrix("out.csv").loc["c", "b"] == pytest.approx(0.2)
    assert "-0.380948  0.780948" in cli("complete", "m.csv", "--entry", "c,b").out


def test_complete_rounds_to_a_valid_matrix(cli):
    assert cli("complete", UNITS, "-o", "out.csv", "--decimals", 2).status == 0
    matrix, known = el.read_matrix("out.csv"), el.read_matrix(UNITS)
    assert matrix.equals(matrix.round(2))
    assert matrix.where(known.notna()).equals(known)
    assert cli("check", "out.csv").status == 0


def test_complete_says_when_nothing_links_two_sets(cli):
    save("m.csv", "x,y,r\na,b,0.5\nc,d,0.3\nd,e,0.2\n")
    assert cli("complete", "m.csv", "--json").json["unlinked"] == [["a", "b"], ["c", "d", "e"]]
    assert "filled with 0:\n'a', 'b'\n'c', 'd', 'e'\n" in cli("complete", "m.csv").out
    assert cli("complete", UNITS, "--json").json["unlinked"] == []
