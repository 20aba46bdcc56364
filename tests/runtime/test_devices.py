"""Arrays of other libraries. PyTorch and JAX are tested where they are installed, and CuPy through a stand-in."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support import assert_valid

import elliptope as el

TARGET = np.array([[1, 0.875, -0.75], [0.875, 1, 0.5], [-0.75, 0.5, 1]])  # Exact in every float type.
OPTIONS = [{}, {"lower": -0.25}, {"confidence": [1, 2, 3]}, {"decimals": 2}]


class OnSecondGpu:
    """As in CuPy and PyTorch, an array that is not on the current GPU cannot be exported."""

    device = SimpleNamespace(id=1)

    def __dlpack__(self, **options):
        raise BufferError("Can't export tensors on a different CUDA device index.")

    def get(self):
        return TARGET.copy()


@pytest.fixture
def cupy(monkeypatch):
    runtime = SimpleNamespace(getDevice=lambda: 0)
    library = SimpleNamespace(ndarray=OnSecondGpu, __version__="14.0.1", cuda=SimpleNamespace(runtime=runtime))
    monkeypatch.setitem(sys.modules, "cupy", library)
    return library


def test_any_call_reads_an_array_from_any_gpu(cupy):
    assert el.diagnose(OnSecondGpu()).min_eigenvalue == el.diagnose(TARGET).min_eigenvalue
    assert el.average_correlation(OnSecondGpu()) == el.average_correlation(TARGET)


def test_cupy_must_be_recent_and_on_the_arrays_gpu(cupy):
    with pytest.raises(el.InputError, match=r"with array\.device:"):
        el.nearest(OnSecondGpu())
    cupy.__version__ = "13.6.0"
    with pytest.raises(el.MissingExtraError, match=r"cupy 14\.0 or later, and 13\.6\.0 is installed"):
        el.nearest(OnSecondGpu())


def test_an_old_compatibility_layer_is_named(monkeypatch):
    monkeypatch.setattr("array_api_compat.__version__", "1.15.0")
    with pytest.raises(el.MissingExtraError, match=r"array_api_compat 1\.16 or later"):
        el.nearest(pytest.importorskip("array_api_strict").asarray(TARGET))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16"])
def test_a_tensor_gives_a_tensor(dtype, options):
    torch = pytest.importorskip("torch")

    class Elsewhere(torch.Tensor):
        __dlpack__ = OnSecondGpu.__dlpack__

    target = torch.tensor(TARGET, dtype=getattr(torch, dtype), requires_grad=True).as_subclass(Elsewhere)
    matrix = el.nearest(target, **options).matrix
    assert matrix.dtype == torch.float64
    assert np.abs(matrix.numpy() - el.nearest(TARGET, **options).matrix).max() < 1e-7
    assert el.average_correlation(target) == el.average_correlation(TARGET)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_jax_array_is_solved_in_numpy(options):
    matrix = el.nearest(pytest.importorskip("jax.numpy").asarray(TARGET), **options).matrix
    assert_valid(matrix)
    assert np.array_equal(matrix, el.nearest(TARGET, **options).matrix)


def test_a_jax_array_is_fitted_in_numpy_and_a_traced_one_is_refused():
    jax = pytest.importorskip("jax")
    moments = np.where(np.eye(40), 1.25, 0.25)
    assert np.array_equal(el.fit_moments(jax.numpy.asarray(moments), 99).matrix, el.fit_moments(moments, 99).matrix)
    with pytest.raises(el.InputError):
        jax.jit(lambda target: el.nearest(target).matrix)(TARGET)
