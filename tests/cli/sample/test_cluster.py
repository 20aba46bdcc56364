import errno
import os
import pickle
import socket
import threading
import time
from pathlib import Path

import dask
import numpy as np
import pytest
import xarray

import elliptope as el
from elliptope.files.write.store import Store

LAW = el.FixedAverage(40, 0.3)
COMMAND = ("sample", "fixed-average", "--dim", 40, "--average", 0.3, "-n", 6000)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def interrupted(cli, monkeypatch, *arguments):
    chunk = Store.chunk

    def stop_at_the_third(store, index, workers):
        if index == 2:
            raise KeyboardInterrupt
        return chunk(store, index, workers)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "chunk", stop_at_the_third)
        assert cli(*arguments).status == 130


@pytest.mark.parametrize("scheduler", ["synchronous", "threads"])
@pytest.mark.parametrize("n", [0, 1, 3000])
def test_a_dask_array_has_the_local_draws(scheduler, n):
    array = LAW.to_dask(n, rng=1)
    assert np.array_equal(array.compute(scheduler=scheduler), LAW.sample(n, rng=1))


def test_an_unseeded_array_is_fixed_once_it_is_made():
    array = LAW.to_dask(5)
    assert np.array_equal(array.compute(), array.compute())
    assert not np.array_equal(*dask.compute(array, LAW.to_dask(5)))


def test_the_graph_of_a_billion_draws_is_small():
    array = el.LKJ(30).to_dask(10**9, rng=1)
    assert array.shape == (10**9, 30, 30)
    assert len(array.dask.layers) == 1
    assert len(pickle.dumps(array.dask)) < 10**6


def test_worker_processes_give_the_local_draws(client):
    assert np.array_equal(client.compute(LAW.to_dask(6000, rng=2)).result(), LAW.sample(6000, rng=2))


def test_losing_a_worker_changes_nothing(client, tmp_path):
    def end_one_worker(block, block_id=None):
        if block_id[0] == 2 and not (tmp_path / "ended").exists():
            (tmp_path / "ended").touch()
            os._exit(1)
        return block

    array = LAW.to_dask(6000, rng=3).map_blocks(end_one_worker, dtype=float, meta=np.empty((0, 0, 0)))
    assert np.array_equal(client.compute(array).result(), LAW.sample(6000, rng=3))
    assert (tmp_path / "ended").exists()


def test_workers_write_the_same_store_even_if_one_is_lost(cli, client):
    client.wait_for_workers(2)
    pid = next(iter(client.run(os.getpid).values()))
    command = (*COMMAND[:-1], 20_000, "--seed", 4, "--json", "-o")

    def end_one_worker():
        deadline = time.monotonic() + 60
        while not list(Path("cluster.zarr/correlation").glob("c.*.0.0")) and time.monotonic() < deadline:
            time.sleep(0.005)
        os.kill(pid, 9)

    saboteur = threading.Thread(target=end_one_worker)
    saboteur.start()
    remote = cli(*command, "cluster.zarr", "--scheduler", client.scheduler.address).json
    saboteur.join()
    local = cli(*command, "local.zarr").json
    assert contents("cluster.zarr") == contents("local.zarr")
    assert remote["spread"] == pytest.approx(local["spread"])


def test_xarray_reads_the_draws_and_how_they_were_made(cli):
    Path("like.csv").write_text(",a,Crédit\na,1,0.5\nCrédit,0.5,1\n", encoding="utf-8")
    cli("sample", "lkj", "--like", "like.csv", "--eta", 2, "-n", 7, "--seed", 5, "-o", "draws.zarr")
    data = xarray.open_zarr("draws.zarr")
    assert np.array_equal(data["correlation"].sel(first="a", second="Crédit"), el.LKJ(2, 2).sample(7, rng=5)[:, 0, 1])
    expected = {"law": "LKJ", "labels": ["a", "Crédit"], "parameters": {"dim": 2, "eta": 2}, "seed": 5}
    assert data.attrs | expected | {"version": el.__version__, "complete": True} == data.attrs


def test_an_interrupted_run_says_so_and_resumes_to_the_same_bytes(cli, monkeypatch):
    interrupted(cli, monkeypatch, *COMMAND, "-o", "draws.zarr")
    partial = xarray.open_zarr("draws.zarr", consolidated=False)
    assert partial.attrs["complete"] is False
    assert np.isnan(partial["correlation"][-1]).all()
    Path("draws.zarr/correlation/c.1.0.0").write_bytes(b"")
    Path("draws.zarr/correlation/c.2.0.1234.partial").write_bytes(b"half")

    assert "--resume" in cli(*COMMAND, "-o", "draws.zarr").err
    assert "it has n 6000" in cli(*COMMAND[:-1], 7000, "-o", "draws.zarr", "--resume").err
    facts = cli(*COMMAND, "-o", "draws.zarr", "--resume", "--json").json
    cli(*COMMAND, "--seed", facts["seed"], "-o", "whole.zarr")
    assert contents("draws.zarr") == contents("whole.zarr")
    assert np.array_equal(xarray.open_zarr("draws.zarr")["correlation"], LAW.sample(6000, rng=facts["seed"]))


def test_a_run_does_not_resume_around_another_target(cli):
    command = ("sample", "graph-projection", "--model", "chordal", "--dim", 2, "--density", 1, "--df", 9)
    command += ("--target", "target.csv", "-o", "draws.zarr", "--resume")
    Path("target.csv").write_text("1,0.5\n0.5,1\n")
    assert (cli(*command).status, cli(*command).status) == (0, 0)
    Path("target.csv").write_text("1,-0.5\n-0.5,1\n")
    assert "it has center" in cli(*command).err


def test_a_scheduler_that_does_not_answer_leaves_no_store_behind(cli, monkeypatch):
    monkeypatch.setattr("elliptope.runtime.cluster._CONNECT_SECONDS", 0.1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        outcome = cli(*COMMAND, "-o", "draws.zarr", "--scheduler", f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert (outcome.status, list(Path().iterdir())) == (2, [])
    assert "Cannot reach" in outcome.err


def test_a_finished_store_stays_until_its_replacement_is_whole(cli, monkeypatch):
    cli("sample", "lkj", "--dim", 3, "-o", "draws.zarr")
    before = contents("draws.zarr")
    interrupted(cli, monkeypatch, *COMMAND, "-o", "draws.zarr")
    assert contents("draws.zarr") == before
    assert cli(*COMMAND, "-o", "draws.zarr", "--resume").status == 0
    assert xarray.open_zarr("draws.zarr").attrs["law"] == "FixedAverage"
    assert [path.name for path in Path().iterdir()] == ["draws.zarr"]


@pytest.mark.parametrize("resume", [(), ("--resume",)])
@pytest.mark.parametrize("place", ["", "notes.txt", "correlation/notes.txt"])
def test_a_folder_that_is_not_wholly_ours_is_left_alone(cli, place, resume):
    if place:
        cli("sample", "lkj", "--dim", 3, "-o", "draws.zarr")
        Path("draws.zarr", place).write_text("mine")
    else:
        xarray.Dataset({"correlation": ("x", [1.0])}).to_zarr("draws.zarr", consolidated=False)
    before = contents("draws.zarr")
    outcome = cli("sample", "lkj", "--dim", 3, "-o", "draws.zarr", *resume)
    assert (outcome.status, contents("draws.zarr")) == (2, before)
    assert "left alone" in outcome.err


@pytest.mark.parametrize(
    "litter", [".DS_Store", "correlation/.nfs00000000012a3b4c00000001", "._zarr.json", "first/Thumbs.db"]
)
def test_what_the_system_leaves_in_a_store_does_not_block_it(cli, monkeypatch, litter):
    interrupted(cli, monkeypatch, *COMMAND, "--seed", 1, "-o", "draws.zarr")
    Path("draws.zarr", litter).write_bytes(b"\0")
    assert cli(*COMMAND, "-o", "draws.zarr", "--resume").status == 0
    assert np.array_equal(xarray.open_zarr("draws.zarr")["correlation"], LAW.sample(6000, rng=1))
    assert cli("sample", "lkj", "--dim", 3, "-o", "draws.zarr").status == 0
    assert [path.name for path in Path().iterdir()] == ["draws.zarr"]


def test_a_file_that_nfs_holds_open_does_not_block_a_replacement(cli, monkeypatch):
    cli("sample", "lkj", "--dim", 3, "-o", "draws.zarr")
    Path("draws.zarr/correlation/.nfs0001").touch()
    unlink = os.unlink

    def unless_busy(path, **options):
        if ".nfs" in str(path):
            raise OSError(errno.EBUSY, "Device or resource busy")
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", unless_busy)
    assert cli("sample", "lkj", "--dim", 4, "-o", "draws.zarr").status == 0
    assert xarray.open_zarr("draws.zarr").attrs["dim"] == 4


@pytest.fixture
def other_version(client):
    def claim(version):
        import elliptope

        elliptope.__version__ = version

    client.wait_for_workers(2)
    client.run(claim, "0.0.9")
    yield client
    client.run(claim, el.__version__)


def test_a_worker_with_another_version_is_refused(cli, other_version):
    outcome = cli(*COMMAND, "-o", "draws.zarr", "--scheduler", other_version.scheduler.address)
    assert (outcome.status, list(Path().iterdir())) == (2, [])
    assert "elliptope 0.0.9" in outcome.err
    with pytest.raises(el.InputError, match=r"elliptope 0\.0\.9"):
        other_version.compute(LAW.to_dask(5)).result()
    with pytest.raises(el.InputError, match=r"elliptope 0\.0\.9"):
        el.recovery.benchmark(dim=5, replicates=1, scheduler=other_version.scheduler.address)
