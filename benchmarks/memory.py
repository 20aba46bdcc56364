"""Print the peak resident memory of large jobs, each in a process of its own. It needs 2 GB of disk."""

import os
import subprocess
import sys
import tempfile

WARM = "import elliptope as el; law = el.{}; law.sample(); "
PROJECTION = (
    "import numpy as np, elliptope as el; el.nearest([[1, 2], [2, 1]]); rng = np.random.default_rng(1); "
    "graph = np.triu(rng.random((1000, 1000), np.float32) < {}, 1); graph |= graph.T; "
    "target = rng.uniform(-1, 1, graph.shape); target *= np.tri(1000, k=-1, dtype=bool); target += target.T; "
    "np.fill_diagonal(target, 1); "
)


def peak_megabytes(*arguments):
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{arguments} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main():
    print("| Job | Peak resident memory |\n|---|---|")
    for law, count, size in [
        ("LKJ(10)", 10**6, 800),
        ("FixedAverage(4, (0, 0.5))", 10**6, 128),
        ("FixedAverage(100, 0.4)", 10**4, 800),
        ("FixedExpectation(1000, 0.4)", 100, 800),
    ]:
        warm = WARM.format(law)
        peak_megabytes("-c", warm)  # Compile first.
        extra = peak_megabytes("-c", f"{warm}law.sample({count})") - peak_megabytes("-c", warm) - size
        print(f"| `{law}.sample({count})` | The output and {max(extra, 0):.0f} MB, over the interpreter's own |")
    for density in (0.02, 0.1, 0.5):
        warm = PROJECTION.format(density)
        extra = peak_megabytes("-c", f"{warm}el.nearest(target, graph=graph)") - peak_megabytes("-c", warm)
        print(f"| `nearest`, p = 1000, density {density} | {extra / 8:.0f} arrays of p x p, over its input |")
    streamed = peak_megabytes("-c", WARM.format("LKJ(30)") + "all(len(batch) for batch in law.batches(1_400_000))")
    print(f"| 10 GB through `batches` | {streamed:.0f} MB |")
    for suffix in ("npy", "zarr"):
        with tempfile.TemporaryDirectory() as folder:
            command = ["-m", "elliptope", "sample", "lkj", "--dim", "30", "-n", "280000", "-o", f"{folder}/d.{suffix}"]
            print(f"| 2 GB written to .{suffix} | {peak_megabytes(*command):.0f} MB |")


if __name__ == "__main__":
    main()
