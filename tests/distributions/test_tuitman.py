import numpy as np
import pytest
from support import assert_valid, reference, same_law, upper

import elliptope as el


def length_interval(weights, total, i, previous):
    """The lengths that the sum of the first i + 1 vectors can have."""
    later = weights[i + 1 :]
    low = np.maximum(max(total - later.sum(), 2 * later.max() - later.sum() - total), abs(previous - weights[i]))
    return low, np.minimum(total + later.sum(), previous + weights[i])


def vectors_with_lengths(weights, lengths, directions):
    """Algorithm 3 as it is printed, with whole vectors."""
    vectors = [directions[0] / np.linalg.norm(directions[0], axis=-1, keepdims=True)]
    total = weights[0] * vectors[0]
    for weight, before, after, x in zip(weights[1:], lengths, lengths[1:], directions[1:], strict=False):
        y = x - total * (x * total).sum(axis=-1, keepdims=True) / before**2
        z = total * (after**2 - before**2 - weight**2) / (2 * weight * before**2)
        room = np.sqrt(np.maximum(1 - (z * z).sum(axis=-1, keepdims=True), 0))
        vectors.append(z + room * y / np.linalg.norm(y, axis=-1, keepdims=True))
        total = total + weight * vectors[-1]
    return np.stack(vectors, axis=-2)


def plain_tuitman(weights, average, shapes, count):
    weights, rng, dim = np.array(weights, float), np.random.default_rng(1), len(weights)
    total = np.sqrt(weights @ weights + average * (weights.sum() ** 2 - weights @ weights))
    lengths = [weights[0]]
    for i in range(1, dim - 1):
        low, high = length_interval(weights, total, i, lengths[-1])
        lengths.append(low + (high - low) * rng.beta(*shapes, (count, 1)))
    vectors = vectors_with_lengths(weights, [*lengths, total], rng.standard_normal((dim, count, dim)))
    return vectors @ vectors.mT


def test_the_oracle_reproduces_the_worked_example():
    (case,) = reference("sampling", "length_interval_example")
    assert length_interval(np.ones(3), case["expected"]["s"], 1, 1) == pytest.approx(case["expected"]["interval"])
    for case in reference("sampling", "fixed_average_example"):
        inputs = case["inputs"]
        directions = np.array([inputs["t1_unnormalised"], inputs["x2"], inputs["x3"]])
        vectors = vectors_with_lengths(inputs["weights"], inputs["lengths"], directions)
        np.testing.assert_allclose(upper(vectors @ vectors.T), case["expected"]["upper"], rtol=0, atol=case["atol"])


@pytest.mark.parametrize(
    ("weights", "average", "shapes"),
    [
        ((1, 1, 1, 1, 1), 0.4, (1, 1)),
        ((1, 1, 1, 1), -0.3, (2, 3)),
        ((1, 1, 5, 1), -0.4, (1, 1)),
        ((4, 1, 3, 2, 1), -0.2, (0.7, 1)),
        ((1, 2, 1, 3, 4), 0.1, (1, 1)),
    ],
)
def test_it_matches_the_printed_algorithms(weights, average, shapes):
    expected = plain_tuitman(weights, average, shapes, 30_000)

    def matches(shapes):
        return same_law(
            el.Tuitman(len(weights), average, weights=weights, lengths=shapes).sample(30_000, rng=2), expected
        )

    assert matches(shapes)
    assert not matches((1.1 * shapes[0], shapes[1]))


@pytest.mark.parametrize("permute", [False, True])
def test_the_average_is_met_for_weights_in_any_order(permute):
    rng = np.random.default_rng(3)
    for _ in range(150):
        dim = rng.choice([2, 3, 4, 7, 60])
        weights = 10 ** rng.uniform(0, rng.choice([0, 1, 11]), dim)
        low, high = el.average_bounds(dim, weights)
        average = rng.choice([low, high, max(low, -1 / dim), rng.uniform(low, high)])
        shape = rng.choice([0.01, 1])
        law = el.Tuitman(dim, average, weights=weights, lengths=(shape, shape), permute=permute)
        draws = law.sample(2000 // dim, rng=rng)
        assert_valid(draws)
        pairs = upper(np.outer(weights, weights))
        assert np.abs(upper(draws) @ pairs / pairs.sum() - average).max() < 1e-12


def test_permuting_gives_every_entry_the_average_as_its_mean():
    law = el.Tuitman(5, 0.4, permute=True)
    np.testing.assert_allclose(law.sample(100_000, rng=4).mean(axis=0), law.mean(), atol=0.007)
