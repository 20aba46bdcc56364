from .core.errors import ConvergenceError as ConvergenceError
from .core.errors import ElliptopeError as ElliptopeError
from .core.errors import InfeasibleError as InfeasibleError
from .core.errors import InputError as InputError
from .distributions.base import Distribution as Distribution

__version__: str
