import subprocess
import sys

import pytest

import elliptope as el
from elliptope.cli.main import app

HEAVY = {"numpy", "scipy", "numba", "pandas", "networkx", "matplotlib"}
COMMANDS = [
    [],
    *([name] for name in app if not name.startswith("-")),
    *(["sample", name] for name in app["sample"] if not name.startswith("-")),
]


def loaded_after(code):
    script = f"import sys, elliptope; from elliptope.cli.main import run\n{code}\nprint(*sys.modules, file=sys.stderr)"
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return HEAVY & set(finished.stderr.split())


def test_import_and_help_load_no_numerical_library():
    assert loaded_after(f"for command in {COMMANDS}: assert run([*command, '--help']) == 0") == set()


def test_a_plain_sample_loads_only_what_it_needs():
    assert loaded_after("assert run(['sample', 'lkj', '--dim', '3']) == 0") == {"numpy", "scipy", "numba"}


@pytest.mark.parametrize("name", el.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(el, name).__doc__


def test_a_missing_extra_gives_its_install_command(cli, monkeypatch):
    for module in ("zarr", "dask"):
        monkeypatch.setitem(sys.modules, module, None)
    for module in ("elliptope.files.write.store", "elliptope.distributions.engine.lazy"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    outcome = cli("sample", "lkj", "--dim", 3, "-o", "draws.zarr")
    assert outcome.status == 2
    assert "pip install '.[dask]'" in outcome.err
    with pytest.raises(el.MissingExtraError, match=r"pip install '\.\[dask\]'"):
        el.LKJ(3).to_dask(5)
