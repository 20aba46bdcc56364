"""The sample and simulate commands, streaming and Dask."""

import tempfile
from pathlib import Path

from harness import Comparison, process

import elliptope as el

MARKET = Path(__file__).parents[2] / "examples" / "solvency2_market.csv"
NUMPY_DRAWS = (
    f"import sys; sys.path.append({str(Path(__file__).parents[1])!r}); import numpy as np, baselines; "
    "draws = baselines.numpy_lkj({dim}, {count}, np.random.default_rng(1)); "
)


def command(*arguments):
    return process("-m", "elliptope", *arguments)


def comparisons():
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "draws")
        imports = ("importing Numba and `scipy.linalg`", process("-c", "import numba, scipy.linalg"))
        for name, arguments in [
            ("lkj", ("--dim", 5)),
            ("gram", ("--dim", 5)),
            ("cvine", ("--dim", 5, "--partials", "2,5")),
            ("tuitman", ("--dim", 5, "--average", 0.2)),
            ("fixed-average", ("--dim", 5, "--average", 0.2)),
            ("fixed-expectation", ("--dim", 5, "--expectation", 0.2)),
            ("fixed-average --like", (MARKET,)),
        ]:
            ours = command("sample", *name.split(), *arguments, "-n", 100, "-o", f"{out}.npy")
            yield Comparison(f"`elliptope sample {name}`, 100 small draws", ours, *imports, within=1.5)
        ours = command("simulate", MARKET, "-n", 100, "-o", f"{out}.csv")
        everything = process("-c", "import numba, scipy.linalg, pandas")
        yield Comparison("`elliptope simulate`, 100 rows", ours, "importing those and pandas", everything)

        save = f"np.save({f'{out}.npy'!r}, draws)"
        table = (
            "import pandas as pd; i, j = np.triu_indices(30, 1); n = len(draws); "
            "pd.DataFrame(dict(draw=np.repeat(range(n), 435), first=np.tile(i, n), second=np.tile(j, n), "
            f"correlation=draws[:, i, j].ravel())).to_csv({f'{out}.csv'!r}, index=False)"
        )
        for suffix, count, peer, code in [
            ("npy", 140_000, "`numpy.save`", save),
            ("zarr", 140_000, "`numpy.save`", save),
            ("csv", 5000, "pandas", table),
        ]:
            yield Comparison(
                f"`elliptope sample lkj`, p = 30, {count:,} draws to .{suffix}, with the summary",
                command("sample", "lkj", "--dim", 30, "-n", count, "-o", f"{out}.{suffix}"),
                f"`numpy_lkj` and {peer}",
                process("-c", NUMPY_DRAWS.format(dim=30, count=count) + code),
            )

    law, count = el.LKJ(30), 2_000_000
    yield Comparison(
        "Mean of 2 million draws at p = 30 through `to_dask`",
        lambda: law.to_dask(count, rng=1).mean(axis=0).compute(scheduler="threads"),
        "the same through `batches`",
        lambda: sum(batch.sum(axis=0) for batch in law.batches(count, rng=1)) / count,
        within=1.66,
    )
