import numpy as np
import pandas as pd
import pytest
from scipy import stats

import elliptope as el

TARGET = np.array([[1, 0.5, -0.3], [0.5, 1, 0.1], [-0.3, 0.1, 1]])


@pytest.mark.parametrize("count", [300, 100_000])
def test_the_values_stay_and_the_ranks_meet_the_target_even_with_ties(count):
    rng = np.random.default_rng(1)
    data = np.column_stack([rng.lognormal(size=count), rng.poisson(1, count), np.sort(rng.normal(size=count))])
    before, rows = data.copy(), el.reorder(data, TARGET, rng=2)
    assert np.array_equal(data, before)
    assert np.array_equal(np.sort(rows, axis=0), np.sort(data, axis=0))
    assert stats.spearmanr(rows).statistic == pytest.approx(TARGET, abs=1.5 / np.sqrt(count))
    assert np.array_equal(rows, el.reorder(data, TARGET, rng=2, workers=3))


def test_a_frame_keeps_its_types_and_is_aligned_by_label():
    grades = pd.Categorical.from_codes(np.arange(3000) % 5, list("edcba"), ordered=True)
    data = pd.DataFrame({"c": np.arange(3000) * 2**50 + 1, "a": np.sqrt(np.arange(3000)), "b": grades})
    rows = el.reorder(data, pd.DataFrame(TARGET, list("abc"), list("abc")), rng=1)
    assert rows.dtypes.equals(data.dtypes)
    assert sorted(rows["c"]) == sorted(data["c"])
    ranks = rows.assign(b=rows["b"].cat.codes)[list("abc")].corr("spearman")
    assert ranks.to_numpy() == pytest.approx(TARGET, abs=0.03)


@pytest.mark.parametrize("count", [0, 1, 3, 4])
def test_few_rows(count):
    data = np.arange(3.0 * count).reshape(count, 3)
    assert np.array_equal(np.sort(el.reorder(data, TARGET, rng=1), axis=0), data)


def test_bad_input_names_its_cause():
    with pytest.raises(el.InputError, match="Column 1 of data has gaps"):
        el.reorder([[1, np.nan], [2, 3]], np.eye(2))
    with pytest.raises(el.InputError, match="each of 3 variables"):
        el.reorder(np.ones((5, 2)), TARGET)
    with pytest.raises(el.InputError, match="not a valid correlation matrix"):
        el.reorder(np.arange(30).reshape(10, 3), 1.9 * np.eye(3) - 0.9)
