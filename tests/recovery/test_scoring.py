import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from support import upper

import elliptope as el
from elliptope.recovery import infer_graph, score

TRUTH = el.PartialOrthogonal(el.graphs.erdos_renyi(12, 0.4, rng=1)).sample(rng=1)
DATA = el.simulate(TRUTH, 60, rng=1)


@pytest.mark.parametrize("kind", ["graph", "ties", "sparse"])
def test_scores_agree_with_scikit_learn(kind):
    sample = np.corrcoef(DATA.T)
    if kind == "graph":
        estimate, ranking = infer_graph(DATA, "threshold", threshold=0.15), np.abs(upper(sample))
        found = ranking >= 0.15
    else:
        rounded = np.round(sample / 2, 1)
        estimate, ranking = sparse.csr_array(rounded) if kind == "sparse" else rounded, np.abs(upper(rounded))
        found = ranking > 0
    result, actual = score(TRUTH, estimate), upper(TRUTH) != 0
    tn, fp, fn, tp = metrics.confusion_matrix(actual, found).ravel()
    assert min(tn, fp, fn, tp) > 0
    assert (result.true_negatives, result.false_positives) == (tn, fp)
    assert (result.false_negatives, result.true_positives) == (fn, tp)
    assert (result.tpr, result.fpr, result.fdr) == pytest.approx((tp / (tp + fn), fp / (fp + tn), fp / (fp + tp)))
    assert result.accuracy == pytest.approx(metrics.accuracy_score(actual, found))
    assert result.mcc == pytest.approx(metrics.matthews_corrcoef(actual, found))
    assert result.auc == pytest.approx(metrics.roc_auc_score(actual, ranking))


@pytest.mark.parametrize("labels", [list("lkjihgfedcba"), list(range(12)), list(range(10, 130, 10))])
def test_edges_and_ranking_align_by_label(labels):
    order = np.random.default_rng(2).permutation(12)
    estimate = infer_graph(pd.DataFrame(DATA, columns=labels).iloc[:, order], "bh")
    truth = pd.DataFrame(TRUTH, labels, labels)
    expected = score(TRUTH, infer_graph(DATA, "bh"))
    assert score(truth, estimate) == score(truth.iloc[::-1, ::-1], estimate) == expected
    assert score(nx.from_pandas_adjacency(truth), estimate) == expected
    if isinstance(labels[0], int):
        assert score(TRUTH, estimate) == expected


def test_an_estimate_that_ranks_nothing_has_no_area():
    assert score(TRUTH, TRUTH != 0).auc is None
    assert score(TRUTH, nx.complete_graph(12)).auc is None
    assert score(TRUTH, nx.relabel_nodes(infer_graph(DATA, "bh"), {0: 99}, copy=False)).auc is None
    assert score(TRUTH, TRUTH).auc == 1


@pytest.mark.parametrize("dim", [1, 4])
def test_empty_graphs_give_no_nan(dim):
    result = score(nx.empty_graph(dim), np.eye(dim))
    assert (result.tpr, result.fpr, result.fdr, result.accuracy, result.mcc, result.auc) == (1, 0, 0, 1, 0, None)


@pytest.mark.parametrize(
    ("truth", "estimate", "message"),
    [
        (nx.path_graph(3), np.eye(4), "4 nodes"),
        (nx.path_graph("abc"), nx.path_graph("abd"), "'c' missing"),
        (nx.path_graph(3), nx.path_graph([1, 2, 3]), "0 missing"),
        (np.eye(2), [[0, 1], [0, 0]], "not symmetric"),
        (np.eye(2), [[0, np.inf], [np.inf, 0]], "infinite"),
    ],
)
def test_mismatched_graphs_are_refused(truth, estimate, message):
    with pytest.raises(el.InputError, match=message):
        score(truth, estimate)
