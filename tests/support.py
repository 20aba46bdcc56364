"""Assertions and oracles that many tests share."""

import json
from pathlib import Path

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-4
"""The chance that one comparison of laws fails although the sampler is right, after Bonferroni's correction."""


def reference(file, prefix=""):
    """The cases in tests/reference/<file>.json whose id starts with `prefix`."""
    cases = json.loads((Path(__file__).parent / "reference" / f"{file}.json").read_text())
    chosen = [case for case in cases if case["id"].startswith(prefix)]
    assert chosen, prefix
    return chosen


def upper(matrices):
    """The entries above the diagonal, in row order."""
    matrices = np.asarray(matrices)
    rows, columns = np.triu_indices(matrices.shape[-1], 1)
    return matrices[..., rows, columns]


def assert_valid(matrices):
    matrices = np.asarray(matrices)
    assert np.array_equal(matrices, np.swapaxes(matrices, -1, -2))
    assert np.all(np.diagonal(matrices, axis1=-2, axis2=-1) == 1)
    assert np.all(np.abs(matrices) <= 1)
    assert np.all(np.linalg.eigvalsh(matrices) >= -1e-14 * matrices.shape[-1])


def same_law(first, second):
    """Whether two stacks agree in law, on every entry and on the determinant (Kolmogorov-Smirnov)."""
    features = [np.column_stack([upper(stack), np.linalg.det(stack)]) for stack in (first, second)]
    pvalues = stats.ks_2samp(*(values.round(12) for values in features), axis=0, method="asymp").pvalue
    return pvalues.min() > FALSE_ALARM / len(pvalues)
