"""Whatever the arguments, a call gives a valid result that meets its constraint or raises an ElliptopeError."""

import contextlib
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats
from support import assert_valid, upper

import elliptope as el

quick = settings(derandomize=True, deadline=None, database=None, max_examples=60)

ODDITIES = [
    *(None, "", "0.5", b"1", True, np.True_, 1j, np.complex128(0.5), object(), Fraction(1, 3), Decimal("sNaN")),
    *(math.nan, math.inf, -math.inf, 5e-324, 1e308, -1e308, -1, 0, 10**30, 10**400, -(10**400)),
    *(np.float32(0.25), np.float16(2), np.int8(3), np.uint64(2), np.longdouble(2), np.timedelta64(2, "D")),
    *(np.array(0.5), np.array([0.5]), np.ones((2, 2)), np.empty(0), np.datetime64("2020")),
    *([], [[1, 2], [3]], [[]], ["a", "a"], [None, np.complex128(1)], {1, 2}, {"a": 1}, {0: 1, 1: [2]}, pd.NA),
    *(pd.Series([1.0, 2.0]), pd.DataFrame(), pd.DataFrame([["x"]]), np.zeros((2, 2), "f8,f8"), np.float64),
]
JUNK = st.one_of(st.sampled_from(ODDITIES), st.floats(), st.lists(st.sampled_from(ODDITIES) | st.floats(), max_size=3))


def powers(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


SHAPES = st.floats(0.01, 20) | powers(-100, 100) | powers(-4, 9)
PAIRS = st.tuples(SHAPES, SHAPES)
SHARES = st.floats(0, 1) | powers(-17, 0) | powers(-17, 0).map(lambda gap: 1 - gap)


@st.composite
def spoiled(draw, arguments):
    """Draw the arguments, and half the time replace one of them by junk."""
    chosen = draw(st.fixed_dictionaries(arguments))
    if draw(st.booleans()):
        chosen[draw(st.sampled_from(sorted(chosen)))] = draw(JUNK)
    return chosen


@st.composite
def laws(draw, name):
    """Draw the arguments of a law and of its `sample`."""
    dim = draw(st.integers(2, 6) | st.integers(1, 40))
    weights = draw(st.none() | st.lists(powers(-6, 6) | st.sampled_from([1, 2]), min_size=dim, max_size=dim))
    lowest = el.average_bounds(dim, weights)[0] if dim > 1 else -1
    average = SHARES.map(lambda share: lowest + share * (1 - lowest))
    spread = draw(st.sampled_from([{}, {"sd": powers(-13, 0)}, {"beta_a": SHAPES}]))
    own = {
        "LKJ": {"eta": SHAPES},
        "Gram": {"rank": st.none() | st.integers(1, 50) | powers(2, 100).map(int)},
        "CVine": {"partials": PAIRS | st.lists(PAIRS, min_size=dim - 1, max_size=dim - 1), "permute": st.booleans()},
        "FixedAverage": {
            "average": average | st.tuples(average, average).map(sorted),
            "weights": st.just(weights),
            "eta": SHAPES,
        },
        "Tuitman": {"average": average, "weights": st.just(weights), "lengths": PAIRS, "permute": st.booleans()},
        "FixedExpectation": {"expectation": average, "permute": st.booleans(), **spread},
    }[name]
    run = {"shape": st.sampled_from([(), 20, (2, 3), (3, 0)]), "rng": st.integers(0, 99), "workers": st.none()}
    return draw(spoiled({"dim": st.just(dim), **own, **run}))


@st.composite
def matrices(draw):
    """Draw valid matrices of any rank, stacked or not, sometimes with one entry replaced, or else any array."""
    if draw(st.integers(0, 4)) == 0:
        return draw(arrays(np.float64, array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)))
    dim, shape = draw(st.integers(1, 5)), draw(st.sampled_from([(), (), (2,), (0,), (2, 1)]))
    values = el.Gram(dim, draw(st.integers(1, 7))).sample(shape, rng=draw(st.integers(0, 99)))
    if draw(st.booleans()):
        i, j = draw(st.integers(0, dim - 1)), draw(st.integers(0, dim - 1))
        values[..., i, j] = values[..., j, i] = draw(st.floats() | st.floats(-1, 1))
    values.flags.writeable = False
    return values.mT


@pytest.mark.parametrize("name", ["LKJ", "Gram", "CVine", "FixedAverage", "Tuitman", "FixedExpectation"])
@quick
@given(data=st.data())
def test_accepted_parameters_give_valid_draws_that_meet_their_constraint(name, data):
    arguments = data.draw(laws(name))
    run = {key: arguments.pop(key) for key in ("shape", "rng", "workers")}
    try:
        law = getattr(el, name)(**arguments)
        draws, factors = law.sample(**run), law.sample_cholesky(**run)
    except (el.InputError, el.InfeasibleError):
        return
    assert_valid(draws)
    assert np.array_equal(factors, np.tril(factors))
    if run["rng"] is not None:
        assert np.allclose(factors @ factors.mT, draws, rtol=0, atol=1e-13)
    if "average" in arguments:
        weights = np.ones(law.dim) if law.weights is None else law.weights / law.weights.max()
        averages = np.average(upper(draws), axis=-1, weights=upper(np.outer(weights, weights))) if draws.size else 0
        asked = np.asarray(arguments["average"], float)
        assert not draws.size or np.all((asked.min() - 1e-12 <= averages) & (averages <= asked.max() + 1e-12))
    if name == "FixedExpectation":
        assert np.allclose(upper(law.mean()), float(arguments["expectation"]), rtol=0, atol=1e-12)
        assert law.sd is None or np.allclose(upper(law.var()), law.sd**2, rtol=1e-6, atol=1e-14)
    if name == "Gram":
        assert np.all(np.linalg.eigvalsh(draws)[..., : max(law.dim - law.rank, 0)] < 1e-13 * law.dim)
    for closed_form in (law.mean, law.var, lambda: law.logpdf(draws)):
        with contextlib.suppress(el.InputError):
            assert not np.isnan(np.asarray(closed_form())).any()


@quick
@given(
    spoiled(
        {
            "C": matrices(),
            "n": st.integers(0, 12),
            "rng": st.integers(0, 99),
            "exact": st.booleans(),
            "precision": st.booleans(),
            "autocorrelation": st.floats(-1, 1),
        }
    )
)
def test_simulate_gives_finite_data_and_exact_means_exact(arguments):
    try:
        data = np.asarray(el.simulate(**arguments))
    except el.InputError:
        return
    assert np.isfinite(data).all()
    if arguments["exact"] and not arguments["precision"]:
        covariance = data.mT @ data / (data.shape[-2] - 1)
        assert np.allclose(upper(covariance), upper(np.asarray(arguments["C"], float)), rtol=0, atol=1e-10)


@pytest.mark.parametrize(("there", "back"), [("to_partials", "from_partials"), ("to_angles", "from_angles")])
@quick
@given(matrix=matrices() | JUNK)
def test_parameters_give_valid_matrices_and_round_trip(there, back, matrix):
    with contextlib.suppress(el.InputError):
        assert_valid(getattr(el, back)(matrix))
    try:
        parameters = getattr(el, there)(matrix)
    except el.InputError:
        return
    assert np.allclose(upper(getattr(el, back)(parameters)), upper(np.asarray(matrix, float)), rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", ["from_covariance", "from_kendall", "from_spearman"])
@quick
@given(matrix=matrices() | JUNK)
def test_entrywise_conversions_invent_no_gaps(name, matrix):
    try:
        converted = np.asarray(getattr(el, name)(matrix))
    except el.InputError:
        return
    assert np.array_equal(converted, converted.mT, equal_nan=True)
    assert np.isfinite(converted[np.isfinite(np.asarray(matrix, float))]).all()


@quick
@given(spoiled({"matrix": matrices(), "weights": st.none() | st.lists(powers(-300, 300) | SHARES, max_size=3)}))
def test_an_average_lies_among_the_entries(arguments):
    try:
        average = el.average_correlation(**arguments)
    except el.InputError:
        return
    values = np.asarray(arguments["matrix"], float)
    entries = values[..., ~np.eye(values.shape[-1], dtype=bool)]
    assert np.all(np.abs(average) / (1 + 1e-12) <= np.abs(entries).max(axis=-1) + 1e-300)


@quick
@given(spoiled({"dim": st.integers(1, 3), "weights": st.none() | st.lists(powers(-300, 300) | SHARES, max_size=3)}))
def test_the_lowest_average_is_between_minus_one_and_zero(arguments):
    try:
        low, high = el.average_bounds(**arguments)
    except el.InputError:
        return
    assert -1 <= low <= 0 < high == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: el.CVine(3, (1, 2), permute="no"),
        lambda: el.simulate(np.eye(2), 5, exact="False"),
        lambda: el.fit_moments(np.eye(2), 5, check_scale=np.ones(2)),
        lambda: el.Tuitman(3, 0.1, lengths={5, 1}),
        lambda: el.CVine(3, {1: 3, 2: 5}),
        lambda: el.CVine(2, (1e20, 1e20)).logpdf(np.eye(2)),
        lambda: el.LKJ(10**5000),
        lambda: el.LKJ(2).sample((0, 10**30)),
        lambda: el.to_partials(np.broadcast_to(np.eye(4), (10**13, 4, 4))),
        lambda: el.from_kendall(np.broadcast_to(np.eye(4), (10**13, 4, 4))),
        lambda: el.from_covariance(np.broadcast_to(np.eye(4), (10**13, 4, 4))),
        lambda: el.from_spearman(np.array([[1, np.complex128(1j)], [None, 1]])),
    ],
)
def test_input_that_could_be_misread_or_cannot_fit_is_refused(call):
    with pytest.raises(el.InputError):
        call()


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="This SciPy has no such random variable.")
def test_a_newer_discrete_variable_gives_no_density():
    with pytest.raises(el.InputError, match="discrete"):
        el.CVine(3, stats.Binomial(n=1, p=0.3)).logpdf(np.eye(3))
    mixture = stats.Mixture([stats.Uniform(a=-1, b=0.5), stats.Uniform(a=-0.5, b=1)])
    assert el.CVine(2, mixture).logpdf(np.eye(2)) == pytest.approx(math.log(2 / 3))


def test_a_straight_angle_in_single_precision_is_accepted():
    assert el.from_angles(np.float32([[0, 0], [np.pi, 0]]))[0, 1] == pytest.approx(-1)
