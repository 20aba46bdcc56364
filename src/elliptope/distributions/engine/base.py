"""What every distribution offers. A law supplies only the method that fills one block of draws."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from elliptope.core.averages import aggregate_of, as_exposures
from elliptope.core.checks import as_count, as_floats
from elliptope.core.errors import InputError
from elliptope.core.labels import Matrix, listing, split_dim
from elliptope.core.linalg.arrays import cholesky
from elliptope.core.linalg.factors import semidefinite_cholesky, semidefinite_root
from elliptope.core.matrices import as_unit_diagonal
from elliptope.core.types import Dim, FloatArray, Labels, MatrixLike, Numbers, Seed, VectorLike
from elliptope.distributions.engine.blocks import Draws
from elliptope.runtime.extras import needs_extra
from elliptope.runtime.memory import require_memory
from elliptope.runtime.streams import DrawBlock, entropy_from

if TYPE_CHECKING:
    import dask.array

_BLOCK_ENTRIES = 2**17  # 1 MB: long enough to hide the cost of a call, short enough to stay in cache.


class Distribution:
    """A law of random correlation matrices. Instances are immutable and picklable.

    For a law of your own, subclass it and write `draw`. Seeds, threads, streaming and Dask then work as
    for every law, and each draw is checked.

    Parameters
    ----------
    dim : int or list of labels
        The number of variables.
    **parameters
        What else defines your law. Each becomes an attribute, and is listed in `parameters`.

    Attributes
    ----------
    dim : int
        The number of variables, p.
    labels : tuple or None
        Their labels, in the order of the draws' rows.
    """

    dim: int
    labels: Labels | None
    _parameter_names: tuple[str, ...] = ()
    """The attributes, besides `dim`, that define the law."""

    def __init__(self, dim: Dim, **parameters: object) -> None:
        dim, labels = split_dim(dim)
        require_memory(8 * dim**2, f"One matrix of {dim} variables", "Use fewer variables.")
        self._set(dim=dim, labels=labels, _parameter_names=(*self._parameter_names, *parameters), **parameters)

    def draw(self, rng: np.random.Generator, count: int) -> Numbers:
        """Return `count` independent matrices, with shape (count, p, p). A law of your own overrides this.

        Take all randomness from `rng`, and change no shared state: several threads call this at once.
        To use a law, call `sample` instead.
        """
        out = np.full((count, self.dim, self.dim), np.nan)
        self._draw_matrices(rng, out)
        return out

    def _draw_matrices(self, rng: np.random.Generator, out: FloatArray) -> None:
        """Fill `out`, of shape (k, p, p) and not zeroed, with independent valid draws. Our laws override this."""
        raise InputError(f"{type(self).__name__} has no way to draw. Give it a method draw(self, rng, count).")

    def _draw_cholesky(self, rng: np.random.Generator, out: FloatArray) -> None:
        """Fill `out` with the lower factors of what `_draw_matrices` gives from the same stream."""
        self._draw_matrices(rng, out)
        out[...] = semidefinite_cholesky(out)

    def _draw_checked(self, rng: np.random.Generator, out: FloatArray, *, factors: bool) -> None:
        """Fill `out` from a law that is not ours. Rounding error is removed, and any other fault is refused."""
        name = f"the output of {type(self).__name__}.draw"
        drawn = as_floats(self.draw(rng, len(out)), name)
        if drawn.shape != out.shape:
            raise InputError(f"{type(self).__name__}.draw must return the shape {out.shape}, got {drawn.shape}.")
        matrices = as_unit_diagonal(drawn, name, stack=True)[0]
        if cholesky(np, matrices) is None:
            semidefinite_root(matrices, f"In {name}, matrix")
        np.clip(matrices, -1, 1, out=out)
        if factors:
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
        return self._sample(shape, rng, workers, factors=False)

    def sample_cholesky(
        self, shape: int | Sequence[int] = (), *, rng: Seed = None, workers: int | None = None
    ) -> FloatArray:
        """Draw the lower Cholesky factors of the matrices that `sample` gives for the same arguments."""
        return self._sample(shape, rng, workers, factors=True)

    def batches(
        self, n: int, *, rng: Seed = None, batch_size: int | None = None, workers: int | None = None
    ) -> Iterator[FloatArray]:
        """Yield the draws of ``sample(n, rng=rng)`` piece by piece, in constant memory.

        Each batch is a new array of `batch_size` draws (by default about 16 MB); the last may be shorter.
        """
        return self._run(n, rng).batches(batch_size, workers)

    def aggregate(self, weights: VectorLike, n: int, *, rng: Seed = None, workers: int | None = None) -> FloatArray:
        """Return √(w'Cw) for each draw of ``sample(n, rng=rng)``, without holding the draws in memory.

        `weights` has a number per variable, such as its stand-alone capital, and is aligned by label.
        """
        exposures, draws = as_exposures(weights, self.dim, self.labels), self._run(n, rng)
        return draws.reduced(functools.partial(aggregate_of, weights=exposures), workers)

    def to_dask(self, n: int, *, rng: Seed = None) -> "dask.array.Array":
        """Return the draws of ``sample(n, rng=rng)`` as a lazy Dask array, bit for bit on any scheduler.

        Each task uses one thread. Chunks are at most Dask's ``array.chunk-size``, or else one draw.
        This needs the ``dask`` extra.
        """
        with needs_extra("dask", "to_dask"):
            from elliptope.distributions.engine.lazy import lazy_array

        return lazy_array(self._run(n, rng))

    def logpdf(self, matrix: MatrixLike) -> float | FloatArray:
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

    def _run(self, n: int, rng: Seed, *, factors: bool = False) -> Draws:
        """Fix the draws of ``sample(n, rng=rng)``, or their factors, without computing them."""
        fill: DrawBlock = self._draw_cholesky if factors else self._draw_matrices
        if not type(self).__module__.startswith("elliptope.distributions."):
            fill = functools.partial(self._draw_checked, factors=factors)
        return Draws(fill, self.dim, as_count(n, "n"), self._block_size, entropy_from(rng))

    def _sample(self, shape: Any, rng: Seed, workers: int | None, *, factors: bool) -> FloatArray:
        sizes = [as_count(size, "The number of draws") for size in (shape if np.iterable(shape) else [shape])]
        draws = self._run(math.prod(sizes), rng, factors=factors).whole(workers)
        try:
            return draws.reshape(*sizes, self.dim, self.dim)
        except ValueError as error:
            raise InputError(f"NumPy cannot hold draws of the shape {_brief(tuple(sizes))}: {error}.") from None

    @property
    def parameters(self) -> dict[str, object]:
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
