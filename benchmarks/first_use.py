"""Print how long the first call of each compiled feature takes on a new install, imports included."""

import os
import subprocess
import sys
import tempfile
import time

CALLS = [
    "el.LKJ(50).sample()",
    "el.FixedExpectation(50, 0.3).sample()",
    "el.FixedAverage(30, -0.033, weights=range(130, 100, -1)).sample()",
    "el.Tuitman(30, 0.3, permute=True).sample()",
    "el.GraphLKJ(el.graphs.erdos_renyi(30, 0.5)).sample()",
    "el.ConstrainedLKJ(30, lower=0.2, upper=0.8).sample()",
    "el.Spectrum([2, 0.7, 0.3], perron=True).sample()",
    "el.fit_moments([[0.5, 1 / 6, 1 / 6], [1 / 6, 1 / 6, 0], [1 / 6, 0, 1 / 3]], 6)",
]


def main():
    print("| First call | Time |\n|---|---|")
    for call in CALLS:
        with tempfile.TemporaryDirectory() as cache:
            started = time.perf_counter()
            command = [sys.executable, "-c", f"import elliptope as el; {call}"]
            subprocess.run(command, env={**os.environ, "NUMBA_CACHE_DIR": cache}, check=True)
            print(f"| `{call}` | {time.perf_counter() - started:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
