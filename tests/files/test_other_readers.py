import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import elliptope as el
from elliptope.files.read.graphs import read_graph, write_graph
from elliptope.files.read.vectors import read_vector
from elliptope.graphs.adjacency import as_adjacency

DATA = np.array([[0.13, -1.52, 2.25], [1.41, 0.33, -0.71], [-0.62, 0.27, 0.94], [0.55, 1.18, -1.37]])
ROWS = [",".join(map(str, row)) for row in DATA]
DATES = ["2024-01-31", "2024-02-29", "2024-03-31", "2024-04-30"]
NAMES = ["A", "B", "C"]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "file.csv").write_text(text, encoding="utf-8")
        return str(tmp_path / "file.csv")

    return save


def table(header, index=None):
    rows = ROWS if index is None else [f"{name},{row}" for name, row in zip(index, ROWS, strict=True)]
    return "\n".join([*filter(None, [header]), *rows]) + "\n"


COUNTED, STAMPS = [0, 1, 2, 3], pd.to_datetime(DATES).tolist()
OBSERVATIONS = {
    "plain": (table("A,B,C"), NAMES, COUNTED),
    "no header": (table(""), [0, 1, 2], COUNTED),
    "dates": (table("date,A,B,C", DATES), NAMES, STAMPS),
    "dates and no header": (table("", DATES), [0, 1, 2], STAMPS),
    "dates that could be either way round": (table("day,A,B,C", ["01/02/24"] * 4), NAMES, ["01/02/24"] * 4),
    "names": (table("who,A,B,C", ["NA", "b", "c", "SD"]), NAMES, ["NA", "b", "c", "SD"]),
    "names last": ("A,B,C,who\n" + "".join(f"{row},x\n" for row in ROWS), NAMES, ["x"] * 4),
    "years": (table("Year,A,B,C", [2021, 2022, 2023, 2024]), NAMES, [2021, 2022, 2023, 2024]),
    "subjects": (table("Subject,A,B,C", [507, 103, 811, 103]), NAMES, [507, 103, 811, 103]),
    "pandas index": (table(",A,B,C", [5, 3, 8, 1]), NAMES, [5, 3, 8, 1]),
    "R row names": (table('"A","B","C"', ['"1"', '"2"', '"3"', '"4"']), NAMES, [1, 2, 3, 4]),
    "tenors": (table("1,2,10"), [1, 2, 10], COUNTED),
    "tenors and dates": (table("Date,0.1,2,10", DATES), [0.1, 2, 10], STAMPS),
    "mixed tenors": (table("1,2,10+"), ["1", "2", "10+"], COUNTED),
    "title, notes and total": (
        "Returns\n\n" + table("date,A,B,C", DATES) + "Total,1,2,3\n\nSource: me\n",
        NAMES,
        STAMPS,
    ),
    "total without an index": (table("A,B,C") + "Total,2,3\n", NAMES, COUNTED),
    "details above and below": ("By,me\nRows,4\n\n" + table("date,A,B,C", DATES) + "\nRows,4\n", NAMES, STAMPS),
    "units": (table("date,A,B,C\n,(%),(bp),(EUR)", DATES), NAMES, STAMPS),
    "three header rows": (table("Price,Close,Close,Close\nTicker,A,B,C\nDate,,,", DATES), NAMES, STAMPS),
    "decimal commas": (table("A,B,C").replace(",", ";").replace(".", ","), NAMES, COUNTED),
}


@pytest.mark.parametrize("layout", OBSERVATIONS)
def test_observations(saved, layout):
    text, columns, index = OBSERVATIONS[layout]
    data = el.read_data(saved(text))
    assert (data.columns.tolist(), data.index.tolist()) == (columns, index)
    np.testing.assert_array_equal(data, DATA)


def test_observations_with_gaps_and_thousands(saved):
    data = el.read_data(saved('date,A,B,C\n2024-01-31,,,\n2024-02-29,"1,234.5",NA,\n2024-03-31,"2,000",3,\n'))
    np.testing.assert_array_equal(data, [[np.nan] * 3, [1234.5, np.nan, np.nan], [2000, 3, np.nan]])
    np.testing.assert_array_equal(el.read_data(saved("A;B\n1.234,5;2.000\n3;4\n")), [[1234.5, 2000], [3, 4]])


def test_a_variable_called_time_is_not_an_index(saved):
    assert el.read_data(saved(table("time,B,C"))).columns.tolist() == ["time", "B", "C"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table("A,B,A"), "'A' is repeated, in cells A1 and C1"),
        (table("A,,C"), "cell B1 has no label"),
        (table("A,B,C").replace("0.33", "about 3"), "cell B3 holds 'about 3'"),
        (table("").replace("-1.52", "#REF!"), "cell B1 holds '#REF!'"),
        (table("A,B,C").replace(ROWS[0], "#N/A,#N/A,#N/A"), "cell A2 holds '#N/A'"),
        (table("A,B,C") + "#N/A,#N/A,#N/A\n", "cell A6 holds '#N/A'"),
        ("A,B\n1,#REF!\n2,#REF!\n", "cell B2 holds '#REF!'"),
        ('A,B\n1.5x,1\n2,"1,234"\n3,"2,345"\n'.replace("1.5x", "1"), "cell B3 .* decimals or thousands"),
        ("A,B\n1,5 kg\n2,7 kg\n", "cell B2 holds '5 kg'"),
        (table("A,B,C\nkg,m,s"), "cell A2 holds 'kg'"),
    ],
)
def test_bad_observations(saved, text, cause):
    with pytest.raises(el.InputError, match=cause):
        el.read_data(saved(text))


def test_real_observations_read_as_pandas_reads_them(data_dir):
    path = data_dir / "returns" / "stock_prices.csv"
    pd.testing.assert_frame_equal(el.read_data(path), pd.read_csv(path, index_col=0, parse_dates=True))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("3,1.5,2\n", None),
        ("3\n1.5\n2\n", None),
        ("weight\n3\n1.5\n2\n", None),
        ("capital at risk\n3\n1.5\n2\n", None),
        ("weight,3,1.5,2\n", None),
        ("A,B,C\n3,1.5,2\n", NAMES),
        ("A,3\nB,1.5\nC,2\n", NAMES),
        ("A;3\nB;1,5\nC;2\n", NAMES),
        ("Capital\n\nrisk,amount\nA,3\nB,1.5\nC,2\nTotal,6.5\n", NAMES),
        (",0\nA,3\nB,1.5\nC,2\n", NAMES),
        ("tenor,weight\n1,3\n2,1.5\n10,2\n", [1, 2, 10]),
        ("1,2,10\n3,1.5,2\n", [1, 2, 10]),
    ],
)
def test_vectors_in_files(saved, text, labels):
    vector = read_vector(saved(text))
    assert vector.tolist() == [3, 1.5, 2]
    assert isinstance(vector, np.ndarray) if labels is None else vector.index.tolist() == labels


@pytest.mark.parametrize("text", ["risk,w\nA,about 3\nB,1\nC,2\n", "risk,w\nA,\nB,1\n", "risk,w\nA,1\nB,x\nC,2\nD,2\n"])
def test_no_row_of_a_vector_is_passed_over(saved, text):
    with pytest.raises(el.InputError, match=r"cell B[23] "):
        read_vector(saved(text))


def test_vectors_as_text():
    assert read_vector("[1, 2.5,-3e-1]").tolist() == [1, 2.5, -0.3]
    assert read_vector("7").tolist() == [7]
    assert read_vector("Equity=3, Rates, long=50%,=A1=2").to_dict() == {"Equity": 3, "Rates, long": 0.5, "=A1": 2}
    assert read_vector("1=3,10=2").to_dict() == {1: 3, 10: 2}


@pytest.mark.parametrize("text", ["", "1,,2", "1,nan", "missing.csv", "A=1,A=2", "A=1,B", "A=x", "A=0,5", "x" * 5000])
def test_bad_vectors(text):
    with pytest.raises(el.InputError):
        read_vector(text)


def test_a_plain_list_loads_no_pandas():
    code = "import sys; from elliptope.files.read.vectors import read_vector as r\n"
    code += "r('1,2'); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def graph_of(nodes, edges):
    graph = nx.Graph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    return graph


def same_graph(one, other):
    (adjacency, labels), (expected, nodes) = as_adjacency(one), as_adjacency(other)
    return labels == nodes and np.array_equal(adjacency, expected)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".graphml"])
@pytest.mark.parametrize(
    "graph",
    [
        graph_of(["z", "alone", "=a", "b c", "NA"], [("b c", "z"), ("=a", "NA")]),
        graph_of(["source", "target", "é"], [("source", "target")]),
        graph_of([f"{k:03}" for k in range(70)], [(f"{j:03}", f"{k:03}") for k in range(70) for j in range(k)]),
        graph_of(["(alone)", "a", "b"], [("a", "b")]),
        graph_of(["(0, 0)", "(0, 1)", "(1, 0)", "(1, 1)"], [("(0, 0)", "(0, 1)"), ("(1, 0)", "(1, 1)")]),
        graph_of([1, 5, 7], [(7, 1)]),
        graph_of(["a", "b", "A"], [("a", "b"), ("b", "A")]),
        nx.empty_graph(1),
        nx.empty_graph(3),
        nx.path_graph(2),
        nx.cycle_graph(4),
    ],
)
def test_graphs_keep_their_nodes_and_order(tmp_path, graph, suffix):
    (nx.write_graphml if suffix == ".graphml" else write_graph)(graph, tmp_path / f"graph{suffix}")
    assert same_graph(read_graph(tmp_path / f"graph{suffix}"), graph)


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("A,B\nB,C\n", NAMES),
        ("From;To;Weight\nA;B;0,5\nB;C;2\nA;C;0\n", NAMES),
        ("x,y,weight\nA,B,0.5\nB,C,2\n", NAMES),
        ("# made by hand\nA B\nB C\nC C\n", NAMES),
        ("A B {}\nB C {'weight': 2}\n", NAMES),
        ("weight,source,target\n0.5,A,B\n2,B,C\n0,A,C\n", NAMES),
        ("0.5,A,B\n2,B,C\n0,A,C\n", NAMES),
        ("0,A,B\n1,B,C\n", NAMES),
        (",x,y\n0,A,B\n1,B,C\n", NAMES),
        (",source,target,weight\n0,A,B,0.5\n1,B,C,2\n2,A,C,0\n", NAMES),
        ("seed,target,p\nA,B,0\nB,C,0.04\n", NAMES),
        ("Source,Target,Id\nA,B,0\nB,C,1\n", NAMES),
        ("Source,Target,Type,Id,Weight\nA,B,Undirected,0,1\nB,C,Undirected,1,1\nA,C,Undirected,2,0\n", NAMES),
        ("from,to,weight\n(name),(name),(kg)\nA,B,1\nB,C,2\nTotal,,3\n# by hand\n", NAMES),
        ("1.0,2.0,0.5\n2.0,10.0,0.25\n", [1, 2, 10]),
        ("1.0e+00 2.0e+00\n2.0e+00 1.0e+01\n", [1, 2, 10]),
        ("from,to\n-,-\n1,2\n2E+00,10\n", [1, 2, 10]),
        ("0,12,0\n12,0,7\n0,7,0\n", [0, 1, 2]),
        ("1,1,0\n,1,0.5\n,,1\n", [0, 1, 2]),
        ("1,2\n0,1\n", [0, 1, 2]),
        ("x,y\n2,3\n1,2\n", [1, 2, 3]),
        ("0,1,0\n1,0,1\n0,1,0\n", [0, 1, 2]),
        ("1,0.5,0\n0.5,1,0.5\n0,0.5,1\n", [0, 1, 2]),
        ("A,B,C\n0,1,0\n1,0,1\n0,1,0\n", NAMES),
        (",A,B,C\nA,0\nB,1,0\nC,0,1,0\n", NAMES),
        (",A,B,C\nA,False,True,False\nB,True,False,True\nC,False,True,False\n", NAMES),
    ],
)
def test_graphs_as_people_write_them(saved, text, nodes):
    assert same_graph(read_graph(saved(text)), nx.path_graph(nodes))


@pytest.mark.parametrize("text", ["0,1,0\n0,0,1\n0,0,0\n".replace("0,0,0", "1,0,0"), ",A,B\nA,0,1\nB,0,0\n"])
def test_an_asymmetric_table_is_not_taken_for_edges(saved, text):
    with pytest.raises(el.InputError, match="not symmetric"):
        read_graph(saved(text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("from,to,weight\nname,name,kg\nA,B,1\nB,C,2\n", "cell C2 holds 'kg'"),
        ("from,to\n1,2\nNA,3\n", "cell A3 holds 'NA'"),
        ("A -- B\nB -- C\n", "cell C1 holds 'B'"),
        ("1,0,0.5\n,1,x\n,,1\n", "cell C2 holds 'x'"),
    ],
)
def test_a_row_that_is_no_edge_is_refused(saved, text, cause):
    with pytest.raises(el.InputError, match=cause):
        read_graph(saved(text))


def test_bad_graphml(tmp_path):
    path = tmp_path / "graph.graphml"
    nx.write_graphml(nx.DiGraph([(0, 1)]), path)
    with pytest.raises(el.InputError, match="directed"):
        read_graph(path)
    path.write_text("<graphml")
    with pytest.raises(el.InputError, match="damaged"):
        read_graph(path)
