from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elliptope as el
from elliptope.files.read.graphs import read_graph
from elliptope.files.read.vectors import read_vector

QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def assert_read_or_refused(path):
    for read in (el.read_matrix, el.read_data, read_vector, read_graph):
        with suppress(el.InputError):
            found = read(str(path))
            assert len(getattr(found, "adjacency", found))
            assert read is read_graph or not np.isinf(np.asarray(found)).any()


@pytest.mark.parametrize(
    "text",
    [
        "\t\t1\n-\n,\n",
        ",1,2,10\nPearson",
        "0,1,2\n1,0.5,-0.25\n0.5,1e308",
        "1,2\n3,1e999\n1e999,4",
        "Date,0.1,2\n2024-01-31,0.|",
    ],
)
def test_what_fuzzing_found(tmp_path, text):
    (tmp_path / "m.csv").write_text(text)
    assert_read_or_refused(tmp_path / "m.csv")


SAMPLES = [path.read_bytes() for path in sorted((Path(__file__).parents[1] / "formats").glob("*/*"))]
PIECES = [
    b",",
    b";",
    b"\n",
    b"\t",
    b" ",
    b'"',
    b"1",
    b"0.5",
    b"-",
    b"A",
    b"NA",
    b"#REF!",
    b"1e999",
    b"\xff",
    b"\0",
    b"",
]


@QUICK
@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 220), st.integers(0, 40), st.sampled_from(PIECES))))
def test_a_damaged_file_gives_a_result_or_our_own_error(tmp_path_factory, raw, edits):
    path = tmp_path_factory.getbasetemp() / ("damaged.xlsx" if raw.startswith(b"PK") else "damaged.csv")
    for start, length, piece in edits:
        raw = raw[:start] + piece + raw[start + length :]
    path.write_bytes(raw)
    assert_read_or_refused(path)
