"""Run every path that takes a device array, compare it with NumPy on the CPU, and print the times.

    python benchmarks/gpu.py [--devices cuda cuda:0] [--seconds 200] [--largest P]

Each installed library of CuPy and PyTorch runs on each device, and JAX on its default one. `--devices cpu`
tries the script without a GPU. The exit status is 1 if a result differs or a call fails.
"""

import argparse
import functools
import importlib
import importlib.util
import os
import sys
import time
import traceback

import numpy as np

import elliptope as el
from elliptope.runtime.devices import is_device_array, to_device, to_numpy

TOLERANCE = 1e-6  # Both sides stop at a residual of 1e-8, by paths that rounding can part.
ROUNDED_TOLERANCE = 1e-3  # Of the distance. The search over last digits may break its ties either way.
GROWTH = 2.5  # The power of the size by which the next run's time is foreseen.


def symmetric(matrix):
    upper = np.triu(matrix, 1)
    return upper + upper.T + np.eye(len(matrix))


def problem(name, dim):
    """Return the function, its matrix, and its other arguments."""
    rng = np.random.default_rng(dim)
    loadings = rng.uniform(-0.2, 0.55, (dim, 3))
    truth = symmetric(loadings @ loadings.T)
    if name == "fit_moments":
        rows = rng.standard_normal((4 * dim, dim)) @ np.linalg.cholesky(truth).T
        return el.fit_moments, rows.T @ rows / len(rows), {"n": len(rows)}
    target = symmetric(np.clip(truth + 0.25 * rng.standard_normal((dim, dim)), -1, 1))
    graph = symmetric(rng.random((dim, dim)) < 0.3) - np.eye(dim)
    known = np.full((dim, dim), np.nan)
    if name.startswith("kept"):
        known[: dim // 2, : dim // 2] = el.nearest(target[: dim // 2, : dim // 2]).matrix
    options = {
        "kept block": {"known": known},
        "kept block, bounds": {"known": known, "lower": np.where(np.isnan(known), -0.2, np.nan)},
        "plain": {},
        "graph": {"graph": graph},
        "bounds": {"lower": np.full((dim, dim), -0.1), "upper": 0.5},
        "confidence": {"confidence": np.geomspace(1, 10, dim)},
        "decimals": {"decimals": 3},
        "infeasible": {"graph": graph, "min_edge_mean": 0.8},
    }
    return el.nearest, target, options[name]


SIZES = {
    "plain": (60, 500, 1000, 3000),
    "graph": (60, 500, 1000),
    "bounds": (60, 500, 1000),
    "confidence": (60, 500, 1000),
    "kept block": (60, 500, 1000),
    "kept block, bounds": (60, 300),
    "decimals": (60, 300),
    "infeasible": (60, 150),
    "fit_moments": (60, 500, 1000),
}


def movers(devices):
    """Yield a name and a function that puts an array there, for each library and device at hand."""
    if importlib.util.find_spec("cupy"):
        # The command's own function, which chooses CuPy where it is installed.
        yield from ((f"CuPy {each}", functools.partial(to_device, device=each)) for each in devices if each != "cpu")
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        yield from ((f"PyTorch {each}", functools.partial(torch.asarray, device=each)) for each in devices)
    if importlib.util.find_spec("jax"):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)
        yield "JAX", jax.numpy.asarray


def solve(function, matrix, options, move):
    """Return the result or the refusal, and the seconds until its matrix is back on the CPU."""
    matrix = move(matrix)
    options = {name: move(value) if isinstance(value, np.ndarray) else value for name, value in options.items()}
    started = time.perf_counter()
    try:
        result = function(matrix, **options)
    except el.InfeasibleError as refusal:
        return refusal, time.perf_counter() - started
    to_numpy(result.matrix)
    seconds = time.perf_counter() - started
    if is_device_array(matrix) and (type(result.matrix), result.matrix.device) != (type(matrix), matrix.device):
        raise AssertionError("The result is not on the device of the input.")
    return result, seconds


def difference(name, found, expected):
    """Return how far a result is from the CPU's, or raise if that is too far."""
    if type(found) is not type(expected) or isinstance(found, el.InfeasibleError) != (name == "infeasible"):
        raise AssertionError(f"Got {found!r}, and on the CPU {expected!r}.")
    if name == "infeasible":
        gap = np.abs(np.subtract(found.attainable or 0, expected.attainable or 0)).max()
    else:
        matrix = to_numpy(found.matrix)
        valid = np.array_equal(matrix, symmetric(matrix)) and np.linalg.eigvalsh(matrix)[0] > -1e-14 * len(matrix)
        if not valid or matrix.dtype != np.float64:
            raise AssertionError("The result is not a valid float64 correlation matrix.")
        gap = (
            abs(found.distance / expected.distance - 1)
            if name == "decimals"
            else np.abs(matrix - expected.matrix).max()
        )
    if not gap <= (ROUNDED_TOLERANCE if name in ("decimals", "infeasible") else TOLERANCE):
        raise AssertionError(f"The result differs from the CPU's by {gap:.1e}.")
    return gap


def run_row(name, dim, places):
    """Return the cells of a row, and whether all went well. The smallest size also warms each path up."""
    case, smallest = problem(name, dim), dim == SIZES[name][0]
    cells, gaps, expected = [], [], None
    for place, move in {"NumPy": np.asarray, **places}.items():
        if place == "JAX" and not smallest:  # It is solved by NumPy.
            cells.append("")
            continue
        try:
            found, seconds = [solve(*case, move) for _ in range(1 + smallest)][-1]
            expected = found if place == "NumPy" else expected
            gaps.append(difference(name, found, expected))
            cells.append(f"{seconds:.3g}")
        except Exception:
            print(f"{name}, p = {dim}, {place}:\n{traceback.format_exc(-4)}", file=sys.stderr)
            cells.append("FAILED")
    return [name, str(dim), *cells, f"{max(gaps, default=np.nan):.0e}"], "FAILED" not in cells


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--devices", nargs="+", default=["cuda", "cuda:0"])
    parser.add_argument("--seconds", type=float, default=200, help="skip the rows that would not end within this time")
    parser.add_argument("--largest", type=int, default=3000, help="skip larger sizes")
    arguments = parser.parse_args()
    deadline, places = time.monotonic() + arguments.seconds, dict(movers(arguments.devices))
    if not set(places) - {"JAX"}:
        sys.exit("This needs CuPy or PyTorch.")
    loaded = [name for name in ("numpy", "cupy", "torch", "jax") if importlib.util.find_spec(name)]
    print(", ".join(f"{name} {importlib.import_module(name).__version__}" for name in loaded) + ". Times in seconds.\n")
    print(f"| Problem | p | NumPy | {' | '.join(places)} | Largest difference |\n{'|---' * (len(places) + 4)}|")

    passed, last = True, {}
    for dim, name in sorted((dim, name) for name, sizes in SIZES.items() for dim in sizes if dim <= arguments.largest):
        started = time.monotonic()
        before, seconds = last.get(name, (dim, 0))
        if started + seconds * (dim / before) ** GROWTH > deadline:
            print(f"{name}, p = {dim}: skipped for lack of time.", file=sys.stderr)
            continue
        cells, fine = run_row(name, dim, places)
        print(f"| {' | '.join(cells)} |", flush=True)
        passed &= fine
        if dim > SIZES[name][0]:  # The first row's time is mostly start-up.
            last[name] = dim, time.monotonic() - started
    sys.exit(not passed)


if __name__ == "__main__":
    main()
