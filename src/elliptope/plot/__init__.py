"""Pictures of correlation matrices and their laws.

Each function draws on the Matplotlib axes given as ``ax=``, or else on a new pyplot figure, and returns the axes.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
