from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import elliptope as el

EXAMPLES = Path(__file__).parents[2] / "examples"
FORMATS = Path(__file__).parents[1] / "files" / "formats"
RISKS = EXAMPLES / "risks.csv"
TARGET = el.read_matrix(RISKS)


def save(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


@pytest.fixture
def repaired(cli):
    def call(*arguments, file=RISKS):
        outcome = cli("repair", file, "-o", "out.csv", *arguments)
        assert outcome.status == 0, outcome.err
        assert cli("check", "out.csv").status == 0
        return el.read_matrix("out.csv")

    return call


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("asymmetric", ["not symmetric", "E3", "'Rates 10y'"]),
        ("covariance", ["'Equity'", "--from covariance"]),
        ("duplicate_label", ["'Equity' is repeated"]),
        ("missing_row", ["'FX'", "has no row"]),
        ("row_label_not_in_header", ["'Property'", "has no column"]),
        ("spreadsheet_error", ["E3", "#REF!"]),
    ],
)
def test_refused_files(cli, name, words):
    outcome = cli("repair", FORMATS / "refuse" / f"{name}.csv", "-o", save("out.csv", "old"))
    assert outcome.status == 2
    assert all(word in outcome.err for word in words)
    assert Path("out.csv").read_text() == "old"


def test_repair_lists_the_largest_changes(cli):
    facts = cli("repair", RISKS, "-o", "out.xlsx", "--top", 3, "--json").json
    after = el.read_matrix("out.xlsx")
    pd.testing.assert_frame_equal(after, el.nearest(TARGET).matrix, check_exact=True)
    assert facts["distance"] == pytest.approx(np.linalg.norm(after - TARGET))
    largest = np.sort(np.triu(abs(after - TARGET)), axis=None)[:-4:-1]
    assert [abs(row["change"]) for row in facts["changes"]] == pytest.approx(largest)
    assert all(after.loc[row["first"], row["second"]] == row["after"] for row in facts["changes"])


def test_set_known_and_fixed_hold_exactly(repaired):
    fixed = save("fixed.csv", ",fx,Equity,Spread\nfx,1\nEquity,1,1\nSpread,1,0,1\n")
    options = ["--known", EXAMPLES / "risks_trusted.csv", "--fixed", fixed, "--decimals", 2]
    matrix = repaired(*options, "--set", "Equity,Spread=0.9", "--set", "rates, FX=-10%")
    assert matrix.loc["Equity", ["Property", "Spread", "FX"]].tolist() == [0.75, 0.9, 0.25]
    assert matrix.loc["FX", ["Spread", "Rates"]].tolist() == [0.25, -0.1]
    assert matrix.equals(matrix.round(2))


def test_set_finds_labels_that_are_numbers_or_hold_commas(repaired):
    assert repaired("--set", "10,1=0.3", file=save("a.csv", ",1,10\n1,1,0\n10,0,1\n")).loc[1, 10] == 0.3
    assert repaired("--set", "a,b,c=d=0.3", file=save("b.csv", ',"a,b",c=d\n"a,b",1,0\nc=d,0,1\n')).iloc[0, 1] == 0.3
    repaired("--set", "0,1=0.3", file=save("c.csv", "1,0\n0,1\n"))
    assert Path("out.csv").read_text() == "1.0,0.3\n0.3,1.0\n"


def constraint_cases():
    labels = TARGET.columns
    trust = pd.Series([9.0, 1, 1, 1, 1, 2], labels)
    bounds = pd.DataFrame([[1, 0.5], [0.5, 1]], labels[:2], labels[:2])
    edges = (TARGET > 0.28).astype(float)
    return [
        (["--lower", "-0.2", "--upper", "70%"], None, {"lower": -0.2, "upper": 0.7}),
        (["--upper", "given.csv"], bounds, {"upper": bounds}),
        (["--confidence", "9,1,1,1,1,2"], None, {"confidence": trust}),
        (["--confidence", "given.csv"], trust[::-1], {"confidence": trust}),
        (["--confidence", "given.csv"], (1 + 4 * edges).iloc[::-1, ::-1], {"confidence": 1 + 4 * edges}),
        (
            ["--graph", "given.csv", "--min-edge-mean", 0.4],
            edges.iloc[::-1, ::-1],
            {"graph": edges, "min_edge_mean": 0.4},
        ),
        (["--average", 0.3, "--min-eigenvalue", 0.05], None, {"average": 0.3, "min_eigenvalue": 0.05}),
        (["--method", "projections", "--tol", 1e-9], None, {}),
    ]


@pytest.mark.parametrize(("options", "table", "arguments"), constraint_cases())
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_every_constraint_reaches_the_solver(repaired, monkeypatch, options, table, arguments, device):
    if device == "cuda":  # An array of another library stands in for one on a GPU.
        strict = pytest.importorskip("array_api_strict")
        monkeypatch.setattr("elliptope.runtime.devices.to_device", lambda array, device: strict.asarray(array))
    if table is not None:
        table.to_csv("given.csv")
    pd.testing.assert_frame_equal(
        repaired(*options, "--device", device), el.nearest(TARGET, **arguments).matrix, atol=1e-6
    )


@pytest.mark.parametrize("source", ["covariance", "kendall", "spearman"])
def test_input_is_converted_first(repaired, source):
    file = FORMATS / ("refuse/covariance.csv" if source == "covariance" else "same/clean.csv")
    expected = el.nearest(getattr(el, f"from_{source}")(el.read_matrix(file))).matrix
    pd.testing.assert_frame_equal(repaired("--from", source, file=file), expected)


def test_a_workbook_can_hold_the_constraints_and_is_never_overwritten(cli, repaired):
    with pd.ExcelWriter("book.xlsx") as book:
        TARGET.to_excel(book, sheet_name="Expert")
        TARGET.iloc[:2, :2].to_excel(book, sheet_name="Trusted")
    assert "sheet 'Expert', range A1:G7; sheet 'Trusted', range A1:C3" in cli("repair", "book.xlsx").err
    assert repaired("--sheet", "Expert", "--known", "book.xlsx#Trusted", file="book.xlsx").iloc[0, 1] == 0.75
    assert cli("repair", "book.xlsx", "--sheet", "Expert", "-o", "book.xlsx").status == 2
    assert cli("repair", RISKS, "--known", "book.xlsx#Trusted", "-o", "book.xlsx").status == 2
    assert openpyxl.load_workbook("book.xlsx").sheetnames == ["Expert", "Trusted"]


PUBLISHED = [f"invalid/{name}" for name in ["bhwi01", "fing97", "high02", "tec03", "tyda99r1", "usgs13"]]
PUBLISHED += [f"solvency2/{name}" for name in ["corr_bscr", "corr_mkt_down", "corr_nl_pr", "flood_countries"]]
PUBLISHED += ["solvency2/flood_UK", "solvency2/windstorm_FR"]


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize("options", [[], ["--decimals", 2], ["--lower", 0]], ids=["plain", "rounded", "bounded"])
def test_published_matrices(cli, repaired, data_dir, name, options):
    file = data_dir / f"{name}.csv"
    assert cli("check", file).status == (0 if "corr_" in name else 1)
    before, after = el.read_matrix(file), repaired(*options, file=file)
    pd.testing.assert_index_equal(after.columns, before.columns, exact=True)
    if "--decimals" in options:
        assert after.equals(after.round(2))
        most = {"solvency2/flood_UK": 12.6, "solvency2/windstorm_FR": 6.6}.get(name, np.inf)
        assert np.linalg.norm(after - before) <= most
    if "--lower" in options:
        assert after.min(axis=None) >= 0


def test_a_published_fixed_pattern(repaired, data_dir):
    file, pattern = data_dir / "invalid" / "usgs13.csv", data_dir / "invalid" / "usgs13_fixed_pattern.csv"
    change = (repaired("--fixed", pattern, "--decimals", 2, file=file) - el.read_matrix(file)).to_numpy()
    assert not change[el.read_matrix(pattern) == 1].any()
    assert np.linalg.norm(change) <= 0.14


def test_a_graph_is_matched_by_label_or_by_position_but_never_by_chance(cli):
    Path("numbered.csv").write_text(",1,2,0\n1,1,0.5,0.5\n2,0.5,1,0.5\n0,0.5,0.5,1\n")
    Path("bare.csv").write_text("1,0.5,0.5\n0.5,1,0.5\n0.5,0.5,1\n")
    for graph, cleared in [("0,1,0\n1,0,1\n0,1,0\n", {1, 0}), ("0,1\n1,2\n", {2, 0})]:
        Path("graph.csv").write_text(graph)
        change = cli("repair", "numbered.csv", "--graph", "graph.csv", "--json").json["changes"][0]
        assert {change["first"], change["second"]} == cleared
    Path("graph.csv").write_text("B,C\nA,B\n")
    assert "the matrix has no labels" in cli("repair", "bare.csv", "--graph", "graph.csv").err


def test_the_summary_gives_the_plain_distance_and_the_condition_number(cli):
    arguments = [
        "repair",
        FORMATS / "field" / "weights_matrix.csv",
        "--confidence",
        FORMATS / "field" / "weights_confidence.csv",
    ]
    facts, text = cli(*arguments, "-o", "out.csv", "--json").json, cli(*arguments).out
    assert facts["plain_distance"] == pytest.approx(0.931, abs=5e-4)
    assert facts["distance"] < 1e-6
    assert facts["condition"] == pytest.approx(np.linalg.cond(el.read_matrix("out.csv")), rel=1e-4)
    assert all(words in text for words in ("0.931", "weighted distance", "condition number"))
    assert "--min-eigenvalue 0.01" in cli("repair", RISKS).out
    assert cli("repair", RISKS, "--min-eigenvalue", 0.01, "--json").json["condition"] < 600
    assert "--min-eigenvalue" not in cli("repair", RISKS, "--min-eigenvalue", 0.01).out
