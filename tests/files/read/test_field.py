"""Made-up files of the kinds that statistics programs, journals and spreadsheets produce."""

from pathlib import Path

import numpy as np
import pytest

import elliptope as el

FIELD = Path(__file__).parents[1] / "formats" / "field"
R3, R4 = [0.42, -0.15, 0.31], [0.42, -0.15, 0.2, 0.31, 0.05, 0.6]
JOURNAL, STATA = ["Sleep", "Mood", "Stress"], (["price", "mpg", "weight"], [-0.42, 0.51, -0.8])
PAIRS = (["sleep", "mood", "stress"], [0.62, -0.45, -0.51])
MATRICES = {
    "pairs_values_first.csv": PAIRS,
    "pairs_pvalue_column.csv": PAIRS,
    "cyrillic.csv": (["Акции", "Ставки", "Валюта"], R3),
    "plink_pairs.ld": (["rs1", "rs2", "rs3"], [0.8, -0.4, -0.5]),
    "stata_pwcorr.txt": STATA,
    "stata_esttab.csv": STATA,
    "pairs_wide.csv": ("abc", R3),
    "mplus_means_sd.dat": ([0, 1, 2], R3),
    "sas_type_corr.txt": ("ABC", R3),
    "sas_outp.csv": ("ABC", R3),
    "spark_show.txt": (["_1", "_2", "_3"], R3),
    "spss_text_export.txt": ("abc", R3),
    "journal_alpha_diagonal.csv": (JOURNAL, R3),
    "journal_low_asterisk.csv": (JOURNAL, R3),
    "journal_number_column.csv": (JOURNAL, R3),
    "pandas_print_title.txt": (["Rain", "Wind", "Sun", "Frost"], R4),
    "pandas_print_spaces.txt": (["Price", "Fuel use", "Fuel cost", "Top speed"], R4),
    "lower_no_diagonal_no_row_labels.csv": (["sleep", "mood", "stress", "age"], R4),
    "r_wrapped.txt": ("abc", R3),
}


def assert_matrix(matrix, labels, above):
    half = np.zeros((len(labels), len(labels)))
    half[np.triu_indices(len(labels), 1)] = above
    assert matrix.columns.tolist() == matrix.index.tolist() == list(labels)
    np.testing.assert_array_equal(matrix, half + half.T + np.eye(len(labels)))


@pytest.mark.parametrize("name", MATRICES)
def test_matrices(name):
    assert_matrix(el.read_matrix(FIELD / name), *MATRICES[name])


@pytest.mark.parametrize(
    ("name", "columns", "count", "first", "left_out"),
    [
        ("id_and_text_column.csv", ["height", "weight"], 12, [-0.93, 0.45], ["column 'site'"]),
        ("variable_named_index.csv", ["index", "stock", "bond"], 6, [4512.3, 31.2, 99.1], []),
        ("no_header_round_first_row.csv", [0, 1, 2], 6, [100, 50, 20], []),
        ("closing_row.csv", ["F1", "F2"], 8, [-1.45, 0.26], ["row 11 ('Average returns')", "row 12 ('Betas')"]),
    ],
)
def test_tables(name, columns, count, first, left_out):
    data = el.read_data(FIELD / name)
    assert (data.columns.tolist(), len(data), data.iloc[0].tolist()) == (columns, count, first)
    assert data.attrs["left_out"] == left_out


@pytest.mark.parametrize(
    ("read", "name", "cause"),
    [
        (el.read_matrix, "renamed_row.csv", "row 'Volatility' .* column 'Vol' "),
        (el.read_matrix, "formulas_never_calculated.xlsx", "cell C2 .* never calculated. Open the workbook"),
        (el.read_matrix, "stray_cell.xlsx", "cell CV900000"),
        (el.read_data, "missing_code.csv", r"-99.99 \(cell C2\).* --missing -99.99"),
        (el.read_data, "stacked_tables.csv", "2 tables: range A3:C11; range A14:C17"),
    ],
)
def test_refusals(read, name, cause):
    with pytest.raises(el.InputError, match=cause):
        read(FIELD / name)


def test_the_advice_of_a_refusal_works():
    data = el.read_data(FIELD / "missing_code.csv", missing=-99.99)
    assert data.isna().sum().tolist() == [0, 12]
    assert data.corr().iloc[0, 1] == pytest.approx(0.75, abs=0.02)
    assert el.read_data(FIELD / "missing_code.csv", missing=[]).min(axis=None) == -99.99
    assert el.read_data(FIELD / "stacked_tables.csv", cell_range="A3:C11").shape == (8, 2)
    assert el.read_data(FIELD / "stacked_tables.csv", cell_range="A14:C17").index.tolist() == [2018, 2019, 2020]


def test_squares_are_not_correlations(saved):
    with pytest.raises(el.InputError, match=r"'R2' holds correlations: squares"):
        el.read_matrix(saved((FIELD / "plink_pairs.ld").read_text().replace("  R ", " R2 ").replace("-0.", " 0.")))


PRINTS = {path.name: path for path in sorted((FIELD.parent / "printed").iterdir())}


@pytest.mark.parametrize("name", PRINTS)
def test_what_programs_print(name):
    assert_matrix(el.read_matrix(PRINTS[name]).rename(str.lower).rename(columns=str.lower), PAIRS[0], R3)
