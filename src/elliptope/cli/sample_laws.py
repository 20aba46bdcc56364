"""``elliptope sample`` for the laws that need only a dimension or an average."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import elliptope as el
from elliptope.cli.drawing import Run, draw
from elliptope.cli.options import CellRange, Sheet
from elliptope.core.errors import InputError

Weights = Annotated[
    str | None,
    Parameter(help="A weight per variable: a list such as 1,2,5, pairs such as Equity=3,FX=1, or a file."),
]
Permute = Annotated[bool, Parameter(negative="--no-permute", help="Shuffle the variables in each draw.")]
Eta = Annotated[float, Parameter(help="1 is uniform; larger values give weaker correlations.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Variables:
    dim: int | None = None
    """The number of variables."""
    like: Path | None = None
    """Take the labels, the dimension and, where the law has one, the average from this matrix."""
    sheet: Sheet = None
    cell_range: CellRange = None

    def read(self) -> tuple[int | list[Hashable], Any]:
        """Return the distribution's `dim`, and the matrix that it came from, if any."""
        if self.like is None:
            if self.dim is None:
                raise InputError("Give the number of variables with --dim, or a matrix to imitate with --like.")
            if self.sheet is not None or self.cell_range is not None:
                raise InputError("--sheet and --range choose cells of the --like file, and there is none.")
            return self.dim, None
        from elliptope.core.matrices import as_unit_diagonal

        matrix = el.read_matrix(self.like, sheet=self.sheet, cell_range=self.cell_range)
        as_unit_diagonal(matrix, str(self.like), gaps=True)
        if self.dim not in (None, len(matrix)):
            raise InputError(f"--dim is {self.dim}, but {self.like} has {len(matrix)} variables. Leave --dim out.")
        return list(matrix.columns), matrix

    def read_with_average(self, given: Any, weights: str | None, option: str) -> tuple[Any, Any, Any]:
        """Return `dim`, the average (the one given, or else the matrix's) and the weights."""
        dim, matrix = self.read()
        values = None
        if weights is not None:
            from elliptope.files.vectors import read_vector

            values = read_vector(weights)
        if given is None and matrix is None:
            raise InputError(f"Give {option}, or a matrix to take it from with --like.")
        return dim, el.average_correlation(matrix, values) if given is None else given, values


def _numbers(texts: list[str], option: str) -> list[float]:
    """Read numbers that are separated by commas or spaces, or given by repeating the option."""
    try:
        return [float(number) for text in texts for number in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{option} takes numbers such as 0.2,0.5, got {' '.join(texts)!r}.") from None


Numbers = Parameter(consume_multiple=True)


def lkj(*, variables: Variables = Variables(), eta: Eta = 1.0, run: Run = Run()) -> None:
    """Draw matrices with density proportional to det^(eta - 1)."""
    draw(el.LKJ(variables.read()[0], eta), run)


def gram(*, variables: Variables = Variables(), rank: int | None = None, run: Run = Run()) -> None:
    """Draw inner products of random unit vectors.

    Parameters
    ----------
    rank
        The dimension of the vectors. By default, the number of variables.
    """
    draw(el.Gram(variables.read()[0], rank), run)


def cvine(
    *,
    variables: Variables = Variables(),
    partials: Annotated[list[str], Numbers],
    permute: Permute = False,
    run: Run = Run(),
) -> None:
    """Draw matrices with independent Beta partial correlations on a C-vine.

    Parameters
    ----------
    partials
        Beta shapes: one pair such as 2,5 for all trees, or a pair for each, such as 2,2 5,5.
    """
    shapes = _numbers(partials, "--partials")
    pairs = [shapes[start : start + 2] for start in range(0, len(shapes), 2)]
    draw(el.CVine(variables.read()[0], pairs[0] if len(pairs) == 1 else pairs, permute=permute), run)


def fixed_average(
    *,
    variables: Variables = Variables(),
    average: Annotated[list[str] | None, Numbers] = None,
    weights: Weights = None,
    eta: Eta = 1.0,
    run: Run = Run(),
) -> None:
    """Draw from LKJ conditioned exactly on its weighted average correlation.

    Parameters
    ----------
    average
        The average of every draw, or two numbers such as 0.2 0.5 to spread it over that interval.
    """
    ends = _numbers(average or [], "--average")
    if len(ends) == 2 and len(average or []) == 1 and all(end.is_integer() for end in ends):
        raise InputError(
            f"--average {''.join(average or [])} could be one number or two. Write a decimal point, as in 0.4, "
            "or put a space between the ends of an interval."
        )
    given = ends[0] if len(ends) == 1 else ends or None
    dim, target, values = variables.read_with_average(given, weights, "--average")
    draw(el.FixedAverage(dim, target, weights=values, eta=eta), run)


def tuitman(
    *,
    variables: Variables = Variables(),
    average: float | None = None,
    weights: Weights = None,
    lengths: Annotated[list[str] | None, Numbers] = None,
    permute: Permute = False,
    run: Run = Run(),
) -> None:
    """Draw matrices with a fixed average by the construction of Tuitman, Vanduffel and Yao.

    Beyond about 30 variables the draws are nearly singular; fixed-average has no such limit.

    Parameters
    ----------
    average
        The weighted average correlation of every draw.
    lengths
        The Beta shapes of each length on its interval, such as 2,2. By default it is uniform.
    """
    dim, target, values = variables.read_with_average(average, weights, "--average")
    shapes: Any = _numbers(lengths or ["1,1"], "--lengths")
    draw(el.Tuitman(dim, target, weights=values, lengths=shapes, permute=permute), run)


def fixed_expectation(
    *,
    variables: Variables = Variables(),
    expectation: float | None = None,
    sd: float | None = None,
    beta_a: float | None = None,
    weights: Weights = None,
    permute: Permute = True,
    run: Run = Run(),
) -> None:
    """Draw from a C-vine in which every entry has the same mean.

    Parameters
    ----------
    expectation
        The mean of every entry.
    sd
        The standard deviation of every entry.
    beta_a
        Give every tree this first Beta shape, as in van der Brug's rule.
    """
    dim, target, values = variables.read_with_average(expectation, weights, "--expectation")
    draw(el.FixedExpectation(dim, target, sd=sd, beta_a=beta_a, permute=permute), run, weights=values)
