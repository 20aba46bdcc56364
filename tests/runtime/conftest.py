import pytest


@pytest.fixture(scope="module")
def client():
    """A worker process on loopback, with two threads for its tasks and two for BLAS."""
    import dask
    from distributed import Client, LocalCluster

    blas = {f"{name}_NUM_THREADS": 2 for name in ("OMP", "MKL", "OPENBLAS")}
    with (
        pytest.MonkeyPatch.context() as patch,
        dask.config.set({"distributed.nanny.pre-spawn-environ": blas}),
    ):
        for name in blas:
            patch.setenv(name, "2")  # Dask writes them into our own environment, and this undoes it.
        with (
            LocalCluster(
                n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client
