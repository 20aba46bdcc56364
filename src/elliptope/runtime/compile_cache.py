"""Keep compiled kernels on disk, in the folders that Numba chooses.

Numba's own cache watches only the kernel's file, so it would keep a helper's old code after an upgrade.
It also numbers its files through an index, which processes can race for. Here a file is named by the
signature and the processor, and starts with a checksum of its content and of all the source behind it.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps

_PACKAGES = Path(__file__).parents[2]
# An import inside a function cannot reach a kernel. The names are taken too, since they may be modules.
_IMPORT = re.compile(r"\n(?:from|import) (elliptope[\w.]*)(?: import (\([^)]*|.*))?")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@functools.cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """Return the digest of one of our modules, and the modules that it imports."""
    path = _PACKAGES.joinpath(*module.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
    imports = _IMPORT.findall("\n" + source.decode())
    named = (
        each
        for parent, names in imports
        for each in (parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names)))
    )
    return hashlib.sha256(source).digest(), [each for each in named if each in sys.modules]


def reachable_modules(module: str) -> set[str]:
    """Return a loaded module of ours, and all that it imports, directly or not."""
    found, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _read(name)[1]
    return found


@functools.cache
def _source_digest(module: str) -> bytes:
    return b"".join(_read(name)[0] for name in sorted(reachable_modules(module)))


class KernelCache(NullCache):
    """One kernel's files. One that is stale, damaged, unreadable or unwritable is a miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._impl = CompileResultCacheImpl(function)
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        # This is read at import, since the files may be upgraded before the kernel is first called.
        self._source = _source_digest(function.__module__) + numba.__version__.encode()

    @property
    def cache_path(self) -> str:
        return str(self._impl.locator.get_cache_path())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            stored = self._file(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return (
            self._impl.rebuild(target_context, pickle.loads(content)) if checksum == self._checksum(content) else None
        )

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not self._impl.check_cachable(cres):
            return
        file, content = self._file(sig, cres.codegen), dumps(self._impl.reduce(cres))
        unfinished = file.with_suffix(f".{os.urandom(8).hex()}.partial")
        with contextlib.suppress(OSError):
            try:
                unfinished.write_bytes(self._checksum(content) + content)
                unfinished.replace(file)
            finally:
                unfinished.unlink(missing_ok=True)

    def _file(self, signature: Any, codegen: Any) -> Path:
        variant = repr((signature, codegen.magic_tuple(), sys.implementation.cache_tag))
        return Path(self.cache_path, f"{self._name}-{hashlib.sha256(variant.encode()).hexdigest()[:16]}.nbc")

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._source + content).digest()
