import matplotlib
import pytest
from matplotlib.figure import Figure

matplotlib.use("agg")  # Left to first use, the choice would look like a picture changing the settings.


@pytest.fixture
def ax():
    return Figure((6, 5), dpi=50, layout="constrained").add_subplot()


@pytest.fixture
def ax3():
    return Figure((6, 5), dpi=50, layout="constrained").add_subplot(projection="3d")
