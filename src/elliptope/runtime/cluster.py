"""Run tasks on a Dask cluster."""

import functools
import hashlib
import itertools
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import elliptope
from elliptope.core.errors import InputError
from elliptope.runtime.extras import needs_extra
from elliptope.runtime.progress import on_terminal

Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_TASKS_PER_THREAD = 4


def run_on_cluster(address: str, task: Callable[[int], Result], count: int) -> Iterator[tuple[int, Result]]:
    """Yield ``(index, task(index))`` for each index below `count`, as they finish.

    The task travels to the cluster once. Only a few calls per thread are queued at a time, so the
    scheduler's load does not grow with `count`. A call whose worker dies runs again on another.
    """
    with needs_extra("dask", "A scheduler"):
        import cloudpickle
        import distributed

    payload, release = cloudpickle.dumps(task), this_release()

    def call(payload: bytes, index: int) -> tuple[int, object]:
        # A nested function travels as code, so it also runs on a worker whose elliptope differs or is missing.
        from elliptope.runtime import cluster

        cluster.require_release(release)
        return index, cluster._unpacked(payload)(index)

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error
    with client:
        # Unlike scattered data, the result of a task survives the loss of its worker.
        shared = client.submit(bytes, payload, pure=False)
        waiting, running = iter(range(count)), distributed.as_completed(loop=client.loop)

        def threads() -> int:
            try:
                return int(sum(client.nthreads().values()))
            except OSError as error:
                raise InputError(
                    f"The Dask scheduler at {address} stopped answering: {error}. Restart it and run again, "
                    "with --resume for a .zarr store."
                ) from error

        def top_up() -> None:
            wanted = _TASKS_PER_THREAD * max(threads(), 1) - running.count()
            for index in itertools.islice(waiting, max(wanted, 0)):
                running.add(client.submit(call, shared, index, pure=False))

        try:
            if on_terminal() and not threads():
                print(f"elliptope: waiting for a worker. Start one with `dask worker {address}`.", file=sys.stderr)
            top_up()
            for finished in running.batches():
                top_up()
                yield from (future.result() for future in finished)
        except (distributed.KilledWorker, distributed.client.FutureCancelledError, ImportError) as error:
            raise InputError(
                f"The cluster at {address} failed: {str(error).rstrip('.')}. Check its logs, and that its workers "
                "have this version of elliptope."
            ) from error


@functools.lru_cache(maxsize=1)
def _unpacked(payload: bytes) -> Any:
    return pickle.loads(payload)


def this_release() -> str:
    """Name this elliptope by its version and its source, since a checkout can differ from its release."""
    return f"{elliptope.__version__} (source {_source_digest()})"


@functools.cache
def _source_digest() -> str:
    sources = sorted(file.read_bytes().replace(b"\r\n", b"\n") for file in Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:8]


def require_release(sender: str) -> None:
    """On a worker, refuse work from another elliptope, whose seeds may stand for other draws."""
    if sender != this_release():
        raise InputError(
            f"A worker has elliptope {this_release()}, but the work comes from {sender}, whose results may differ. "
            "Install the same one on every machine, and restart the workers."
        )
