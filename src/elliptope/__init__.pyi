from . import graphs as graphs
from .core.averages import average_bounds as average_bounds
from .core.averages import average_correlation as average_correlation
from .core.errors import ConvergenceError as ConvergenceError
from .core.errors import ElliptopeError as ElliptopeError
from .core.errors import InfeasibleError as InfeasibleError
from .core.errors import InputError as InputError
from .core.parametrisations import from_angles as from_angles
from .core.parametrisations import from_partials as from_partials
from .core.parametrisations import to_angles as to_angles
from .core.parametrisations import to_partials as to_partials
from .distributions.base import Distribution as Distribution
from .distributions.cvine import CVine as CVine
from .distributions.fixed_average import FixedAverage as FixedAverage
from .distributions.fixed_expectation import FixedExpectation as FixedExpectation
from .distributions.lkj import LKJ as LKJ
from .distributions.lkj import Gram as Gram
from .distributions.tuitman import Tuitman as Tuitman
from .solvers.nearest import NearestResult as NearestResult
from .solvers.nearest import nearest as nearest

__version__: str
