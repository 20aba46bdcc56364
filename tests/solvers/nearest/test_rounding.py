import itertools
import re

import numpy as np
import pandas as pd
import pytest
from hard_problems import leading, pairwise
from projection_oracle import assert_feasible, random_pattern, random_target, random_valid

import elliptope as el
from elliptope.solvers.nearest.feedback import round_with_feedback
from elliptope.solvers.projection.constraints import read_constraints


def rounded(target, decimals, **options):
    result = el.nearest(target, decimals=decimals, **options)
    matrix = np.asarray(result.matrix)
    assert_feasible(matrix, options)
    assert np.array_equal(matrix, np.char.mod(f"%.{decimals}f", matrix).astype(float))
    assert result.optimal_distance == el.nearest(target, **options).distance <= result.distance + 1e-6
    return result


@pytest.mark.parametrize("decimals", [0, 1, 2, 4, 9, 15])
@pytest.mark.parametrize("dim", [2, 5, 30])
def test_rounded_results_are_positive_definite(dim, decimals):
    target = random_target(dim, np.random.default_rng(dim))
    result = rounded(target, decimals)
    np.linalg.cholesky(result.matrix)
    assert result.distance == pytest.approx(np.linalg.norm(result.matrix - target))


@pytest.mark.parametrize("seed", range(5))
def test_rounding_keeps_every_constraint(seed):
    rng = np.random.default_rng(seed)
    graph = random_pattern(10, 0.7, rng)
    known = np.where(graph & random_pattern(10, 0.2, rng), 0.13, np.nan)
    options = {"graph": graph, "known": known, "lower": -0.215, "upper": 0.505, "min_eigenvalue": 0.03}
    options |= [{"average": 0.1}, {"min_edge_mean": 0.2012}][seed % 2]
    rounded(random_target(10, rng), 2, confidence=rng.uniform(1, 2, 10), **options)


def test_three_variables_come_close_to_the_best_on_the_grid():
    values = np.array(list(itertools.product(np.arange(-9, 10) / 10, repeat=3)))
    values = values[1 + 2 * values.prod(axis=1) - (values**2).sum(axis=1) > 1e-6]
    rng, excess = np.random.default_rng(0), []
    while len(excess) < 30:
        target = random_target(3, rng)
        if np.linalg.eigvalsh(target)[0] < 0:
            best = np.sqrt(2 * ((values - target[np.triu_indices(3, 1)]) ** 2).sum(axis=1).min())
            excess.append(rounded(target, 1).distance - best)
    assert -1e-12 < min(excess) <= np.median(excess) < 1e-12
    assert max(excess) < 0.1


def test_known_entries_of_one():
    known = np.full((9, 9), np.nan)
    known[0, 4] = known[4, 0] = 1
    known[2, 4] = known[4, 2] = -1
    matrix = rounded(random_target(9, np.random.default_rng(1)), 2, known=known, average=0.05).matrix
    assert np.array_equal(matrix[0], -matrix[2])


@pytest.mark.parametrize("value", [-0.5, -0.49, 0.99])
def test_singular_and_nearly_singular_known_blocks(value):
    known = np.pad(np.where(np.eye(3), 1, value), (0, 9), constant_values=np.nan)
    result = rounded(random_target(12, np.random.default_rng(2)), 2, known=known)
    assert result.distance < 1.05 * result.optimal_distance


def test_a_large_matrix_of_equal_blocks():
    groups = np.arange(600) % 3
    target = np.array([[0.6, 0.6, 0.3], [0.6, 0.6, 0.6], [0.3, 0.6, 0.6]])[np.ix_(groups, groups)]
    np.fill_diagonal(target, 1)
    result = rounded(target, 2)
    assert result.distance < 1.05 * result.optimal_distance


def test_a_valid_target_is_only_rounded():
    target = random_valid(5, 40, np.random.default_rng(3))
    assert np.array_equal(rounded(target, 3).matrix, target.round(3))


def test_values_that_the_decimals_cannot_hold_are_refused():
    with pytest.raises(el.InputError, match=r"0\.123 at \(0, 1\) has more than 2 decimals"):
        el.nearest(np.eye(2), known=[[1, 0.123], [0.123, 1]], decimals=2)
    with pytest.raises(el.InputError, match=r"cannot have the average 0\.123"):
        el.nearest(np.eye(3), average=0.123, decimals=2)
    with pytest.raises(el.InfeasibleError, match="No number with 1 decimals"):
        el.nearest(np.eye(3), lower=0.12, upper=0.18, decimals=1)
    with pytest.raises(el.InfeasibleError, match="decimals=1"):
        el.nearest(np.eye(4), upper=-0.32, decimals=1)


@pytest.mark.parametrize(
    ("name", "goal"),
    [
        ("flood_UK", 12.6),
        ("windstorm_FR", 6.6),
        ("flood_countries", 0.13),
        ("corr_bscr", 0),
        ("corr_mkt_down", 0),
        ("corr_nl_pr", 0),
    ],
)
def test_solvency_tables_at_two_decimals(data_dir, name, goal):
    table = pd.read_csv(data_dir / "solvency2" / f"{name}.csv", index_col=0).to_numpy()
    assert rounded(table, 2).distance <= goal
    assert rounded(table, 2, lower=0).distance <= goal


@pytest.mark.parametrize("name", ["high02", "tec03", "bhwi01", "fing97", "tyda99r1", "usgs13"])
def test_invalid_matrices_from_practice(data_dir, name):
    target = np.loadtxt(data_dir / "invalid" / f"{name}.csv", delimiter=",")
    rounded(target, 2, lower=0)
    result = rounded(target, 4)
    assert result.distance < 1.003 * result.optimal_distance
    if name == "usgs13":
        pattern = np.loadtxt(data_dir / "invalid" / "usgs13_fixed_pattern.csv", delimiter=",")
        assert rounded(target, 2, known=np.where(pattern == 1, target, np.nan)).distance <= 0.14


@pytest.mark.parametrize("share", [1 / 2, 2 / 3])
@pytest.mark.parametrize("name", ["windstorm_FR", "flood_UK"])
def test_rounding_beside_a_kept_block_stays_near_the_optimum(data_dir, name, share):
    table = pd.read_csv(data_dir / "solvency2" / f"{name}.csv", index_col=0).to_numpy()
    size = int(share * len(table))
    result = rounded(table, 2, known=leading(el.nearest(table[:size, :size], decimals=2).matrix, len(table)))
    assert result.distance < 1.2 * result.optimal_distance
    assert result.matrix[size:].mean() == pytest.approx(table[size:].mean(), abs=0.02)


def test_rounding_that_would_erase_correlations_says_how_many_decimals_would_do():
    target, known = pairwise(60, 40, np.random.default_rng(0))[0], np.full((60, 60), np.nan)
    for part in (slice(30), slice(30, None)):
        known[part, part] = el.nearest(target[part, part], decimals=2).matrix
    with pytest.raises(el.ConvergenceError, match=r"Ask for \d decimals") as error:
        el.nearest(target, known=known, decimals=2)
    result = rounded(target, int(re.search(r"Ask for (\d)", str(error.value))[1]), known=known)
    assert result.distance < 1.25 * result.optimal_distance


def test_feedback_needs_less_room_than_plain_rounding():
    matrix = el.nearest(pairwise(150, 100, np.random.default_rng(1))[0], min_eigenvalue=0.035).matrix
    assert np.linalg.eigvalsh(matrix.round(2))[0] < -0.01
    shaped, _ = round_with_feedback(matrix, read_constraints(150, None), 0.0, 2)
    assert_feasible(shaped, {})
    assert np.array_equal(shaped, shaped.round(2))
    assert np.linalg.norm(shaped - matrix) < 2 * np.linalg.norm(matrix.round(2) - matrix)


@pytest.mark.parametrize("seed", range(40))
def test_part_of_a_rounded_result_can_be_kept_and_rounded_again(seed):
    rng = np.random.default_rng(seed)
    dim, decimals = int(rng.integers(4, 14)), int(rng.integers(1, 3))
    planted = el.nearest(random_target(dim, rng), decimals=decimals).matrix
    options = {"known": np.where(random_pattern(dim, rng.random(), rng), planted, np.nan)}
    if rng.random() < 0.4:
        widths = (rng.integers(1, 4) / 10**decimals for _ in range(2))
        options |= {
            "lower": (planted - next(widths)).round(decimals),
            "upper": (planted + next(widths)).round(decimals),
        }
    if rng.random() < 0.3:
        options["average"] = planted[~np.eye(dim, dtype=bool)].mean()
    rounded(random_target(dim, rng), decimals, **options)
