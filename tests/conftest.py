import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from elliptope.cli.main import run

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which is not part of the project."""
    folder = os.environ.get("ELLIPTOPE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("ELLIPTOPE_DATA does not name a folder of public data sets")
    return Path(folder).resolve()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, inside `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return call
