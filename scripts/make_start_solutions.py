"""Find every solution of the likelihood equations for one generic S per dimension, and store them.

    python scripts/make_start_solutions.py [DIM ...]

R + RΛR = S is linear in S, so any complex (R, Λ) solves it for its own S. Carrying solutions around
a loop of moments permutes them (monodromy), which grows that one solution into the whole set. The
search is not told the count: it stops after several loops that find nothing new.
"""

import itertools
import sys
from pathlib import Path

import numpy as np

from elliptope.estimation.critical import homotopy
from elliptope.estimation.critical.tracker import pack, track
from elliptope.files.write.atomic import replacing

FILE = Path(homotopy.__file__).with_name("start_solutions.npz")


def distinct(ends, errors):
    return ends[homotopy.representatives(ends, errors) == np.arange(len(ends))]


def carry(solutions, *route):
    for origin, target in itertools.pairwise(route):
        [ends], [errors] = track(solutions, origin, target[None])
        solutions = distinct(ends, errors) if len(ends) else ends
    return solutions


def monodromy(dim, rng):
    """Return packed generic moments and all their solutions."""
    origin, seed = homotopy.random_moments(dim, rng), homotopy.random_moments(dim, rng)
    matrix = homotopy.correlations(seed)
    solutions = carry(seed[None], pack(matrix + matrix * seed[:dim] @ matrix), origin)
    idle = 0
    # A loop moves few of a small set's solutions, and is cheap there.
    while idle < max(3, 2000 // len(solutions)):
        loop = [origin + 3 * (homotopy.random_moments(dim, rng) - origin) for _ in range(2)]
        both = np.concatenate([solutions, carry(solutions, origin, *loop, origin)])
        [polished], [errors] = track(both, origin, origin[None], care=2.0)
        known, solutions = len(solutions), distinct(polished, errors)
        idle = 0 if len(solutions) > known else idle + 1
    return origin, solutions


def main(dims):
    stored = dict(np.load(FILE)) if FILE.exists() else {}
    for dim in dims:
        origin, solutions = monodromy(dim, np.random.default_rng(dim))
        print(f"p = {dim}: {len(solutions)} solutions", flush=True)
        if len(solutions) != homotopy.SOLUTION_COUNTS[dim]:
            sys.exit(f"The published count is {homotopy.SOLUTION_COUNTS[dim]}. Nothing was written.")
        stored |= {f"moments{dim}": origin, f"solutions{dim}": solutions[:, dim:].astype(np.complex64)}
    with replacing(FILE) as temporary:
        np.savez_compressed(temporary, **stored)


if __name__ == "__main__":
    main([int(dim) for dim in sys.argv[1:]] or homotopy.SOLUTION_COUNTS)
