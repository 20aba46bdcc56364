import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import assert_valid

import elliptope as el

PAIRS = [(el.to_partials, el.from_partials), (el.to_angles, el.from_angles)]


def test_partials_come_from_the_inverses_of_submatrices():
    matrix = el.LKJ(15, 2).sample(rng=1)
    partials = el.to_partials(matrix)
    for j, i in zip(*np.tril_indices(15, -1), strict=True):
        kept = [*range(i + 1), j]
        inverse = np.linalg.inv(matrix[np.ix_(kept, kept)])
        assert partials[j, i] == pytest.approx(-inverse[-1, -2] / np.sqrt(inverse[-1, -1] * inverse[-2, -2]))
    assert not np.triu(partials).any()
    np.testing.assert_allclose(np.tril(np.cos(el.to_angles(matrix)), -1), partials, atol=1e-15)


@pytest.mark.parametrize(("forward", "back"), PAIRS)
@pytest.mark.parametrize("law", [el.LKJ(1), el.LKJ(2), el.LKJ(40), el.Gram(6, 2), el.Gram(20, 1)], ids=repr)
def test_stacks_round_trip(law, forward, back):
    matrices = law.sample((3, 50), rng=2)
    np.testing.assert_allclose(back(forward(matrices)), matrices, rtol=0, atol=1e-13)


@given(st.integers(1, 7).flatmap(lambda dim: arrays(float, (dim, dim), elements=st.floats(-1, 1))))
def test_any_partials_give_a_valid_matrix_that_round_trips(partials):
    matrix = el.from_partials(np.tril(partials))
    assert_valid(matrix)
    np.testing.assert_allclose(el.from_angles(el.to_angles(matrix)), matrix, rtol=0, atol=1e-13)


@pytest.mark.parametrize(("forward", "back"), PAIRS)
def test_labels_survive(forward, back):
    frame = pd.DataFrame(el.LKJ(3).sample(rng=3), list("abc"), list("abc"))
    pd.testing.assert_frame_equal(back(forward(frame.iloc[::-1])), frame)


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (el.from_partials, [[0, 0], [1.2, 0]], r"\(1, 0\) is 1.2"),
        (el.from_partials, [[0, 0], [np.nan, 0]], r"\(1, 0\) is nan"),
        (el.from_partials, [[0, 0.5], [0, 0]], "Transpose"),
        (el.from_angles, [[0, 0], [60, 0]], r"\[0, 3.14"),
        (el.to_partials, [np.eye(3), np.eye(3), 1.9 * np.eye(3) - 0.9], "matrix 2 is not a valid"),
        (el.to_partials, [[1, 0.2], [0.3, 1]], "not symmetric"),
        (el.to_angles, [[1, 0.2, 0]], "square"),
    ],
)
def test_bad_input_names_its_cause(function, argument, message):
    with pytest.raises(el.InputError, match=message):
        function(argument)
