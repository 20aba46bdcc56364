import io

import numpy as np
import pandas as pd
import pytest

import elliptope as el
from elliptope.core.labels import split_matrix

VALUES = np.array([[1, 0.1, 0.2], [0.1, 1, 0.6], [0.2, 0.6, 1]])
FRAME = pd.DataFrame(VALUES, list("abc"), list("abc"))


@pytest.mark.parametrize("tenors", [("1", "2", "10"), ("0.5", "1", "2.0"), ("1", "0", "2")])
def test_numeric_labels_as_pandas_reads_them_are_matched_by_their_text(tenors):
    text = pd.DataFrame(VALUES, tenors, tenors).iloc[::-1].to_csv()
    values, labels = split_matrix(pd.read_csv(io.StringIO(text), index_col=0), "matrix")
    assert labels == tenors
    assert np.array_equal(values, VALUES)


@pytest.mark.parametrize("side", ["index", "columns"])
def test_labels_on_one_side_stand_for_both(side):
    values, labels = split_matrix(pd.DataFrame(VALUES, **{side: list("abc")}), "matrix")
    assert labels == tuple("abc")
    assert np.array_equal(values, VALUES)


def test_rows_with_other_labels_are_refused():
    with pytest.raises(el.InputError, match="'c' missing; 'd' not among"):
        split_matrix(FRAME.rename(index={"c": "d"}), "matrix")


def test_a_list_of_frames_is_never_stacked_against_its_labels():
    averages = el.average_correlation([FRAME, FRAME.iloc[::-1]], [1, 2, 9])
    assert averages[0] == averages[1]
    with pytest.raises(el.InputError, match="another order"):
        el.average_correlation([FRAME, FRAME.iloc[::-1, ::-1]], [1, 2, 9])
    law = el.CVine(list("cba"), (2, 5))
    assert law.logpdf([FRAME, FRAME]).tolist() == pytest.approx([law.logpdf(FRAME)] * 2)


def test_a_list_of_frames_is_aligned_by_label_like_one_frame():
    frame = pd.DataFrame(el.LKJ(3).sample(rng=1), index=[2, 0, 1], columns=[2, 0, 1])
    scales = pd.Series([1.0, 2.0, 9.0])
    data = el.simulate(frame, 50, rng=2)
    moments = (data.T @ data / 50).sort_index().sort_index(axis=1)
    assert el.average_correlation([frame], scales) == pytest.approx([el.average_correlation(frame, scales)])
    assert el.loglik([frame], moments, 50) == pytest.approx([el.loglik(frame, moments, 50)])
    assert el.loglik(frame, [moments], 50) == pytest.approx([el.loglik(frame, moments, 50)])
    assert np.allclose(
        el.fit([data * scales[data.columns]], mean=0, sd=scales).stderr, [el.fit(data, mean=0, sd=1).stderr]
    )
    assert el.simulate([frame], 5).shape == (1, 5, 3)
