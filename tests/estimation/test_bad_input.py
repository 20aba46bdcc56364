import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import assert_valid

import elliptope as el

FROM_DATA = [lambda data, **options: el.fit(data, mean=0, sd=1, **options), el.fit_copula]
NUMBERS = st.one_of(st.integers(-2, 2).map(float), st.floats(-3, 3), st.floats())


def table(dim=3):
    return pd.DataFrame(np.random.default_rng(0).standard_normal((40, dim))).add_prefix("x")


@pytest.mark.parametrize("fit", FROM_DATA)
@pytest.mark.parametrize("dim", [3, 16])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data.assign(x1=0.7), "'x1' is constant"),
        (lambda data: data.assign(x2=data.x0), "'x2' duplicates column 'x0'"),
        (lambda data: data.assign(x2=-data.x0), "'x2' duplicates 'x0', up to scale"),
        (lambda data: data.assign(x1=data.x1.mask(data.index == 5)), "'x1' has missing values.*first in row 5"),
        (lambda data: data.assign(x1=data.x1.mask(data.index == 5, np.inf)), "'x1' has infinite values"),
        (lambda data: data.assign(x1="text"), "Column 'x1'"),
        (lambda data: data[:2], "at least .* rows"),
        (lambda data: data.x0, "must be a table"),
    ],
)
def test_a_faulty_table_is_named_with_its_cause(fit, dim, spoil, message):
    with pytest.raises(el.InputError, match=message):
        fit(spoil(table(dim)))


def test_a_sum_of_columns_is_named():
    with pytest.raises(el.InputError, match="'x3' is a linear combination of 'x0', 'x2'"):
        el.fit(table(5).assign(x3=lambda data: (data.x0 + data.x2) / 2), mean=0, sd=1)


def test_the_scale_is_wrong_only_beyond_both_the_factor_and_the_tail():
    with pytest.raises(el.InputError, match=r"scale.*'x1'"):
        el.fit(table() * [1, 10, 1], mean=0, sd=1)
    assert_valid(el.fit(table() * [1, 10, 1], mean=0, sd=1, check_scale=False).matrix)
    assert_valid(el.fit_moments(np.diag([3.9, 0.26]), 10**6).matrix)
    assert_valid(el.fit_moments(np.diag([5, 0.05]), 10).matrix)
    for variance in (4.1, 0.24):
        with pytest.raises(el.InputError, match="divide the sums of products by n"):
            el.fit_moments(np.diag([variance, 1]), 1000)


def test_ties_are_refused_where_they_would_bias_the_copula():
    data = el.simulate(np.where(np.eye(10), 1, 0.1), 5000, rng=1, exact=True)
    ratings, rounded = np.digitize(data, [-0.84, -0.25, 0.25, 0.84]), data.round(1)
    assert el.fit_copula(ratings, check_scale=False).matrix[0, 1:].mean() > 0.15
    with pytest.raises(el.InputError, match="so many ties"):
        el.fit_copula(ratings)
    assert el.fit_copula(rounded).matrix[0, 1:].mean() == pytest.approx(0.1, abs=0.01)


def test_a_binary_column_is_refused_by_the_copula():
    with pytest.raises(el.InputError, match="'x1' has so many ties"):
        el.fit_copula(table().assign(x1=np.arange(40) % 4 == 0))


@pytest.mark.parametrize(
    "options", [{"sd": 0}, {"sd": None}, {"mean": np.nan}, {"mean": [0, 0]}, {"on_failure": "skip"}]
)
def test_bad_options_are_named(options):
    with pytest.raises(el.InputError, match=next(iter(options))):
        el.fit(table(), **({"mean": 0, "sd": 1} | options))


@pytest.mark.parametrize("dim", [3, 15])
@pytest.mark.parametrize("entry", [np.nan, np.inf, 2.0, 1.0])
def test_a_faulty_member_of_a_stack_raises_with_its_index_or_gives_nan(dim, entry):
    stack = np.tile(np.eye(dim), (3, 1, 1))
    stack[1, 0, 1] = stack[1, 1, 0] = entry
    with pytest.raises(el.InputError, match=r"moments\[1\]|of matrix 1"):
        el.fit_moments(stack, 50)
    result = el.fit_moments(stack, 50, on_failure="nan")
    assert result.proven_global.tolist() == [True, False, True]
    for values in (result.matrix, result.stderr, result.loglik):
        assert np.isnan(values[1]).all()
        assert np.isfinite(values[::2]).all()


@pytest.mark.parametrize("fit", FROM_DATA)
@pytest.mark.parametrize("value", [np.nan, np.inf, 1.0])
def test_a_faulty_table_of_a_stack_raises_with_its_index_or_gives_nan(fit, value):
    stack = np.random.default_rng(0).standard_normal((3, 20, 3))
    stack[2, :, 1] = value
    with pytest.raises(el.InputError, match=r"data\[2\], column 1"):
        fit(stack)
    assert np.isnan(fit(stack, on_failure="nan").loglik).tolist() == [False, False, True]


@settings(derandomize=True, deadline=None, database=None, max_examples=250)
@given(
    arrays(float, st.tuples(st.integers(0, 6), st.integers(0, 3)), elements=NUMBERS, fill=st.nothing()), st.booleans()
)
@example(np.array([[9.5e153]]), False)
def test_any_input_gives_a_valid_matrix_or_our_error(data, check_scale):
    with np.errstate(all="ignore"):
        moments = data.T @ data / len(data)
    calls = [lambda fit=fit: fit(data, check_scale=check_scale) for fit in FROM_DATA]
    calls += [lambda given=given: el.fit_moments(given, 6, check_scale=check_scale) for given in (moments, data)]
    for call in calls:
        try:
            result = call()
        except el.ElliptopeError:
            continue
        assert_valid(result.matrix)
        assert np.isfinite(result.loglik)
        assert np.isfinite(result.stderr).all()
    try:
        assert not np.isnan(el.loglik(np.eye(len(moments)), moments, 6))
        assert not np.isnan(el.newton_raphson(moments, 6, check_scale=check_scale).path).any()
        assert np.isfinite(el.critical_points(moments, 6, check_scale=check_scale).solutions).all()
    except el.ElliptopeError:
        pass
