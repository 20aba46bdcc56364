"""``elliptope fit``: estimate correlations by maximum likelihood."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from elliptope.cli.shared.options import CellRange, Json, Plot, Sheet
from elliptope.cli.shared.spreadsheet import protect_input
from elliptope.cli.shared.summaries import columns, report
from elliptope.core.errors import InputError

if TYPE_CHECKING:
    from elliptope.estimation.critical.points import CriticalPoints
    from elliptope.estimation.result import FitResult

_MOST_PAIRS = 28


def fit(
    file: Path,
    /,
    *,
    mean: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    sd: str | None = None,
    copula: bool = False,
    moments: bool = False,
    n: Annotated[int | None, Parameter(name=["--n", "-n"])] = None,
    all_critical_points: bool = False,
    check_scale: Annotated[bool, Parameter(negative="--no-check-scale")] = True,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    sheet: Sheet = None,
    cell_range: CellRange = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Estimate correlations by maximum likelihood. Give --mean and --sd, or --copula, or --moments and -n.

    Parameters
    ----------
    file
        A table with one observation in each row, or with --moments, a matrix.
    mean
        The known means: one number, a list such as 0,5,1, pairs such as Equity=0,Rates=5, or a file.
    sd
        The known standard deviations, written like the means.
    copula
        Fit a Gaussian copula to the ranks. This needs no means or standard deviations.
    moments
        The file holds the means of the products of standardised variables, not observations.
    n
        The number of observations behind --moments.
    all_critical_points
        List every critical point of the likelihood, for up to 6 variables.
    check_scale
        Refuse data whose spread is far from the given one.
    output
        Write the estimate to this file.
    """
    if copula + moments + (mean is not None or sd is not None) != 1 or (mean is None) != (sd is None):
        raise InputError(
            "Give exactly one of: --copula, if the margins are unknown; both --mean and --sd, if they are known; "
            "or --moments with -n, if the file holds second moments."
        )
    if moments != (n is not None):
        raise InputError("--moments and -n go together: -n is the number of observations behind the moments.")
    import elliptope as el

    for source in filter(None, (str(file), mean, sd)):
        protect_input(output, Path(source))
    table = (el.read_matrix if moments else el.read_data)(file, sheet=sheet, cell_range=cell_range)
    if n is not None:
        result: FitResult[Any] = el.fit_moments(table, n, check_scale=check_scale)
    elif mean is not None and sd is not None:
        result = el.fit(table, mean=_per_column(mean), sd=_per_column(sd), check_scale=check_scale)
    else:
        result = el.fit_copula(table, check_scale=check_scale)
    found = el.critical_points(result.moments, result.n, check_scale=False) if all_critical_points else None
    if output is not None:
        el.write_matrix(result.matrix, output)
    if plot is not None:
        from elliptope.cli.shared import figures

        figures.fit(plot, result)

    if as_json:
        report(_facts(result, found, output), [], as_json=True)
    else:
        lines = _summary(result, copula) + ([] if found is None else _critical_lines(found))
        report({}, lines + [f"Wrote {output}."] * (output is not None), as_json=False)


def _per_column(text: str) -> Any:
    """A lone number stands for every column."""
    from elliptope.files.read.vectors import read_vector

    values = read_vector(text)
    return values[0] if len(values) == 1 and not hasattr(values, "index") else values


def _facts(result: "FitResult[Any]", found: "CriticalPoints[Any] | None", output: Path | None) -> dict[str, Any]:
    facts = {"labels": list(result.matrix.columns), "n": result.n}
    facts |= {name: getattr(result, name).to_numpy() for name in ("matrix", "stderr", "sample_correlation")}
    facts |= {name: getattr(result, name) for name in ("loglik", "proven_global", "iterations")}
    if found is not None:
        import numpy as np

        points = [{"matrix": np.asarray(p.matrix), "loglik": p.loglik, "kind": p.kind} for p in found.points]
        facts["critical_points"] = {"solutions": len(found.solutions), "complete": found.complete, "points": points}
    return facts | {"output": output and str(output)}


def _summary(result: "FitResult[Any]", copula: bool) -> list[str]:
    import numpy as np

    labels, estimate, sample = result.matrix.columns, result.matrix.to_numpy(), result.sample_correlation.to_numpy()
    verdict = "the global maximum (proven)" if result.proven_global else "the best maximum found (not proven global)"
    lines = [
        f"{'Gaussian copula' if copula else 'Maximum likelihood'} fit of {len(labels)} variables "
        f"to {result.n:,} observations.",
        f"Log-likelihood {result.loglik:.3f}{' of the normal scores' * copula}: {verdict}.",
        "",
    ]
    pairs = np.transpose(np.triu_indices(len(labels), 1))
    if len(pairs) > _MOST_PAIRS:
        lines.append(f"The {_MOST_PAIRS} strongest of {len(pairs):,} pairs; --output or --json gives them all.")
        pairs = pairs[np.argsort(-np.abs(estimate[*pairs.T]), kind="stable")[:_MOST_PAIRS]]
    stderr = result.stderr.to_numpy()
    header = ["Pair", "", " Estimate", "Std. error", "Sample correlation" + " of the scores" * copula]
    rows = [
        [str(labels[i]), str(labels[j]), f"{estimate[i, j]: .6f}", f"{stderr[i, j]:.6f}", f"{sample[i, j]: .6f}"]
        for i, j in pairs
    ]
    return lines + columns([header, *rows])


def _critical_lines(found: "CriticalPoints[Any]") -> list[str]:
    import numpy as np

    coverage = "which is all of them" if found.complete else "and these special moments may have more"
    lines = [
        "",
        f"Found {len(found.solutions):,} complex solutions of the likelihood equations, {coverage}.",
        f"Positive definite: {len(found.points)}.",
    ]
    rows = [["Kind", "Log-likelihood", " Correlations above the diagonal, row by row"]]
    for point in found.points:
        entries = np.asarray(point.matrix)[np.triu_indices(len(point.matrix), 1)]
        rows.append([point.kind, f"{point.loglik:.3f}", " ".join(f"{entry: .6f}" for entry in entries)])
    return lines + columns(rows)
