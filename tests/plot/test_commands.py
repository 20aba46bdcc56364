"""``--plot`` on every command."""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest

from elliptope.cli.sample import run
from elliptope.cli.shared import figures

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    for path in EXAMPLES.glob("*.csv"):
        shutil.copy(path, tmp_path)
    np.savetxt(tmp_path / "data.txt", np.random.default_rng(1).normal(size=(40, 3)))
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)  # So no backend can be chosen.


def texts(path):
    return {text.strip() for text in ElementTree.parse(path).getroot().itertext()}


@pytest.mark.parametrize(
    ("command", "status", "expected"),
    [
        ("sample fixed-average --dim 3 --average 0.3 -n 200 --seed 1", 0, {"200 draws", "always 0.3", "C(1, 2)"}),
        ("sample diagonal-dominance --model chordal --dim 6 --density 0.4 --seed 1", 0, {"1 draw", "Its graph"}),
        ("sample lkj --dim 1 --seed 1", 0, {"First draw"}),
        ("check risks.csv", 1, {"Invalid: the outlined variables conflict", "Commodity"}),
        ("repair risks.csv", 0, {"Changes", "−.032"}),
        ("complete units.csv", 0, {"?", "Longevity"}),
        ("fit data.txt --mean 0 --sd 1", 0, {"highest maximum"}),
        ("simulate solvency2_market.csv -n 1 --seed 1", 0, {"Sample correlation", "?"}),
        ("benchmark --dim 6 --density 0.4 --replicates 2 --seed 1", 0, {"holm", "true positive rate"}),
    ],
)
def test_every_command_draws_and_prints_what_it_would_have(cli, command, status, expected):
    settings = dict(dict.items(mpl.rcParams))
    drawn = cli(*command.split(), "--plot", "figure.svg")
    assert drawn == cli(*command.split())
    assert drawn.status == status
    assert expected <= texts("figure.svg")
    assert dict(dict.items(mpl.rcParams)) == settings


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_name_chooses_the_format(cli, name, start):
    assert cli("sample", "lkj", "--dim", 1, "--plot", name).status == 0
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("name", "cause"), [("a.txt", ".png, .svg"), ("no/a.png", "does not exist"), ("b.png", "folder")]
)
@pytest.mark.parametrize("command", ["sample lkj --dim 3 -o out.csv", "repair risks.csv -o out.csv"])
def test_a_bad_name_is_refused_before_the_work(cli, command, name, cause):
    Path("b.png").mkdir()
    outcome = cli(*command.split(), "--plot", name)
    assert (outcome.status, outcome.out, Path("out.csv").exists()) == (2, "", False)
    assert cause in outcome.err


def test_a_full_disk_keeps_the_old_figure(cli, monkeypatch, tmp_path):
    def fail(self, path, **options):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    Path("a.png").write_text("old")
    monkeypatch.setattr(figures.Figure, "savefig", fail)
    outcome = cli("check", "risks.csv", "--plot", "a.png")
    assert (outcome.status, Path("a.png").read_text()) == (2, "old")
    assert "No space left" in outcome.err
    assert not list(tmp_path.glob(".elliptope*"))


@pytest.mark.parametrize("output", ["draws.npy", "draws.zarr"])
def test_a_long_run_shows_its_first_draws(cli, monkeypatch, output):
    zarr, shown = pytest.importorskip("zarr"), []
    monkeypatch.setattr(run, "_MOST_PLOTTED", 70)
    monkeypatch.setattr(figures, "draws", lambda path, stack, total, *rest: shown.append((stack, total)))
    assert cli("sample", "lkj", "--dim", 4, "-n", 500, "-o", output, "--plot", "a.png").status == 0
    written = np.load(output) if output.endswith("npy") else zarr.open_array(f"{output}/correlation")
    assert np.array_equal(shown[0][0], written[:70])
    assert shown[0][1] == 500


def test_letters_that_no_font_has_get_one_line_of_advice(cli):
    Path("odd.csv").write_text(",a,\U00016fe4b\na,1,0\n\U00016fe4b,0,1\n", encoding="utf-8")
    outcome = cli("check", "odd.csv", "--plot", "a.png")
    assert (outcome.status, outcome.err.count("\n")) == (0, 1)
    assert ".svg" in outcome.err
