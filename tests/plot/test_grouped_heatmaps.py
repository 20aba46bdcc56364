import numpy as np
import pytest
from matplotlib.figure import Figure

import elliptope as el

MATRIX, GROUPS, ORDER = el.LKJ(4).sample(rng=0), ["x", "$y", "x", "$y"], np.ix_([0, 2, 1, 3], [0, 2, 1, 3])


def test_groups_reorder_the_cells_and_their_names():
    for ax, expected in [
        (el.plot.heatmap(MATRIX, groups=GROUPS, ax=Figure().add_subplot()), MATRIX),
        (el.plot.changes(np.eye(4), MATRIX, groups=GROUPS, ax=Figure().add_subplot()), MATRIX - np.eye(4)),
    ]:
        np.testing.assert_array_equal(ax.images[0].get_array(), expected[ORDER])
        assert [label.get_text() for label in ax.get_yticklabels()] == ["0", "2", "1", "3"]
        ax.figure.draw_without_rendering()


def test_a_variable_needs_a_group():
    with pytest.raises(el.InputError, match="no group to 3"):
        el.plot.heatmap(MATRIX, groups={0: "x", 1: "x", 2: "y"})
