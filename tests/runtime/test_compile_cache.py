"""The cache of compiled kernels, on a copy of the package with a kernel of its own."""

import importlib
import os
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.extending import is_jitted

import elliptope

HELPER = """
from elliptope.runtime.jit import helper
from elliptope.probe_constant import STEP

@helper
def step(x):
    return x + STEP
"""
KERNEL = """
from elliptope.probe_helper import (
    step,
)
from elliptope.runtime.jit import kernel

@kernel
def probe(x):
    return step(x)
"""


class Installed:
    def __init__(self, folder):
        self.package, self.cache = folder / "elliptope", folder / "cache"
        shutil.copytree(Path(elliptope.__file__).parent, self.package, ignore=shutil.ignore_patterns("__pycache__"))
        self.write(probe=KERNEL, probe_helper=HELPER, probe_constant="STEP = 1")

    def write(self, **modules):
        for name, text in modules.items():
            (self.package / f"{name}.py").write_text(text)

    def run(self, first="", **environment):
        """Return the kernel's result for 1, and whether it came from the cache."""
        script = f"{first}\nfrom elliptope.probe import probe; print(probe(1), len(probe.stats.cache_hits))"
        environment |= {"PYTHONPATH": str(self.package.parent), "NUMBA_CACHE_DIR": str(self.cache)}
        command = [sys.executable, "-B", "-c", script]
        finished = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        assert (finished.returncode, finished.stderr) == (0, "")
        return tuple(map(int, finished.stdout.split()))

    def files(self):
        return [path for path in self.cache.rglob("*") if path.is_file()]


@pytest.fixture
def installed(tmp_path):
    return Installed(tmp_path)


def test_a_kernel_is_compiled_again_just_when_its_code_changes(installed):
    assert installed.run() == (2, False)
    installed.write(unrelated="STEP = 5")
    assert installed.run() == (2, True)
    installed.write(probe_helper=HELPER.replace("+", "-"))
    assert installed.run() == (0, False)
    installed.write(probe_constant="STEP = 3")
    assert installed.run() == (-2, False)
    assert len(installed.files()) == 1


def test_an_upgrade_under_a_running_program_does_not_keep_its_old_code(installed):
    upgrade = f"import elliptope.probe, pathlib; pathlib.Path(r'{installed.package}/probe_constant.py')"
    assert installed.run(upgrade + ".write_text('STEP = 3')") == (2, False)
    assert installed.run() == (4, False)


def test_a_damaged_file_is_a_miss(installed):
    installed.run()
    for damage in (lambda data: data[: len(data) // 2], lambda data: data[:-900] + bytes(100) + data[-800:]):
        for path in installed.files():
            path.write_bytes(damage(path.read_bytes()))
        assert installed.run() == (2, False)
    assert installed.run() == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs file size limits")
def test_a_cache_that_cannot_be_written_is_a_miss(installed):
    assert installed.run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))") == (2, False)
    assert installed.files() == []


def test_unlike_processors_share_no_file(installed):
    installed.run()
    ours = {path: path.read_bytes() for path in installed.files()}
    assert installed.run(NUMBA_CPU_NAME="generic") == (2, False)
    assert {path: path.read_bytes() for path in ours} == ours
    assert installed.run() == (2, True)


def test_all_that_a_kernel_calls_is_in_its_key():
    from elliptope.runtime.compile_cache import reachable_modules

    def callees(function):
        used = (function.__globals__.get(name) for name in function.__code__.co_names)
        direct = {each.py_func for each in used if is_jitted(each)} - {function}
        return direct.union(*map(callees, direct))

    calls = 0
    for module in pkgutil.walk_packages(elliptope.__path__, "elliptope."):
        if "runtime.jit" in Path(importlib.util.find_spec(module.name).origin).read_text(encoding="utf-8"):
            for function in (
                each.py_func for each in vars(importlib.import_module(module.name)).values() if is_jitted(each)
            ):
                used = {callee.__module__ for callee in callees(function)} - {function.__module__}
                assert used <= reachable_modules(function.__module__)
                calls += len(used)
    assert calls > 10
