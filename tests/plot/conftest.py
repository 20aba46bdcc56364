import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    return Figure((6, 5), dpi=50, layout="constrained").add_subplot()


@pytest.fixture
def ax3():
    return Figure((6, 5), dpi=50, layout="constrained").add_subplot(projection="3d")
