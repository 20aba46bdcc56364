"""Draws in a Zarr store, which is written chunk by chunk and can be resumed."""

import json
import os
import re
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from elliptope.core.errors import ElliptopeError, InputError
from elliptope.core.jsonable import jsonable
from elliptope.core.types import FloatArray
from elliptope.distributions.engine.blocks import Draws
from elliptope.files.write.atomic import require_space, writable_target, write_failure

FORMAT_VERSION = 1
_ARRAY = "correlation"
_AXES = ("draw", "first", "second")
_CHUNK_BYTES = 2**25
_OUR_ENTRIES = re.compile(r"zarr\.json|(correlation|first|second)(/zarr\.json|/c[./0-9]*)?|.*\.[0-9a-f]+\.partial")
_LITTER = re.compile(r"\.DS_Store|\._.*|\.nfs[0-9A-Fa-f.]+|Thumbs\.db|desktop\.ini")
"""What macOS, NFS and Windows leave in a folder unasked."""


def stored_attributes(path: Path) -> dict[str, Any] | None:
    """Return the attributes of a store of draws, or None if `path` holds anything else, or anything more."""
    try:
        attributes = json.loads((path / "zarr.json").read_bytes())["attributes"]
        ours = attributes["elliptope_format"] == FORMAT_VERSION and all(
            _OUR_ENTRIES.fullmatch(entry.relative_to(path).as_posix()) for entry in _entries(path)
        )
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return dict(attributes) if ours else None


def _entries(folder: Path) -> Iterator[Path]:
    return (entry for entry in folder.rglob("*") if not _LITTER.fullmatch(entry.name))


def working_folder(path: Path) -> Path:
    """Return the store that a run to `path` continues: a replacement under way beside it, or else itself."""
    return _replacement(path) if _replacement(path).exists() else path


def _replacement(path: Path) -> Path:
    return path.resolve().with_name(f"{path.stem}.next.zarr")


@dataclass(frozen=True, eq=False)
class Store:
    """An unfinished store. It can be sent to workers, which each make their own chunks."""

    folder: Path
    draws: Draws
    chunk_size: int

    @property
    def chunk_count(self) -> int:
        return -(-self.draws.count // self.chunk_size)

    def chunk(self, index: int, workers: int | None) -> FloatArray:
        """Return a chunk: read it if it is there, and otherwise draw and write it."""
        start = index * self.chunk_size
        stop = min(start + self.chunk_size, self.draws.count)
        if not (self.folder / _ARRAY).is_dir():
            raise InputError(f"A worker cannot see {self.folder}. Write to a file system that all workers share.")
        array = zarr.open_array(self.folder / _ARRAY, mode="r+").with_config({"write_empty_chunks": True})
        if self._has(index):
            return np.asarray(array[start:stop])
        values = self.draws.part(start, stop, workers)
        array[start:stop] = values
        return values

    def _has(self, index: int) -> bool:
        """A chunk appears by a rename, and its size shows whether a power cut has emptied it since."""
        file = self.folder / _ARRAY / f"c.{index}.0.0"
        return file.is_file() and file.stat().st_size == 8 * self.chunk_size * self.draws.dim**2


@contextmanager
def writing_store(path: Path, draws: Draws, attributes: Mapping[str, Any], *, resume: bool) -> Iterator[Store]:
    """Yield a store to fill, and mark it complete if the block succeeds.

    A finished store at `path` stays whole until its replacement, which is written beside it, is complete.
    """
    wanted = jsonable({**attributes, "elliptope_format": FORMAT_VERSION})
    with write_failure(path, "The chunks written so far are kept: finish the run with --resume."):
        target, folder = writable_target(path), working_folder(path).resolve()
        _, found = _ours_or_vacant(target), _ours_or_vacant(folder)
        if found is not None and resume:
            _require_same_run(folder, found, wanted)
        elif found is not None and not found["complete"]:
            raise InputError(f"{folder} holds an unfinished run. Finish it with --resume, or delete it.")
        else:
            require_space(target, 8 * draws.count * draws.dim**2)
            folder = target if found is None else _replacement(path)
            zarr.create_group(folder, attributes={**wanted, "complete": False}, overwrite=True)
        try:
            yield _prepare(folder, draws, wanted["labels"])
        except ElliptopeError:
            # A run that was refused before its first chunk must not stand in the way of the corrected one.
            if not resume and not any((folder / _ARRAY).glob("c.*")):
                shutil.rmtree(folder)
            raise

        for leftover in folder.rglob("*.partial"):
            leftover.unlink()
        zarr.open_group(folder, mode="r+", use_consolidated=False).attrs["complete"] = True
        # xarray warns about a store without this index, and Zarr warns that it is an extension of the format.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            zarr.consolidate_metadata(folder)
        if folder != target:
            _ours_or_vacant(target)
            # NFS cannot delete a file that a reader has open, so the old store steps aside first.
            old = target.with_name(f".{target.name}.{os.urandom(4).hex()}.old")
            if target.exists():
                target.replace(old)
            folder.replace(target)
            shutil.rmtree(old, ignore_errors=True)


def _ours_or_vacant(path: Path) -> dict[str, Any] | None:
    attributes = stored_attributes(path)
    if attributes is None and path.exists() and not (path.is_dir() and not any(_entries(path))):
        raise InputError(
            f"{path} exists and is not just a store of draws that elliptope wrote, so it is left alone. "
            "Choose another name."
        )
    return attributes


def _require_same_run(folder: Path, found: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    for name, value in wanted.items():
        stored = found.get(name)
        if isinstance(stored, dict) and isinstance(value, dict):
            _require_same_run(folder, stored, value)
        elif stored != value:
            change = f"{name} {stored}, and this run has {value}"
            raise InputError(
                f"Cannot resume {folder}: it has {change if len(change) < 200 else f'another {name}'}. "
                "Repeat the original command, or write to another name."
            )


def _prepare(folder: Path, draws: Draws, labels: list[Any] | None) -> Store:
    """Create what an interruption may have left out. The array of draws comes last."""
    size = max(1, min(draws.chunk_size(_CHUNK_BYTES), draws.count))
    store = Store(folder, draws, size)
    if not (folder / _ARRAY / "zarr.json").exists():
        group = zarr.open_group(folder, mode="r+", use_consolidated=False)
        for axis in _AXES[1:]:
            kind = np.int64 if labels is None else str
            names = group.create_array(axis, shape=(draws.dim,), dtype=kind, dimension_names=[axis], overwrite=True)
            names[:] = np.arange(draws.dim) if labels is None else np.array(list(map(str, labels)), dtype=object)
        group.create_array(
            _ARRAY,
            shape=(draws.count, draws.dim, draws.dim),
            chunks=(size, draws.dim, draws.dim),
            dtype=np.float64,
            fill_value=np.nan,
            compressors=None,  # Random digits do not compress.
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=_AXES,
            overwrite=True,
        )
    return store
