"""What every distribution offers. A law supplies only the method that fills one block of draws."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from elliptope.core.checks import as_count
from elliptope.core.errors import InputError
from elliptope.core.labels import Matrix, listing, split_dim
from elliptope.core.types import FloatArray, Labels, Seed
from elliptope.distributions.engine.blocks import Draws
from elliptope.runtime.extras import needs_extra
from elliptope.runtime.memory import require_memory
from elliptope.runtime.streams import DrawBlock, entropy_from

if TYPE_CHECKING:
    import dask.array

_BLOCK_ENTRIES = 2**17  # 1 MB: long enough to hide the cost of a call, short enough to stay in cache.


class Distribution(ABC):
    """A law of random correlation matrices. Instances are immutable and picklable.

    Attributes
    ----------
    dim : int
        The number of variables, p.
    labels : tuple or None
        Their labels, in the order of the draws' rows.
    """

    dim: int
    labels: Labels | None
    _parameter_names: ClassVar[tuple[str, ...]] = ()
    """The attributes, besides `dim`, that define the law."""

    def __init__(self, dim: Any) -> None:
        dim, labels = split_dim(dim)
        require_memory(8 * dim**2, f"One matrix of {dim} variables", "Use fewer variables.")
        self._set(dim=dim, labels=labels)

    @abstractmethod
    def _draw_matrices(self, rng: np.random.Generator, out: FloatArray) -> None:
        """Fill `out`, of shape (k, p, p) and not zeroed, with independent valid draws."""

    def _draw_cholesky(self, rng: np.random.Generator, out: FloatArray) -> None:
        """Fill `out` with the lower factors of what `_draw_matrices` gives from the same stream."""
        from elliptope.core.linalg.factors import semidefinite_cholesky

        self._draw_matrices(rng, out)
        out[...] = semidefinite_cholesky(out)

    @property
    def _block_size(self) -> int:
        """Draws per stream. A costly law lowers it, to keep threads busy and Ctrl-C prompt."""
        return max(1, _BLOCK_ENTRIES // self.dim**2)

    def sample(self, shape: int | Sequence[int] = (), *, rng: Seed = None, workers: int | None = None) -> FloatArray:
        """Draw independent correlation matrices.

        Parameters
        ----------
        shape : int or tuple of int
            How many. By default, one matrix.
        rng : int or numpy.random.Generator, optional
            The seed. It gives the same draws for any number of workers.
        workers : int, optional
            Threads to use. By default, one per core.

        Returns
        -------
        ndarray of shape ``(*shape, p, p)``
        """
        return self._sample(self._draw_matrices, shape, rng, workers)

    def sample_cholesky(
        self, shape: int | Sequence[int] = (), *, rng: Seed = None, workers: int | None = None
    ) -> FloatArray:
        """Draw the lower Cholesky factors of the matrices that `sample` gives for the same arguments."""
        return self._sample(self._draw_cholesky, shape, rng, workers)

    def batches(
        self, n: int, *, rng: Seed = None, batch_size: int | None = None, workers: int | None = None
    ) -> Iterator[FloatArray]:
        """Yield the draws of ``sample(n, rng=rng)`` piece by piece, in constant memory.

        Each batch is a new array of `batch_size` draws (by default about 16 MB); the last may be shorter.
        """
        return self._run(n, rng).batches(batch_size, workers)

    def to_dask(self, n: int, *, rng: Seed = None) -> "dask.array.Array":
        """Return the draws of ``sample(n, rng=rng)`` as a lazy Dask array, bit for bit on any scheduler.

        Each task uses one thread. Chunks are at most Dask's ``array.chunk-size``, or else one draw.
        This needs the ``dask`` extra.
        """
        with needs_extra("dask", "to_dask"):
            from elliptope.distributions.engine.lazy import lazy_array

        return lazy_array(self._run(n, rng))

    def logpdf(self, matrix: Any) -> Any:
        """Return the log density of a matrix or a stack, over the entries above the diagonal."""
        raise self._no_closed_form("density")

    def mean(self) -> Matrix:
        """Return the exact mean of each entry."""
        raise self._no_closed_form("mean")

    def var(self) -> Matrix:
        """Return the exact variance of each entry."""
        raise self._no_closed_form("variance")

    def _no_closed_form(self, what: str) -> InputError:
        return InputError(f"{self!r} has no {what} in closed form. Estimate what you need from its draws.")

    def _run(self, n: int, rng: Seed) -> Draws:
        """Fix the draws of ``sample(n, rng=rng)`` without computing them."""
        return self._draws(self._draw_matrices, as_count(n, "n"), rng)

    def _draws(self, draw_block: DrawBlock, count: int, rng: Seed) -> Draws:
        return Draws(draw_block, self.dim, count, self._block_size, entropy_from(rng))

    def _sample(self, draw_block: DrawBlock, shape: Any, rng: Seed, workers: int | None) -> FloatArray:
        sizes = [as_count(size, "The number of draws") for size in (shape if np.iterable(shape) else [shape])]
        draws = self._draws(draw_block, math.prod(sizes), rng).whole(workers)
        try:
            return draws.reshape(*sizes, self.dim, self.dim)
        except ValueError as error:
            raise InputError(f"NumPy cannot hold draws of the shape {_brief(tuple(sizes))}: {error}.") from None

    @property
    def parameters(self) -> dict[str, Any]:
        """The values that define this law, by name."""
        return {name: getattr(self, name) for name in ("dim", *self._parameter_names)}

    def __repr__(self) -> str:
        shown = (f"{name}={_brief(value)}" for name, value in self.parameters.items() if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _set(self, **attributes: Any) -> None:
        """Set attributes during construction. Arrays are copied and frozen."""
        for name, value in attributes.items():
            if isinstance(value, np.ndarray):
                value = value.copy()
                value.flags.writeable = False
            self.__dict__[name] = value

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable. Make a new one with another {name}.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, np.ndarray):
        return f"[{listing(value, 4)}]" if value.ndim == 1 else f"<{' x '.join(map(str, value.shape))} array>"
    return f"[{listing(value, 4)}]" if isinstance(value, tuple) and len(value) > 4 else repr(value)
