import pickle

import numpy as np
import pytest
from support import assert_valid

import elliptope as el


class Blend(el.Distribution):
    def __init__(self, dim, weight):
        super().__init__(dim, weight=weight)

    def draw(self, rng, count):
        return self.weight * el.LKJ(self.dim).draw(rng, count) + (1 - self.weight) * np.eye(self.dim)


class Constant(el.Distribution):
    def draw(self, rng, count):
        return [self.matrix] * count


class Sevens(el.Distribution):
    def _draw_matrices(self, rng, out):
        out[...] = 7


class Doubled(el.LKJ):
    def draw(self, rng, count):
        return 2 * super().draw(rng, count) - np.eye(self.dim)


def test_a_law_of_ones_own_gets_the_whole_engine():
    law = pickle.loads(pickle.dumps(Blend(list("abcdefghij"), 0.3)))
    draws = law.sample(3000, rng=1, workers=1)
    assert_valid(draws)
    assert np.allclose(draws, 0.3 * el.LKJ(10).sample(3000, rng=1) + 0.7 * np.eye(10), rtol=0, atol=1e-15)
    assert np.array_equal(draws, np.concatenate(list(law.batches(3000, rng=1, batch_size=700, workers=3))))
    factors = law.sample_cholesky(3000, rng=1)
    assert np.allclose(factors @ factors.mT, draws, rtol=0, atol=1e-14)
    assert (repr(law), law.parameters) == ("Blend(dim=10, weight=0.3)", {"dim": 10, "weight": 0.3})


def test_rounding_error_is_removed_and_singular_draws_pass():
    assert np.array_equal(Constant(2, matrix=[[1 - 1e-9, 1 + 2e-16], [1 + 4e-16, 1]]).sample(), np.ones((2, 2)))


@pytest.mark.parametrize(
    ("law", "cause"),
    [
        (Sevens(3), r"diagonal of the output of Sevens.draw must be 1, but \(0, 0\) of matrix 0 is 7"),
        (Doubled(6), "Doubled.draw, matrix 0 is not a valid correlation matrix"),
        (Constant(2, matrix=[[1, 0.5], [0.4, 1]]), "not symmetric"),
        (Constant(2, matrix=[[1, np.nan], [np.nan, 1]]), "has no value"),
        (Constant(2, matrix=[[1, 1.001], [1.001, 1]]), "smallest eigenvalue is -0.001"),
        (Constant(3, matrix=np.eye(2)), r"must return the shape \(5, 3, 3\), got \(5, 2, 2\)"),
        (el.Distribution(3), r"Give it a method draw\(self, rng, count\)"),
    ],
)
def test_invalid_draws_are_refused(law, cause):
    for draw in (law.sample, law.sample_cholesky, lambda n, rng: next(law.batches(n, rng=rng))):
        with pytest.raises(el.InputError, match=cause):
            draw(5, rng=1)


@pytest.mark.parametrize(
    ("make", "outside"),
    [
        (lambda value: el.FixedAverage(4, value, weights=[1, 2, 3, 9]), -0.9),
        (lambda value: el.Tuitman(5, value), 1.1),
        (lambda value: el.FixedExpectation(5, value), -0.3),
        (lambda value: el.FixedExpectation(30, value, beta_a=2), -0.03),
        (lambda value: el.FixedExpectation(30, 0.1, sd=value), 0.999),
    ],
)
def test_a_refusal_carries_the_attainable_range(make, outside):
    with pytest.raises(el.InfeasibleError) as refusal:
        make(outside)
    low, high = refusal.value.attainable
    assert not low <= outside <= high
    make(low + 1e-6)
    make(high - 1e-6)
