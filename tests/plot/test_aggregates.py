import numpy as np
import pytest
from matplotlib.figure import Figure

import elliptope as el
from elliptope.plot.aggregates import aggregates


def legend_of(values, **options):
    ax = aggregates(values, ax=Figure().add_subplot(), **options)
    return sum(bar.get_height() for bar in ax.patches), [text.get_text() for text in ax.get_legend().get_texts()]


def test_every_draw_is_counted_and_the_quantiles_are_marked():
    assert legend_of(np.arange(101), reference=7) == (101, ["5%: 5", "50%: 50", "95%: 95", "input matrix: 7"])
    assert legend_of([3, 3, 3]) == (0, ["every draw: 3"])


@pytest.mark.parametrize("values", [[], [1, np.nan], np.eye(3)])
def test_anything_but_one_number_for_each_draw_is_refused(values):
    with pytest.raises(el.InputError, match="one finite number for each draw"):
        aggregates(values)
