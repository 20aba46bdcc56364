from . import graphs as graphs
from .core.errors import ConvergenceError as ConvergenceError
from .core.errors import ElliptopeError as ElliptopeError
from .core.errors import InfeasibleError as InfeasibleError
from .core.errors import InputError as InputError
from .distributions.base import Distribution as Distribution
from .distributions.lkj import LKJ as LKJ
from .distributions.lkj import Gram as Gram
from .solvers.nearest import NearestResult as NearestResult
from .solvers.nearest import nearest as nearest

__version__: str
