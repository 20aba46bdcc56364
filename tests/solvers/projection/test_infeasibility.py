import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from projection_oracle import assert_feasible, cvxpy_solve, random_pattern, random_target, random_valid
from support import reference

import elliptope as el
from elliptope.solvers.projection.certificate import check_certificate
from elliptope.solvers.projection.cone import Cone
from elliptope.solvers.projection.constraints import read_constraints
from elliptope.solvers.projection.presolve import find_face, known_blocks


def refusal(target, **options):
    with pytest.raises(el.InfeasibleError) as error:
        el.nearest(target, **options)
    return str(error.value)


def figures(message):
    """The numbers in the part of a message that says what is attainable."""
    return [float(text) for text in re.findall(r"-?\d+(?:\.\d+)?(?:e-\d+)?", re.split("at most|between", message)[-1])]


@pytest.mark.parametrize("method", ["newton", "projections"])
@pytest.mark.parametrize("floor", [0, 0.05])
def test_a_mean_just_past_its_limit_is_refused_with_the_limit(floor, method):
    rng = np.random.default_rng(0)
    target, graph = random_target(25, rng), random_pattern(25, 0.5, rng)
    limit = el.max_edge_mean(graph, min_eigenvalue=floor)
    options = {"graph": graph, "min_eigenvalue": floor, "min_edge_mean": 0.99 * limit}
    assert_feasible(el.nearest(target, **options).matrix, options)
    message = refusal(target, method=method, **options | {"min_edge_mean": 1.01 * limit})
    assert figures(message) == pytest.approx([limit], abs=2e-5)


def test_an_average_out_of_reach_gets_its_range():
    assert figures(refusal(np.eye(5), average=-0.3)) == pytest.approx([-0.25, 1], abs=2e-5)
    options = {"known": np.where(random_pattern(7, 0.3, np.random.default_rng(1)), -0.2, np.nan), "upper": 0.7}
    ends = [cvxpy_solve(7, lambda cp, matrix, sign=sign: sign * cp.sum(matrix), options) for sign in (1, -1)]
    expected = [(matrix.sum() - 7) / 42 for matrix in ends]
    assert figures(refusal(np.eye(7), average=0.5, **options)) == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("case", reference("projection", "four_cycle_completion"), ids=lambda case: case["id"])
def test_the_slides_four_cycle(case):
    known = np.full((4, 4), np.nan)
    for pair, value in case["inputs"]["known"].items():
        known[int(pair[0]) - 1, int(pair[2]) - 1] = known[int(pair[2]) - 1, int(pair[0]) - 1] = value
    ceiling = case["expected"].get("largest_attainable_min_eigenvalue", -1)
    if ceiling < 0:
        assert "0, 1, 2, 3" in refusal(np.eye(4), known=known)
    else:
        assert_feasible(el.nearest(np.eye(4), known=known).matrix, {"known": known})
        assert figures(refusal(np.eye(4), known=known, min_eigenvalue=0.1)) == pytest.approx([ceiling], abs=1e-5)


def test_a_conflict_hidden_among_many_variables_is_named():
    rng = np.random.default_rng(2)
    labels = [f"v{index}" for index in range(60)]
    lower = np.where(random_pattern(60, 0.2, rng), -0.05, np.nan)
    upper = np.full((60, 60), np.nan)
    lower[[7, 31, 31, 44, 44, 52], [31, 7, 44, 31, 52, 44]] = 0.9
    upper[7, 52], lower[7, 52], lower[52, 7] = 0, np.nan, np.nan
    message = refusal(pd.DataFrame(random_target(60, rng), labels, labels), lower=lower, upper=upper)
    assert re.findall(r"v\d+", message) == ["v7", "v31", "v44", "v52"]


def test_a_mean_is_not_blamed_for_a_conflict_of_the_known_entries():
    known = np.pad([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], (0, 2), constant_values=np.nan)
    assert "0, 1, 2" in refusal(np.eye(5), known=known, average=0.1, min_eigenvalue=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lower": 0.5, "upper": 0.2}, r"upper asks \(0, 1\) to be at most 0.2, but under the lower bounds"),
        ({"graph": nx.path_graph(3), "lower": 0.1}, r"\(0, 2\).*under the graph it must be 0"),
        ({"known": np.where(np.eye(3), 1, 1.2)}, "between -1 and 1"),
        ({"min_edge_mean": 0.5, "average": 0.2}, "below min_edge_mean"),
        ({"min_edge_mean": 0.5, "upper": 0.3}, "at most 0.3"),
        ({"graph": nx.empty_graph(3), "average": 0.1}, "between 0 and 0"),
        ({"min_eigenvalue": 1.5}, "at most 1"),
        ({"lower": 1, "min_eigenvalue": 0.1}, "only singular"),
    ],
)
def test_contradictions_name_their_cause(options, message):
    assert re.search(message, refusal(np.eye(3), **options))


def test_no_candidate_refutes_a_feasible_problem():
    rng = np.random.default_rng(3)
    for _ in range(200):
        planted = random_valid(5, 2, rng)
        mean = (planted.sum() - 5) / 20
        constraints = read_constraints(5, None, lower=planted - 1e-3, upper=planted + 1e-3, average=mean)
        null = np.linalg.eigh(planted)[1][:, :3]
        candidate = null @ null.T + 10 ** rng.uniform(-4, 1) * (random_target(5, rng) - np.eye(5))
        assert check_certificate(constraints, Cone(np, 0.0), candidate) is None


@pytest.mark.parametrize(
    ("options", "attainable"),
    [
        ({"average": -0.5}, (-1 / 3, 1)),
        ({"graph": nx.cycle_graph(4), "min_edge_mean": 0.6}, (-1, 0.5)),
        ({"lower": 0.4, "min_eigenvalue": 0.9}, (0, 0.6)),
        ({"min_eigenvalue": 2}, (0, 1)),
        ({"lower": 0.5, "upper": 0.2}, (0.5, 1)),
    ],
)
def test_the_error_holds_the_attainable_range(options, attainable):
    with pytest.raises(el.InfeasibleError) as error:
        el.nearest(np.eye(4), **options)
    assert error.value.attainable == pytest.approx(attainable, abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"confidence": 1 + np.eye(6)[::-1]}], ids=["rotating freely", "two copies"])
def test_an_average_out_of_reach_beside_a_nearly_singular_block(options):
    known = np.pad(np.where(np.eye(3), 1, 0.9999), (0, 3), constant_values=np.nan)
    assert figures(refusal(np.eye(6), known=known, average=-0.3, **options))[0] == pytest.approx(-0.2, abs=2e-5)


def test_overlapping_smooth_blocks_are_not_refuted():
    lags = np.subtract.outer(*[np.linspace(0, 30, 24)] * 2)
    smooth, known = 0.3 + 0.7 * np.exp(-0.003 * lags**2), np.full((24, 24), np.nan)
    for part in (slice(0, 14), slice(8, 22)):
        known[part, part] = smooth[part, part]
    constraints = read_constraints(24, None, known=known)
    assert find_face(constraints, known_blocks(constraints), 0.0) is None
